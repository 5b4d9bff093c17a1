"""Ways to put a simulated robot on the floor, and one get-up from there through the real controller."""

import math
from typing import NamedTuple

import numpy as np

from gaitd.runtime.control.posture import posture_of
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.sim_bridge.skills.costs import UNFOLD_S
from gaitd.sim_bridge.skills.lowering import STRENGTH, margin_rad

LAID = ("face_down", "face_up", "left_side", "right_side")


class Rise(NamedTuple):
    posture: str | None
    failure: str | None
    seconds: float
    torque: float  # the most of any joint, over its rating
    limited_s: float  # the longest that a motor gave all it had
    head_m_s: float
    margin_rad: float  # from the nearest end of a range, once a joint that lay there has had time to leave it


def posture(sim: Lockstep) -> str | None:
    return posture_of(sim.world.torso_qpos[3:], sim.world.robot.safety.max_tilt_rad)


def push_over(sim: Lockstep, random: np.random.Generator) -> None:
    """From standing or walking, in any direction, and harder each time until it falls."""
    heading_rad, speed_m_s = random.uniform(0, math.tau), random.uniform(1.0, 2.0)
    sim.rise()
    sim.walk((0.2, 0, 0), random.choice([0, random.uniform(0.5, 1)]))
    while sim.status.mode != "PlayDead":
        sim.world.push(speed_m_s * np.array([math.cos(heading_rad), math.sin(heading_rad), 0]))
        sim.run_until(lambda status: status.mode == "PlayDead", 1.0)
        speed_m_s += 0.5
    sim.run(2.5)


def lay(sim: Lockstep, how: str, random: np.random.Generator) -> None:
    """With its limbs up to 0.3 rad astray. Few robots stay on their side for long, so those get no time to settle."""
    joints = sim.world.robot.joints.values()
    sim.world.lay(how, np.array([np.clip(j.rise_rad + random.uniform(-0.3, 0.3), *j.range_rad) for j in joints]))
    sim.run(0.2 if "side" in how else 1.0)


def get_up(sim: Lockstep, stop_after_s: float | None = None) -> Rise:
    """`reset` and `stand`, and then a walk, to show that the gait has really taken over."""
    world, limited_s = sim.world, np.zeros(len(sim.world.robot.joints))
    sim.request("reset")
    for _ in range(sim.ticks_in(3.0)):  # as a user would try again, while it is still moving
        began, refusal = posture(sim), sim.request("stand")
        if refusal is None:
            break
    world.descent.peak_m_s, start_s, torque, longest_s, least_rad = 0.0, sim.time_s, 0.0, 0.0, math.inf
    while sim.status.transition == "rising" or (sim.status.transition and stop_after_s is not None):
        stops = stop_after_s is not None and sim.time_s - start_s >= stop_after_s
        sim.request("stop") if stops else sim.step()
        effort = np.abs(world.data.actuator_force) / world.model.actuator_forcerange[:, 1]
        limited_s = (limited_s + sim.period_s) * (effort > 0.99)
        torque, longest_s = max(torque, STRENGTH * effort.max()), max(longest_s, limited_s.max())
        least_rad = min(least_rad, margin_rad(world)) if sim.time_s - start_s > UNFOLD_S else least_rad
    seconds = sim.time_s - start_s
    sim.run(0.5)
    if sim.status.mode == "Standing" and not (sim.status.fault or sim.status.airborne):
        sim.walk((0.2, 0, 0), 1.5)
    failure = refusal or sim.status.fault or (None if sim.status.mode == "Walking" else sim.status.reason)
    if failure:
        sim.run(1.5)
    return Rise(began, failure, seconds, torque, longest_s, world.descent.peak_m_s, least_rad)
