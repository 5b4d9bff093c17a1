"""The trials that a walking network is scored on. Each runs the real controller on the whole model."""

import math
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np

from gaitd.kernels.schema.errors import RunError
from gaitd.runtime.client.goto import Approach
from gaitd.runtime.control.floor_geometry import Pose, wrapped
from gaitd.runtime.protocol.messages import Vector
from gaitd.runtime.setup import Setup
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.sim_bridge.world.derivation import derive_chain
from gaitd.sim_bridge.world.readout import Floats

RAMP_S, WALK_S, MEASURED_S = 1.0, 10.0, 5.0
PUSHES = 16
PUSH_AFTER_S, RECOVERY_S = 3.0, 4.0
CYCLE_S = 2 / 3
STAND_S = 10.0
FOOTFALL_S = 0.1  # after a touch, in which the peak force is sought
AIRBORNE_S = 0.06  # before a touch, for it to count as a step


class Subject(NamedTuple):
    setup: Setup
    model_path: Path | None


class Walk(NamedTuple):
    velocity: Vector  # NaN after a fall
    limited_share: float  # of ticks on which the limiter changed a target


class Stop(NamedTuple):
    fell: bool
    overshoot_m: float


class GaitQuality(NamedTuple):
    impact_weights: float  # the mean, over footfalls, of the peak force
    landing_m_s: float
    jitter_rad: float  # RMS second difference of the joint targets
    power_w: float
    clearance_m: float  # the mean, over swings, of the ankle's rise


class Arrival(NamedTuple):
    overshoot_m: float  # the furthest that the torso got past the goal, along the line from the start
    off_m: float
    off_deg: float
    seconds: float
    top_command_m_s: float


def stood_up(
    subject: Subject,
    seed: int = 0,
    noise: float = 0.0,
    delay_s: float = 0.0,
    terrain: str = "flat",
    ball_m: tuple[float, float] | None = None,
) -> Lockstep:
    sim = Lockstep(subject.setup, subject.model_path, terrain, seed, noise=noise, delay_s=delay_s, ball_m=ball_m)
    if sim.rise():
        sim.run(1.0)
    return sim


def failed(sim: Lockstep) -> bool:
    return sim.world.fell or sim.status.fault is not None


def speed_up(sim: Lockstep, command: Vector) -> None:
    ticks = sim.ticks_in(RAMP_S)
    for tick in range(1, ticks + 1):
        forward, left, yaw = (value * (tick / ticks) for value in command)
        sim.request("walk", (forward, left, yaw))


def shove(sim: Lockstep, push_m_s: float, bearing_rad: float) -> None:
    direction_rad = sim.world.heading_rad + bearing_rad
    sim.world.push((push_m_s * math.cos(direction_rad), push_m_s * math.sin(direction_rad), 0))


def walk(subject: Subject, command: Vector, seed: int = 0, noise: float = 0.0, delay_s: float = 0.0) -> Walk:
    sim = stood_up(subject, seed, noise, delay_s)
    limited: list[bool] = []
    sim.after_step.append(lambda sim: limited.append(sim.controller.limiter.clamped > 0))
    speed_up(sim, command)
    velocities = sim.walk(command, WALK_S - RAMP_S)[-sim.ticks_in(MEASURED_S) :]
    forward, left, yaw = [math.nan] * 3 if failed(sim) else velocities.mean(axis=0).tolist()
    return Walk((forward, left, yaw), float(np.mean(limited)))


def survives_push(subject: Subject, walking_m_s: float, push_m_s: float, index: int) -> bool:
    """Each of the PUSHES indices has its own direction, and its own moment in the gait's cycle."""
    sim, command = stood_up(subject), (walking_m_s, 0.0, 0.0)
    speed_up(sim, command)
    sim.walk(command, PUSH_AFTER_S - RAMP_S + CYCLE_S * (7 * index % PUSHES) / PUSHES)
    shove(sim, push_m_s, math.tau * index / PUSHES)
    sim.walk(command, RECOVERY_S)
    return not failed(sim)


def standing_joint_speed_rad_s(subject: Subject, seed: int, delay_s: float) -> float:
    """The RMS true speed of the driven joints, after a walk and a stop, with sensor noise. NaN after a fall."""
    sim = stood_up(subject, seed, 1.0, delay_s)
    sim.walk((0.0, 0.0, 0.0), 1.0)
    sim.stop()
    sim.run(3.0)
    dofs = sim.world.qvel_index[list(sim.controller.policy.joints)]
    speeds: list[Floats] = []
    sim.after_step.append(lambda sim: speeds.append(sim.world.data.qvel[dofs]))
    sim.run(STAND_S)
    return math.nan if failed(sim) else _rms(np.array(speeds))


