"""Pick robots up and set them down, then try to make them think so. It exits 1 if promise 12 is broken.

The robots are the shipped ones, and Unitree's G1 and Playground's Go1 if ../shared/reference is there to import from.
All have sensor noise, IMU bias, and 10 ms of delay in the commands and in the IMU.
With --friction, they also differ from their models as in benchmarks.identify.
"""

import argparse
import functools
import itertools
import math
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.subjects import PUBLISHED
from gaitd.onboarding.lift_check import LiftResult
from gaitd.runtime.protocol.messages import Request
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.lockstep import Lockstep
from tests.support.lifts import LANDINGS, LIFTS, imported, lifted_and_landed, noisy, sticky, top_speed
from tests.support.mishaps import push

SHIPPED, IMPORTED = ["t1", "k1", "nao", "hexapod"], ["g1", "go1"]
TORQUE_SCALES = (1.0, 0.0, 0.6)  # as reported: true, absent, and miscalibrated
TERRAINS = ("flat", "stairs", "ramps", "planks", "debris")
LEG_S = 2.0
TOPPLING_RAD = 0.5  # a trip beyond this tilt did not cause the fall
Build = Callable[..., Lockstep]  # from a seed, a torque scale and a terrain


def lifts(build: Build, seeds: int) -> Iterator[tuple[str, LiftResult]]:
    cases = itertools.product(range(seeds), LIFTS, (False, True), TORQUE_SCALES[:2])
    for seed, (_, when, rope, torque) in enumerate(cases):
        landing = LANDINGS[(seed + seed // len(LANDINGS)) % len(LANDINGS)]
        case = f"seed {seed}, {when}, {'rope' if rope else 'grip'}, torque x {torque:g}, {landing}"
        yield case, lifted_and_landed(build(seed, torque), when, rope, landing, seed)


def on_its_feet(build: Build, terrain: str, torque: float, seed: int, seconds: float) -> tuple[float, float, bool]:
    """Top speed: straight over obstacles, or any way on the flat, with pushes and with tosses into the air.

    Returns how long it stayed up with no fault, the least load that it found on its feet, and whether it tripped.
    """
    sim, random, loads = build(seed, torque, terrain), np.random.default_rng(seed), []
    sim.rise()
    for tick in range(sim.ticks_in(seconds)):
        if tick % sim.ticks_in(LEG_S) == 0:
            request: Request | None = top_speed(sim, random if terrain == "flat" else None)
            if terrain == "flat" and tick:
                request = request if random.random() < 0.7 else None
                push(sim, random.uniform(0, 0.8), random.uniform(0, math.tau))
                sim.world.push((0, 0, random.choice([0, 1.0])))
        sim.step(request)
        if sim.world.tilt_rad > TOPPLING_RAD or sim.world.fell or sim.status.fault or sim.status.airborne:
            break
        loads.append(sim.controller.lift.borne)
    return len(loads) * sim.period_s, min(loads, default=0), sim.status.airborne


def measure(name: str, build: Build, seeds: int, seconds: float) -> bool:
    results = dict(lifts(build, seeds))
    failed = {case: result.failure for case, result in results.items() if result.failure}
    noticed_s, still_s, fastest_rad_s, resumed_s = (
        max(getattr(result, field) for result in results.values())
        for field in ("noticed_s", "still_s", "fastest_rad_s", "resumed_s")
    )
    cases = list(itertools.product(TERRAINS, TORQUE_SCALES, range(seeds)))
    times_s, least, trips = np.array([on_its_feet(build, *case[:2], at, seconds) for at, case in enumerate(cases)]).T
    print(
        f"{name:8}{len(results) - len(failed):4} of {len(results):<4}{noticed_s:8.2f}{still_s:8.2f}"
        f"{fastest_rad_s:10.2f}{resumed_s:9.2f}{times_s.sum():11.0f}{trips.sum():7.0f}{least.min():12.2f}"
    )
    for case, failure in failed.items():
        print(f"  {case}: {failure}")
    for at in np.flatnonzero(trips):
        print(f"  tripped after {times_s[at]:.1f} s: seed {at}, {cases[at][0]}, torque x {cases[at][1]:g}")
    return not failed and not trips.any()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("robots", nargs="*", default=SHIPPED + IMPORTED * PUBLISHED.exists())
    parser.add_argument("--policy", metavar="F")
    parser.add_argument("--seeds", type=int, default=3, help="runs of each kind")
    parser.add_argument("--seconds", type=float, default=20, help="of each run on its feet")
    parser.add_argument("--friction", type=float, help="in the joints, as a share of their ratings")
    parser.add_argument("--fitted", action="store_true", help="the chain has the robot's true values")
    args = parser.parse_args()
    print("Worst of all lifts, in s and rad/s, then the runs on its feet.")
    print("robot     kept      noticed   still  from 1 s  resumed  on its feet  trips  least load")
    kept = True
    with tempfile.TemporaryDirectory() as folder:
        for name in args.robots:
            robot = imported(name, PUBLISHED.parent, Path(folder)) if name in IMPORTED else name
            setup = load_setup(robot, args.policy)
            build = functools.partial(noisy, setup)
            if args.friction:
                build = functools.partial(sticky, setup, args.friction, fitted=args.fitted)
            kept &= measure(name, build, args.seeds, args.seconds)
    raise SystemExit(not kept)


if __name__ == "__main__":
    main()
