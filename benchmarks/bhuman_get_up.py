"""B-Human's networks get up and walk on, from limbs up to 0.3 rad out of place. It exits 1 below 38 of 40.

Each trial has no harness, sensor noise, a friction of 0.6 to 1.2, and motors at 85%.
"""

from pathlib import Path

import numpy as np

from benchmarks.imports import REFERENCE
from gaitd.policies.moves import Posture
from gaitd.runtime.setup import Setup, load_setup
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.sim_bridge.world.mishaps import set_friction, weaken

MODELS = {"t1": "robots/booster_t1.xml", "k1": "published/bhuman/k1_whole_body.xml"}
EACH = 20


def failure(setup: Setup, model: Path | None, posture: Posture, seed: int) -> str | None:
    random, sim = np.random.default_rng(seed), Lockstep(setup, model, "flat", seed, noise=1.0, harness=False)
    set_friction(sim.world, random.uniform(0.6, 1.2))
    weaken(sim.world, 0.85)
    joints = setup.robot.joints.values()
    sim.world.lay(posture, np.array([np.clip(j.rise_rad + random.uniform(-0.3, 0.3), *j.range_rad) for j in joints]))
    sim.run(1.5)
    if not sim.rise():
        return sim.status.fault or sim.controller.refusal or "it did not rise"
    speeds_m_s = sim.walk((0.3, 0, 0), 2.5)[-25:, 0]
    return sim.status.fault or (None if speeds_m_s.mean() > 0.15 and not sim.world.fell else "it did not walk")


def main() -> None:
    short = False
    for robot, makers in MODELS.items():
        setup = load_setup(robot, skills={"get_up": REFERENCE / f"published/bhuman/{robot}_get_up.onnx"})
        for model in (REFERENCE / makers, None):
            found = [failure(setup, model, side, seed) for side in ("face_down", "face_up") for seed in range(EACH)]
            short |= found.count(None) < 38
            where = model.name if model else "our model"
            print(
                f"{robot} on {where}: {found.count(None)} of {len(found)}", *filter(None, found), sep="\n  ", flush=True
            )
    raise SystemExit(short)


if __name__ == "__main__":
    main()
