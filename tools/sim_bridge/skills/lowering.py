"""One lie-down through the real controller, with no harness, on a robot that is worse than its model."""

import math
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from gaitd.runtime.protocol.messages import LIE_DOWN
from gaitd.runtime.setup import Setup
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.sim_bridge.skills.costs import MAX_HEAD_M_S
from gaitd.sim_bridge.world.mishaps import set_friction, weaken
from gaitd.sim_bridge.world.world import World

DELAY_S = 0.014
FRICTION = (0.6, 1.2)
STRENGTH = 0.85
OFF_S = 2.0  # watched with the power off
STAYS = 0.05  # of the robot's size
Cause = Literal["playdead", "playdead in a walk", "fault in a walk"]


class Lowering(NamedTuple):
    head_m_s: float  # downwards, at its fastest
    seconds: float  # from the cause until power went
    moved_m: float  # after that, by the torso. An arm may still slide to rest
    margin_rad: float  # of the joint that came nearest to an end of its range, under the skill
    failure: str | None  # None if it ran to its end with no fault of its own, lies and stays put, and the head was slow

    @property
    def is_gentle(self) -> bool:
        return self.failure is None


def margin_rad(world: World) -> float:
    """Of the joint that is nearest to an end of its range. One that the rise pose puts there does not count."""
    low_rad, high_rad, rise_rad = np.transpose(
        [(*each.range_rad, each.rise_rad) for each in world.robot.joints.values()]
    )
    margins_rad = np.minimum(world.joint_pos_rad - low_rad, high_rad - world.joint_pos_rad)
    return float(margins_rad[(low_rad < rise_rad) & (rise_rad < high_rad)].min())


def simulation(setup: Setup, model: Path | None, seed: int, slope_rad: float = 0.0) -> Lockstep:
    sim = Lockstep(setup, model, "flat", seed, noise=1.0, delay_s=DELAY_S, harness=False)
    random = np.random.default_rng([seed, 7])
    set_friction(sim.world, random.uniform(*FRICTION))
    weaken(sim.world, STRENGTH)
    if slope_rad:
        sim.world.tilt_floor(slope_rad, random.uniform(0, math.tau))
    return sim


def lie_down(sim: Lockstep, cause: Cause, random: np.random.Generator) -> Lowering | None:
    """None if the robot fell under its gait, so that the skill never began."""
    world, reasons = sim.world, set()

    def overheat(sim: Lockstep) -> None:
        sim.state.joint_temperature_c[-1] = 2 * world.robot.safety.max_temperature_c

    if sim.rise() and cause != "playdead":
        forward, left, yaw = (random.uniform(*ends) / 2 for ends in sim.controller.policy.usual_ranges)
        sim.walk((forward, left, yaw), random.uniform(1, 2))
    world.descent.peak_m_s, start_s, margins_rad = 0.0, sim.time_s, []
    if cause == "fault in a walk":
        sim.before_step.append(overheat)
    else:
        sim.request("playdead")
    while sim.status.mode != "PlayDead":
        sim.step()
        reasons.add(sim.status.reason)
        if sim.status.skill == LIE_DOWN:
            margins_rad.append(margin_rad(world))
    seconds, place_m, fault = sim.time_s - start_s, world.position_m, sim.status.fault
    sim.run(OFF_S)
    sim.before_step.clear()
    moved_m, head_m_s = float(np.linalg.norm(world.position_m - place_m)), world.descent.peak_m_s
    failures = {
        str(fault): fault and "too hot" not in fault,
        "it did not run to its end": f"{LIE_DOWN} finished" not in reasons,
        f"the head came down at {head_m_s:.2f} m/s": head_m_s > MAX_HEAD_M_S,
        "it did not lie still": not world.descent.is_low or moved_m > STAYS * world.size_m,
    }
    failure = next((text for text, failed in failures.items() if failed), None)
    return Lowering(head_m_s, seconds, moved_m, min(margins_rad), failure) if margins_rad else None
