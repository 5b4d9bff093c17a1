"""Every figure of docs/estimation.md. Give the names of sections to run only those.

Only `cost` and `daemon` depend on the machine.
"""

import functools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from benchmarks import estimation_trials as trials
from benchmarks import icub
from benchmarks.subjects import simulated_walk
from gaitd.onboarding.importing.import_policy import import_policy
from gaitd.runtime.control.controller import Controller
from gaitd.runtime.setup import Setup, load_setup
from gaitd.sim_bridge.estimate_errors import EstimateErrors
from gaitd.sim_bridge.world.mounted_imu import TYPICAL

SHARED = Path(__file__).resolve().parents[2] / "shared"
GO1 = SHARED / "released/0.1.0/go1/robot.toml"
SEEDS = range(3)
FOLDER = tempfile.TemporaryDirectory(prefix="gaitd-estimation-")


@functools.cache
def playground() -> dict[str, Setup]:
    if not SHARED.is_dir():
        print(f"(without Playground's policies, which are not in {SHARED})")
        return {}
    found, published = {"Playground Go1": load_setup(GO1)}, SHARED / "reference/published/playground"
    for name in ("g1", "t1"):
        import_policy(
            published / f"{name}.toml",
            out := Path(FOLDER.name, name),
            published / f"{name}.xml",
            ["lie_down=false"],
            False,
        )
        found[f"Playground {name.upper()}"] = load_setup(out / "robot.toml")
    return found


def subjects() -> dict[str, Setup]:
    return {name: load_setup(name) for name in ("t1", "k1", "nao", "hexapod")} | playground()


def show(label: str, walks: list[tuple[EstimateErrors, bool]], drift: bool = False) -> None:
    """Means over the walks that ended upright, but the worst drift."""
    if not (upright := [errors for errors, is_up in walks if is_up]):
        print(f"{label:<44} it fell or faulted each time")
        return
    rms = " ".join(f"{each:.3f}" for each in np.sqrt(np.mean([each.velocity_rms_m_s**2 for each in upright], axis=0)))
    each_foot, all_feet = np.mean([errors.contacts_right for errors in upright], axis=0)
    line = f"{label:<44} {rms} m/s, contacts {each_foot:.1%} (all at once {all_feet:.1%})"
    if drift:
        line += f", drift at worst {max(errors.drift_m / errors.path_m for errors in upright):.1%}"
    print(line + (f", {len(walks) - len(upright)} fell" if len(upright) < len(walks) else ""), flush=True)


def measure(setup: Setup, walk, prepare=lambda sim: None, **conditions) -> list[tuple[EstimateErrors, bool]]:
    sims = [trials.stood_up(setup, seed, **conditions) for seed in SEEDS]
    for sim in sims:
        prepare(sim)
    return [(walk(sim), trials.is_up(sim)) for sim in sims]


def velocity() -> None:
    prompt = TYPICAL._replace(delay_s=0.0)
    for name, setup in subjects().items():
        show(f"{name}, IMU on time", measure(setup, trials.tour, imu=prompt))
        show(f"{name}, IMU 10 ms late", measure(setup, trials.tour))
        show(f"{name}, accelerometer unfiltered", measure(setup, trials.tour, imu=prompt._replace(aliased=True)))


def torqueless() -> None:
    for name, setup in subjects().items():
        show(f"{name}, IMU 10 ms late, no torque", measure(setup, trials.tour, torque=False))


def drift() -> None:
    for name, setup in subjects().items():
        show(f"{name}, 20 m", measure(setup, lambda sim: trials.bend(sim, 20)), drift=True)


def hasty() -> None:
    """With no time to learn the gyro's bias."""
    for name, setup in subjects().items():
        show(f"{name}, 20 m at once", measure(setup, lambda sim: trials.bend(sim, 20), idle_s=0.0), drift=True)


def terrain() -> None:
    for name, setup in subjects().items():
        for course in ("stairs:2" if name in ("k1", "nao") else "stairs:4", "ramps:6"):
            show(f"{name}, {course}", measure(setup, lambda sim: trials.bend(sim, 3.5, 0), terrain=course), drift=True)
        slippery = functools.partial(trials.set_friction, friction=0.3)
        show(f"{name}, friction 0.3", measure(setup, lambda sim: trials.bend(sim, 3.5, 0), slippery), drift=True)


def policies() -> None:
    for name, setup in playground().items():
        for shares in ((0.5, 0, 0), (1, 0, 0), (-1, 0, 0), (0, 1, 0)):
            true, found = (trials.speed_m_s(trials.stood_up(setup, truth=truth), shares) for truth in (True, False))
            print(
                f"{name:<15} at {shares!s:<12} of its range: {true:.3f} m/s on the truth, {found:.3f} on the estimate"
            )


def pushes() -> None:
    for name, setup in playground().items():
        for push_m_s in (1.5, 2.5) if "Go1" in name else (0.75, 1.25):
            true, found = (
                sum(trials.survives_push(setup, push_m_s, index, truth) for index in range(16))
                for truth in (True, False)
            )
            print(
                f"{name:<15} 16 pushes of {push_m_s} m/s: survives {true} on the truth, {found} on the estimate",
                flush=True,
            )


def daemon() -> None:
    if playground():
        with tempfile.TemporaryDirectory() as folder:
            true, found = trials.on_can_buses(GO1, Path(folder), 0.5, 10)
        print(f"Playground Go1 on emulated CAN, asked for 0.5 m/s: {true:.3f}, estimated as {found:.3f}")


def goto() -> None:
    goals = ((3, 0.0), (3j, 1.5), (-2.4 + 1.8j, 3.0))
    for name in ("t1", "k1", "nao", "hexapod"):
        misses = [trials.goto_miss_m(trials.stood_up(load_setup(name), seed), *goal) for seed, goal in enumerate(goals)]
        print(f"{name:<8} goto 3 m ahead, left and behind misses by {', '.join(f'{each:.3f}' for each in misses)} m")


def tracked() -> None:
    setup = load_setup("hexapod", "tracked")
    for course in ("planks:5", "planks:8", "stairs:6"):
        true, found = (sum(trials.crosses(setup, course, seed, truth) for seed in range(8)) for truth in (True, False))
        print(f"tracked on {course}: crosses {true} of 8 on the truth, {found} on odometry", flush=True)


def cost() -> None:
    """The median step with and without a chain, in alternating rounds."""
    for name in ("t1", "hexapod"):
        snapshot, states, request = simulated_walk(setup := load_setup(name), 500)
        controllers = Controller(setup), Controller(replace(setup, robot=replace(setup.robot, chain=None)))
        took_ns: tuple[list[int], list[int]] = [], []
        for _ in range(20):
            for controller, times_ns in zip(controllers, took_ns, strict=True):
                controller.restore(snapshot)
                for state in states:
                    start_ns = time.perf_counter_ns()
                    controller.step(state, request)
                    times_ns.append(time.perf_counter_ns() - start_ns)
        with_us, without_us = np.median(took_ns, axis=1) / 1e3
        print(f"{name:<8} the estimator adds {with_us - without_us:.1f} us to a step of {without_us:.1f} (target 10)")


SECTIONS = {
    each.__name__: each
    for each in (cost, velocity, torqueless, drift, hasty, terrain, policies, pushes, daemon, goto, tracked)
}
SECTIONS["icub"] = icub.main

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        print(f"-- {section}", flush=True)
        SECTIONS[section]()
