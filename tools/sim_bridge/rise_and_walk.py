"""One simulated walk from end to end: rise, run the skills, walk and stop."""

from typing import NamedTuple

import numpy as np

from gaitd.kernels.schema.errors import InputError, RunError
from gaitd.policies.moves import MAX_MOVE_S, Posture
from gaitd.policies.skills.skill import Skill
from gaitd.runtime.protocol.messages import DEFAULT, GET_UP, LIE_DOWN, Vector
from gaitd.sim_bridge.lockstep import Lockstep

STAND_S = 1.0  # before the walk, and again after it, so that a late fall counts
SETTLE_S = 2.5  # limp on the floor, before it gets up
LIFT_S = 3.0  # at most, to pick it up or to set it down
UNPOWERED_S = 2.0  # at the end of a run with no harness, in which the robot shows whether it stays put


class Walked(NamedTuple):
    skills: list[str]  # those completed
    velocity: list[float]  # the mean over the second half of the walk
    distance_m: float  # from start to end, in a straight line


def velocity_to_ask(sim: Lockstep, to_do: list[str], wanted: Vector | None) -> Vector:
    """`wanted`, if the gait that will walk allows it. By default, forward at half its usual speed."""
    gaits = [name for name in (DEFAULT, *to_do) if not sim.controller.setup.bundles[name].is_skill]
    gait = sim.controller.policies[gaits[-1]]
    wanted = wanted or (gait.usual_ranges[0][1] / 2, 0.0, 0.0)
    for name, value, (low, high) in zip(("VX", "VY", "YAW"), wanted, gait.velocity_ranges, strict=True):
        if value and not low <= value <= high:
            raise InputError(f"--walk: {name} of {value:g} is beyond the policy's range. Use {low:g} to {high:g}.")
    return wanted


def rise_walk_and_stop(sim: Lockstep, to_do: list[str], velocity: Vector, seconds: float, start: Posture) -> Walked:
    start_m, done = sim.world.position_m, _watch_skills(sim)
    if start != "standing":
        if GET_UP not in sim.controller.policies:
            raise InputError(f"--start: this robot cannot get up. Add `--skill {GET_UP}=FILE`.")
        sim.world.lay(start)
        sim.run(SETTLE_S)
    if not sim.rise() and not sim.status.fault:
        raise RunError(f"the robot would not stand: {sim.controller.refusal}")
    sim.run(STAND_S)
    if sim.world.harnessed and not sim.status.fault:
        raise RunError(
            "the harness never let go, because the limiter kept the targets from the rise pose. "
            "Check rise_rad, max_speed_rad_s and motion.rise_s."
        )
    for name in to_do:
        if hangs := lift_for(sim, name):
            sim.run(STAND_S)
        if name == LIE_DOWN:
            sim.lower()
        elif (refusal := sim.do(name)) and not sim.status.fault:
            raise RunError(f"--do {name}: {refusal}")
        if not sim.status.resumes and not sim.status.fault and name != LIE_DOWN:
            done.append(name)
        sim.run_until(lambda status: not (status.resumes or status.transition), MAX_MOVE_S)
        if hangs:
            sim.set_down()
            sim.run_until(lambda _: not sim.world.hoist.holding, LIFT_S)
        sim.run(STAND_S)
        if sim.status.mode == "PlayDead" and not sim.status.fault and not sim.rise() and not sim.status.fault:
            raise RunError(f"the robot would not stand after {name}: {sim.controller.refusal}")
    velocities = sim.walk(velocity, seconds)
    sim.stop()
    sim.run(STAND_S)
    second_half = velocities[len(velocities) // 2 :]
    reached = second_half.mean(axis=0).round(4).tolist() if len(second_half) else [0.0, 0.0, 0.0]
    distance_m = round(float(np.hypot(*(sim.world.position_m - start_m)[:2])), 4)
    if not sim.world.catches:
        sim.lower()
        sim.run(UNPOWERED_S)
    return Walked(done, reached, distance_m)


def lift_for(sim: Lockstep, name: str) -> bool:
    """Pick the robot up, if this member of the set needs it to hang."""
    skill = sim.controller.policies[name]
    if hangs := isinstance(skill, Skill) and skill.hangs:
        sim.hang()
        sim.run_until(lambda status: status.airborne, LIFT_S)
    return hangs


def _watch_skills(sim: Lockstep) -> list[str]:
    """A list that gains each skill as it runs to its end."""
    done: list[str] = []
    running = None

    def watch(sim: Lockstep) -> None:
        nonlocal running
        status = sim.status
        if running and not status.unfinished:
            done.append(running)
        running = status.skill if status.resumes else None

    sim.after_step.append(watch)
    return done