def stop(subject: Subject, command: Vector, seed: int) -> Stop:
    """`stop` at a moment drawn from the seed, with sensor noise, and then three seconds of standing."""
    sim = stood_up(subject, seed, noise=1.0)
    speed_up(sim, command)
    sim.walk(command, np.random.default_rng(seed).uniform(1.5, 1.5 + 2 * CYCLE_S))
    start_m = sim.world.position_m
    stopped = sim.stop()
    sim.run(3.0)
    return Stop(failed(sim) or not stopped, float(np.linalg.norm((sim.world.position_m - start_m)[:2])))


def go_to(subject: Subject, goal: Pose, seed: int) -> Arrival:
    """From the origin, with sensor noise. NaN if the robot falls or gives up."""
    sim = stood_up(subject, seed, noise=1.0)
    world, start_s = sim.world, sim.time_s
    approach = Approach(goal, sim.controller.policy.usual_ranges, subject.setup.robot.motion)
    along = goal.place_m / abs(goal.place_m)
    overshoot_m = top_m_s = 0.0
    while not approach.arrived:
        pose = Pose(world.position_m[0], world.position_m[1], world.heading_rad)
        overshoot_m = max(overshoot_m, ((pose.place_m - goal.place_m) / along).real)
        top_m_s = max(top_m_s, float(sim.controller.ports.intent.velocity_body[0]))
        try:
            sim.step(approach.steer(sim.time_s, pose, sim.status))
        except RunError:
            return Arrival(*[math.nan] * 5)
    off_deg = math.degrees(abs(wrapped(pose.yaw_rad - goal.yaw_rad)))
    return Arrival(overshoot_m, abs(pose.place_m - goal.place_m), off_deg, sim.time_s - start_s, top_m_s)


def manners(subject: Subject, command: Vector, seed: int) -> GaitQuality:
    """How hard and how smoothly the robot steps, with sensor noise. Forces are read at every physics step."""
    sim = stood_up(subject, seed, noise=1.0)
    speed_up(sim, command)
    sim.walk(command, 2.0)
    world, robot = sim.world, subject.setup.robot
    model, driven = world.model, list(sim.controller.policy.joints)
    chain = derive_chain(model, robot.joints, robot.name)
    feet = [model.jnt_bodyid[model.actuator(foot.link).trnid[0]] for foot in chain.feet]
    substeps = round(sim.period_s / model.opt.timestep)
    shadow = mujoco.MjData(model)
    targets, forces_n, heights_m, powers_w = [], [], [], []

    def look_ahead(sim: Lockstep) -> None:
        """The world takes a whole period at once, so a copy takes the same period step by step."""
        targets.append(sim.controller.command.pos_rad[driven])
        mujoco.mj_copyData(shadow, model, world.data)
        shadow.ctrl[:] = sim.controller.command.pos_rad
        for _ in range(substeps):
            mujoco.mj_step(model, shadow)
            mujoco.mj_rnePostConstraint(model, shadow)
            forces_n.append(shadow.cfrc_ext[feet, 5])
            heights_m.append(shadow.xpos[feet, 2])
            powers_w.append(np.abs(shadow.actuator_force * shadow.actuator_velocity).sum())

    sim.after_step.append(look_ahead)
    sim.walk(command, MEASURED_S)
    if failed(sim):
        return GaitQuality(*[math.nan] * 5)
    loads = np.array(forces_n) / (model.body_subtreemass[world.torso_id] * -model.opt.gravity[2])
    impact, landing_m_s, clearance_m = footfalls(loads, np.array(heights_m), model.opt.timestep)
    jitter_rad = _rms(np.diff(targets, n=2, axis=0))
    return GaitQuality(impact, landing_m_s, jitter_rad, float(np.mean(powers_w)), clearance_m)


def footfalls(loads: Floats, heights_m: Floats, timestep_s: float) -> list[float]:
    """Mean peak load, landing speed and rise, from a column for each foot. NaN if no foot leaves the floor."""
    found = []
    for load, height_m in zip(loads.T, heights_m.T, strict=True):
        touching = np.flatnonzero(load > 0.01)
        for gap in np.flatnonzero(np.diff(touching) * timestep_s > AIRBORNE_S):
            lifted, landed = touching[gap], touching[gap + 1]
            peak = load[landed : landed + round(FOOTFALL_S / timestep_s)].max()
            speed_m_s = (height_m[landed - 1] - height_m[landed]) / timestep_s
            found.append((peak, speed_m_s, height_m[lifted:landed].max() - height_m.min()))
    return list(map(float, np.mean(found, axis=0))) if found else [math.nan] * 3


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))
