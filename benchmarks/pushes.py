"""Push standing humanoids from 16 sides, and count their steps when left alone. It exits 1 on a fall or such a step.

It also holds the fault campaign's trials with a push in each phase.
"""

import argparse
import functools
import math
from typing import NamedTuple

from benchmarks.fault_run import PUSH_SHARE, Result, Run
from gaitd.runtime.protocol.messages import Op
from gaitd.runtime.setup import Setup, load_setup
from gaitd.sim_bridge.lockstep import Lockstep
from tests.support.mishaps import push

DIRECTIONS = 16
AFTERMATH_S = 25.0


class Moment(NamedTuple):
    """How to get to a phase. The push comes at a random tick within `span_s` of its start."""

    walks: bool
    then: Op | None
    label: str
    span_s: float
    ends: str
    balances: bool = True


MOMENTS = {
    "rising": Moment(False, None, "Standing (rising)", 2.5, "Standing", balances=False),
    "standing": Moment(False, None, "Standing", 3, "Standing"),
    "walking": Moment(True, None, "Walking", 0.4, "Standing"),
    "stopping": Moment(True, "stop", "Walking (walking in place)", 2.8, "Standing"),
    "just stopped": Moment(True, "stop", "Standing", 1, "Standing"),
    "just out of lease": Moment(True, None, "Standing", 1, "Standing"),
    "waiting to lower": Moment(True, "playdead", "Standing", 0.7, "PlayDead"),
    "waiting to freeze": Moment(True, "penalize", "Standing", 1.7, "Standing (frozen)"),
    "frozen": Moment(False, "penalize", "Standing (frozen)", 1, "Standing (frozen)", balances=False),
    "lowering": Moment(False, "playdead", "Standing (lowering)", 2, "PlayDead", balances=False),
}


def pushed_run(moment: Moment, run: Run) -> Result:
    sim, seen = run.sim, set()
    if moment.walks or moment.then:
        sim.run_until(lambda status: status.transition is None)
        sim.run(2, run.request if moment.walks else None)
    if moment.then:
        sim.request(moment.then)
    if not sim.run_until(lambda status: status.label == moment.label):
        return Result(broken=f"never got there: {sim.status}")
    sim.run(run.random.uniform(0, moment.span_s))
    run.push(0.3, 0.7)
    sim.after_step.append(lambda sim: seen.add(sim.status.recovering))
    sim.run(3)
    sim.run_until(lambda status: status.label in (moment.ends, "PlayDead"), AFTERMATH_S)
    sim.run(1)
    status, stepped = sim.status, True in seen
    if stepped and moment.label == "Standing (frozen)":
        return Result(broken="it stepped")
    if sim.world.fell and not moment.balances:  # a held pose cannot balance
        return Result(outcome="toppled")
    if sim.world.fell or status.fault or status.label != moment.ends:
        return Result(broken=f"{'fell, ' * sim.world.fell}ended in {status.label}: {status.fault}")
    return Result(outcome="stepped" if stepped else None)


TRIALS = {f"push, {name}": functools.partial(pushed_run, moment) for name, moment in MOMENTS.items()}


def standing(setup: Setup, seed: int) -> Lockstep:
    sim = Lockstep(setup, seed=seed, noise=1, delay_s=0.01)
    sim.rise()
    return sim


def falls(setup: Setup, speed_m_s: float) -> int:
    count = 0
    for side in range(DIRECTIONS):
        sim = standing(setup, side)
        sim.run(2)
        push(sim, speed_m_s, side * math.tau / DIRECTIONS)
        sim.run(6)
        count += sim.world.fell
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("robots", nargs="*", default=["t1", "k1", "nao"])
    parser.add_argument("--policy", metavar="F")
    parser.add_argument("--speed", type=float, default=0.8, help="of a push, in m/s; the NAO gets 60%% of it")
    parser.add_argument("--quiet-s", type=float, default=3600, help="how long each robot is left alone")
    args = parser.parse_args()
    failed = False
    for robot in args.robots:
        setup = load_setup(robot, args.policy)
        speed_m_s = args.speed * PUSH_SHARE.get(setup.robot.name, 1)
        fallen, sim = falls(setup, speed_m_s), standing(setup, 0)
        stirred = sim.run_until(lambda status: status.label != "Standing", args.quiet_s)
        alone = f"{sim.status.label} after {sim.time_s:.0f} s" if stirred else f"no step in {args.quiet_s:g} s"
        print(f"{robot}: {fallen} of {DIRECTIONS} falls at {speed_m_s:g} m/s. Left alone: {alone}", flush=True)
        failed |= stirred or fallen > 0
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
