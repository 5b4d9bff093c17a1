"""Trials beyond a walk on a level floor. All have sensor noise, and the delay that B-Human found on their robots."""

import itertools
import math

import mujoco
import numpy as np

from gaitd.kernels.control.limiter import Limiter
from gaitd.kernels.control.state import JointCommand
from gaitd.sim_bridge.evaluation.trials import CYCLE_S, PUSHES, RECOVERY_S, Subject, failed, shove, speed_up, stood_up
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.sim_bridge.world.readout import Floats
from gaitd.sim_bridge.world.scene import solid_geoms

NOISE, DELAY_S = 1.0, 0.014
TILTING_S, ON_SLOPE_S = 2.0, 5.0
HOISTING_S, IN_AIR_S = 2.0, 5.0
COURSE_M = 3.3
STEERING_PER_S = 1.5


def survives_standing_push(subject: Subject, push_m_s: float, index: int, alone: bool) -> bool:
    """`alone` leaves out all that the controller would do to help."""
    sim = stood_up(subject, index, NOISE, DELAY_S)
    shove(sim, push_m_s, math.tau * index / PUSHES)
    if alone:
        _run_alone(sim, RECOVERY_S)
    else:
        sim.run(RECOVERY_S)
    return not failed(sim)


def stands_on_slope(subject: Subject, slope_rad: float, downhill_rad: float, seed: int) -> tuple[bool, bool]:
    """The floor tilts under the robot as it walks in place, and it stops. Whether it stays up, and with no step."""
    sim = stood_up(subject, seed, NOISE, DELAY_S)
    for share in np.linspace(0, 1, sim.ticks_in(TILTING_S)):
        sim.world.tilt_floor(share * slope_rad, downhill_rad)
        sim.request("walk")
    stopped, stepped = sim.stop(), []
    sim.after_step.append(lambda sim: stepped.append(sim.status.recovering))
    sim.run(ON_SLOPE_S)
    up = stopped and not (sim.status.fault or sim.world.tilt_rad > sim.world.robot.safety.max_tilt_rad)
    return up, up and not any(stepped)


def swing_in_air_rad(subject: Subject, seed: int, rope: bool, roll_rad: float, delay_s: float) -> float:
    """Hoisted while standing, with the network alone: the widest range of any joint, once it is up."""
    sim = stood_up(subject, seed, NOISE, delay_s)
    sim.world.hoist.pick_up(sim.world.heading_rad, rope, roll_rad, 0.0)
    _run_alone(sim, HOISTING_S)
    angles_rad = _run_alone(sim, IN_AIR_S)
    return math.nan if sim.status.fault else float(np.ptp(angles_rad, axis=0).max())


def crosses(subject: Subject, terrain: str, speed_m_s: float, seed: int) -> bool:
    """Steered along the course's middle, in up to twice the time that it should take."""
    sim = stood_up(subject, seed, NOISE, DELAY_S, terrain)
    world, turn_range = sim.world, sim.controller.policy.velocity_ranges[2]
    for _ in range(sim.ticks_in(2 * COURSE_M / speed_m_s)):
        x_m, y_m, _ = world.position_m
        if failed(sim) or x_m > COURSE_M:
            break
        turn_rad_s = float(np.clip(-STEERING_PER_S * (world.heading_rad + y_m), *turn_range))
        sim.request("walk", (speed_m_s, 0.0, turn_rad_s))
    return not failed(sim) and bool(world.position_m[0] > COURSE_M)


def limbs_touch(subject: Subject, walking_m_s: float, push_m_s: float, index: int) -> bool:
    """After a push from the side. Shapes count as touching whether or not the model lets them collide."""
    sim, command = stood_up(subject, index, NOISE, DELAY_S), (walking_m_s, 0.0, 0.0)
    model, data = sim.world.model, sim.world.data

    def touching(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
        return [pair for pair in pairs if mujoco.mj_geomDistance(model, data, *pair, 0.01, None) <= 0]

    pairs = _geoms_of_different_limbs(model, sim.world.torso_id)
    pairs = sorted(set(pairs) - set(touching(pairs)))
    speed_up(sim, command)
    sim.walk(command, 2.0 + CYCLE_S * (index // 2) / (PUSHES // 2))
    shove(sim, push_m_s, (-1) ** index * math.pi / 2)
    touches: list[tuple[int, int]] = []
    sim.after_step.append(lambda sim: touches.extend(touching(pairs)))
    sim.walk(command, RECOVERY_S)
    return bool(touches) or failed(sim)


def _geoms_of_different_limbs(model: mujoco.MjModel, torso_id: int) -> list[tuple[int, int]]:
    """A limb is a chain of joints with no branch in it."""
    parents = model.body_weldid[model.body_parentid]
    moving = [body for body in range(torso_id, model.nbody) if model.body_weldid[body] == body]
    trunk = {torso_id}
    for body in reversed(moving):
        if body in trunk or sum(parents[other] == body for other in moving) > 1:
            trunk |= {body, parents[body]}
    limb_of: dict[int, int] = {}
    for body in moving:
        if body not in trunk and model.body_rootid[body] == torso_id:
            limb_of[body] = limb_of.get(parents[body], body)
    limbs = {int(geom): limb_of.get(model.body_weldid[model.geom_bodyid[geom]]) for geom in solid_geoms(model)}
    pairs = itertools.combinations([geom for geom in limbs if limbs[geom]], 2)
    return [(first, second) for first, second in pairs if limbs[first] != limbs[second]]


def _run_alone(sim: Lockstep, seconds: float) -> Floats:
    """The standing policy and a limiter, with no supervisor. Returns the joint angles after each tick."""
    policy, ports, sent = sim.controller.policy, sim.controller.ports, JointCommand(sim.state.n_joints)
    limiter = Limiter(sim.world.robot.joints.values(), sim.period_s, ports.state, ports.command, sent)
    angles_rad = []
    for _ in range(sim.ticks_in(seconds)):
        sim.world.sense(ports.state)
        sim.world.track(ports.state)
        policy.step()
        limiter.apply()
        sim.driver.write(sent)
        angles_rad.append(sim.world.joint_pos_rad)
    return np.array(angles_rad)
