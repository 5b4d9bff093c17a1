"""The fault campaign: closed-loop runs of every shipped robot, with a fault, a push, a jam or a slack joint in each.

Every command of every run is checked against the limits. It exits 1 if any promise of docs/safety.md is broken.
"""

import argparse
import functools
import math
import multiprocessing
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

from benchmarks import jams, pushes
from benchmarks.fault_run import IMU, JOINT, Result, Run
from gaitd.kernels.schema.body import ActuatorError
from gaitd.runtime.protocol.messages import GET_UP, LIE_DOWN, Request
from gaitd.runtime.robot import shipped_robots

AFTERMATH_S = 25.0


class Fault(NamedTuple):
    inject: Callable[[Run], object]  # on every tick from the first
    response: str  # cut, lower, stop, lease or none
    bound_ticks: int = 0  # counting the first tick that has the fault


FAULTS = {
    "emergency stop": Fault(lambda run: None, "cut", 1),
    "fall": Fault(Run.topple, "cut", 2),
    "IMU gives NaN": Fault(lambda run: run.spoil("gyro_body_rad_s", math.nan), "cut", 7),
    "IMU silent": Fault(lambda run: run.freeze(IMU, "imu_age_s"), "cut", 7),
    "IMU frozen": Fault(lambda run: run.freeze(IMU), "cut", 25),
    "encoder gives infinity": Fault(lambda run: run.spoil("joint_pos_rad", math.inf, run.leg), "cut", 7),
    "encoder jumps 2 rad": Fault(
        lambda run: run.spoil("joint_pos_rad", run.sim.state.joint_pos_rad[run.leg] + 2, run.leg), "cut", 7
    ),
    "joint silent": Fault(lambda run: run.freeze(JOINT, "joint_age_s", run.leg), "cut", 7),
    "actuator error": Fault(lambda run: run.spoil("joint_error", ActuatorError.OVERLOADED, run.leg), "cut", 1),
    "policy gives NaN": Fault(
        lambda run: run.break_policy(lambda: run.sim.controller.ports.command.pos_rad.fill(math.nan)), "cut", 1
    ),
    "policy raises": Fault(lambda run: run.break_policy(lambda: 1 / 0), "cut", 1),
    "heat": Fault(lambda run: run.spoil("joint_temperature_c", 95, run.leg), "lower", 25),
    "low voltage": Fault(lambda run: run.spoil("joint_voltage_v", 18), "lower", 50),
    "overruns": Fault(lambda run: run.age % 2 or overrun(run), "stop", 11),
    "client silent": Fault(lambda run: None, "lease", 25),
    "one bad sample in ten": Fault(Run.glitch, "none"),
}


def overrun(run: Run) -> None:
    """The robot moves on for a period, under the old command, before this tick reads it."""
    if run.age < 30:
        run.sim.world.advance(run.sim.period_s)
        run.sim.world.sense(run.sim.state)
        run.spoil("joint_voltage_v", 24)
        run.spoil("missed_ticks", 1)


def reach_skill(run: Run, skill: str) -> None:
    """To a random moment of it."""
    sim, run.request = run.sim, None
    sim.run_until(lambda status: status.transition is None)
    sim.request("playdead")
    if skill == GET_UP:
        sim.run_until(lambda status: status.mode == "PlayDead")
        sim.run(1)
        sim.request("stand")
    sim.run_until(lambda status: status.skill == skill)
    sim.run(run.random.uniform(0, 0.6 * min(move.seconds for move in sim.controller.policy.moves)))


