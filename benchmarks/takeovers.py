"""Freeze and lower each published biped from its policy, many of which never stop stepping. It exits 1 on a fall.

Each trial has sensor noise, 10 ms of delay, a friction of 0.6 to 1.2, and motors at 85%.
"""

import argparse
import math
import tempfile
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from benchmarks.imports import REFERENCE, ROWS, gaitd
from gaitd.runtime.setup import Setup, load_setup
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.sim_bridge.world.mishaps import set_friction, weaken

BIPEDS = ("deploy_mujoco", "published/playground", "berkeley", "booster_gym")
FROZEN_S, PATIENCE_S = 3.0, 30.0


def trial(setup: Setup, op: str, seed: int, slope_deg: float) -> float | None:
    """How long the policy balanced on, or None after a fall or a fault. Lowering is judged until power has gone."""
    random, sim = np.random.default_rng(seed), Lockstep(setup, None, "flat", seed, noise=1.0, delay_s=0.01)
    set_friction(sim.world, random.uniform(0.6, 1.2))
    weaken(sim.world, 0.85)
    sim.rise()
    downhill_rad = random.uniform(0, math.tau)
    for share in np.linspace(0, 1, sim.ticks_in(1.0)):
        sim.world.tilt_floor(share * math.radians(slope_deg), downhill_rad)
        sim.request("walk")
    sim.walk(tuple(random.uniform((-0.2, -0.1, -0.2), (0.3, 0.1, 0.2)).tolist()), random.uniform(0.5, 1.3))
    sim.stop()
    asked_s = sim.time_s
    sim.request(op)
    sim.run_until(lambda status: status.transition in ("frozen", "lowering") or status.fault is not None, PATIENCE_S)
    waited_s = sim.time_s - asked_s
    if op == "penalize":
        sim.run(FROZEN_S)
        sim.request("unpenalize")
        sim.run(1.5)
    else:
        sim.run_until(lambda status: status.mode == "PlayDead")
        sim.run(0.1)
    return None if sim.world.fell or sim.status.fault else waited_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=BIPEDS, help="only the sources with one of these")
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--slope", metavar="DEGREES", type=float, default=0.0)
    args, fell = parser.parse_args(), False
    for row in (row for row in ROWS if any(word in row.source for word in args.words)):
        with tempfile.TemporaryDirectory() as folder:
            model = ("--model", REFERENCE / row.model) if row.model else ()
            gaitd("import", REFERENCE / row.source, *model, "--out", folder)
            setup = load_setup(Path(folder, "robot.toml"))
            # Waiting for support would only add the same 20 s of balancing to each trial.
            setup = replace(setup, robot=replace(setup.robot, motion=replace(setup.robot.motion, needs_support=False)))
            for op in ("penalize", "playdead"):
                waits_s = [trial(setup, op, seed, args.slope) for seed in range(args.trials)]
                stood_s = [each for each in waits_s if each is not None] or [math.nan]
                fell |= None in waits_s
                ending = "lies down" if "lie_down" in setup.skills else "crouches"
                print(
                    f"{row.source} ({ending}), {op}: {waits_s.count(None)} of {args.trials} fell; taken over after "
                    f"{np.median(stood_s):.1f} s, and {max(stood_s):.1f} at most",
                    flush=True,
                )
    raise SystemExit(fell)


if __name__ == "__main__":
    main()
