"""One lie-down through the real controller, with no harness, on a robot that is worse than its model."""

import math
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from gaitd.runtime.protocol.messages import LIE_DOWN
from gaitd.runtime.setup import Setup
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.sim_bridge.skills.costs import MAX_HEAD_M_S
from gaitd.sim_bridge.world.mishaps import weaken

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
    is_gentle: bool  # it ran to its end, lies, and stays put, and the head was slow enough


def simulation(setup: Setup, model: Path | None, seed: int, slope_rad: float = 0.0) -> Lockstep:
    sim = Lockstep(setup, model, "flat", seed, noise=1.0, delay_s=DELAY_S, harness=False)
    random = np.random.default_rng([seed, 7])
    sim.world.model.geom_friction[:, 0] = random.uniform(*FRICTION)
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
    world.descent.peak_m_s, start_s, began = 0.0, sim.time_s, False
    if cause == "fault in a walk":
        sim.before_step.append(overheat)
    else:
        sim.request("playdead")
    while sim.status.mode != "PlayDead":
        sim.step()
        began |= sim.status.skill == LIE_DOWN
        reasons.add(sim.status.reason)
    seconds, place_m = sim.time_s - start_s, world.position_m
    sim.run(OFF_S)
    sim.before_step.clear()
    moved_m, head_m_s = float(np.linalg.norm(world.position_m - place_m)), world.descent.peak_m_s
    rests = f"{LIE_DOWN} finished" in reasons and world.descent.is_low and moved_m <= STAYS * world.size_m
    return Lowering(head_m_s, seconds, moved_m, rests and head_m_s <= MAX_HEAD_M_S) if began else None