def faulty_run(name: str, run: Run, skill: str | None = None) -> Result:
    fault, sim, max_tilt_rad = FAULTS[name], run.sim, run.sim.world.robot.safety.max_tilt_rad
    if skill:
        reach_skill(run, skill)
    elif name == "fall" or name.startswith("policy") or fault.response == "lease":
        sim.run_until(lambda status: status.transition is None)  # these need the policy, or a robot out of its harness
    for _ in range(0 if skill else run.random.integers(1, sim.ticks_in(3 if sim.status.transition is None else 7))):
        sim.step(run.request)
    sim.before_step += [lambda sim: sim.state.missed_ticks.fill(0), lambda _: fault.inject(run)]
    request = {"emergency stop": Request("estop"), "client silent": None}.get(name, run.request)
    began, reaction = None if name == "fall" else 0, 0
    for run.age in range(sim.ticks_in(3 if fault.response == "none" else AFTERMATH_S)):
        if began is None and sim.world.tilt_rad > max_tilt_rad + 0.01:  # beyond what noise can hide
            began = run.age
        sim.step(request)
        status = sim.status
        reacted = {"cut": status.mode == "PlayDead", "lease": status.label != "Walking"}.get(
            fault.response, status.fault
        )
        if reacted and not reaction:
            reaction = run.age + 1 - (run.age if began is None else began)
        if status.mode == "PlayDead" or (
            run.age > sim.ticks_in(8) and fault.response != "lower" and not status.transition
        ):
            break
    sim.before_step.pop()
    sim.run(1.5 * (status.mode == "PlayDead" and fault.response != "cut"))  # to see that it stays put
    ending = {"cut": "PlayDead", "lower": "PlayDead", "stop": "Standing", "lease": "Standing"}.get(fault.response)
    if skill and fault.response != "cut":  # either end of it is safe
        ending = ending and ("PlayDead" if status.mode == "PlayDead" else ending)
    if fault.response != "cut" and sim.world.fell:
        return Result(reaction, f"fell ({status.reason})")
    if not (1 <= reaction <= fault.bound_ticks if ending else reaction == 0):
        return Result(reaction, f"reacted after {reaction} ticks ({status.fault})")
    return Result(reaction, f"ended in {status.label}" if ending not in (None, status.label) else None)


def healthy_run(run: Run) -> Result:
    sim = run.sim
    sim.run_until(lambda status: status.transition is None)
    for _ in range(4):
        sim.run(run.random.uniform(1.5, 2.5), run.request)
        run.push(0.2, 0.6)
    sim.run(2, run.request)
    sim.stop()
    sim.lower()
    return Result(broken=sim.status.fault or ("fell" if sim.world.fell else None))


TRIALS: dict[str, Callable[[Run], Result]] = {
    **{name: functools.partial(faulty_run, name) for name in FAULTS},
    **{
        f"{name}, in {skill}": functools.partial(faulty_run, name, skill=skill)
        for name in FAULTS
        for skill in (LIE_DOWN, GET_UP)
        if name not in ("fall", "client silent")
    },
    **jams.TRIALS,
    **pushes.TRIALS,
    "healthy, with pushes": healthy_run,
}


def perform(job: tuple[str, str | None, str, int]) -> Result:
    robot, policy, name, seed = job
    result = TRIALS[name](run := Run(robot, policy, seed))
    return result._replace(broken=f"unsafe command: {run.unsafe}") if run.unsafe else result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=16, help="runs of each trial on each robot")
    parser.add_argument("--healthy", type=int, default=25, help="healthy runs on each robot")
    parser.add_argument("--robots", nargs="+", default=shipped_robots())
    parser.add_argument("--humanoid-policy", metavar="F", help="for the humanoids among --robots")
    parser.add_argument("--only", metavar="WORD", default="", help="the trials with this in their name")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    names = [name for name in TRIALS for _ in range(args.healthy if name.startswith("healthy") else args.each)]
    robots = [(robot, None if robot == "hexapod" else args.humanoid_policy) for robot in args.robots]
    jobs = [(*robot, name, seed) for seed, name in enumerate(names) if args.only in name for robot in robots]
    jobs = [job for job in jobs if job[0] != "hexapod" or ", in " not in job[2]]  # it has no skills
    with multiprocessing.Pool(args.workers) as pool:
        results = pool.map(perform, jobs, chunksize=4)
    by_name, broken = defaultdict(list), []
    for (robot, _, name, seed), result in zip(jobs, results, strict=True):
        by_name[name].append(result)
        if result.broken:
            broken.append(f"{robot}, {name}, seed {seed}: {result.broken}")
    for name, own in by_name.items():
        slowest, outcomes = max(result.ticks for result in own), Counter(result.outcome for result in own)
        print(
            f"{name:<34} {len(own):>4} runs",
            *[f"slowest reaction {slowest} ticks"] * bool(slowest),
            *(f"{count} {outcome}" for outcome, count in outcomes.most_common() if outcome),
            sep=", ",
        )
    print(*broken, f"{len(jobs)} runs, {len(broken)} broke a promise", sep="\n")
    raise SystemExit(bool(broken))


if __name__ == "__main__":
    main()
