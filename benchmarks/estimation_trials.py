"""Trials of the estimator in simulation. The benchmark runs them at length, and the tests briefly."""

import cmath
import math
import time
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from gaitd.runtime.client.goto import Approach
from gaitd.runtime.client.launch import launch
from gaitd.runtime.control.floor_geometry import Pose
from gaitd.runtime.robot import SHIPPED, load_robot
from gaitd.runtime.setup import Setup, load_setup
from gaitd.sim_bridge.chains import with_chain
from gaitd.sim_bridge.emulators.rig import Rig
from gaitd.sim_bridge.emulators.rig_folder import write_robot
from gaitd.sim_bridge.estimate_errors import EstimateErrors
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.sim_bridge.world import mishaps
from gaitd.sim_bridge.world.mounted_imu import TYPICAL, ImuErrors
from gaitd.sim_bridge.world.world import World

# Shares of the policy's range: each end of each axis, on the spot, and all at once.
TOUR = ((0.5, 0, 0), (1, 0, 0), (0, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1), (0.5, 0.5, -0.5))
IDLE_S = 5.0  # unpowered, and again standing, as a robot is before anyone tells it to walk


def stood_up(
    setup: Setup,
    seed: int = 0,
    terrain: str = "flat",
    imu: ImuErrors = TYPICAL,
    idle_s: float = IDLE_S,
    truth=False,
    torque=True,
) -> Lockstep:
    """With sensor noise, and with commands that act 10 ms late."""
    sim = Lockstep(setup, None, terrain, seed, noise=1.0, delay_s=0.01, imu_errors=imu, truth=truth)
    if not torque:
        sim.before_step.append(lambda sim: sim.state.joint_torque_nm.fill(0))
    sim.run(idle_s)
    assert sim.rise(), sim.status.fault or sim.controller.refusal
    sim.run(idle_s)
    return sim


def command(sim: Lockstep, shares) -> tuple[float, float, float]:
    ranges = sim.controller.policy.usual_ranges
    return tuple(abs(share) * limits[share > 0] for share, limits in zip(shares, ranges, strict=True))


def is_up(sim: Lockstep) -> bool:
    return not (sim.world.fell or sim.status.fault)


def tour(sim: Lockstep, seconds_each: float = 3.0, scale: float = 1.0) -> EstimateErrors:
    errors = EstimateErrors(sim, contacts=True)
    for shares in TOUR:
        sim.walk(command(sim, [scale * share for share in shares]), seconds_each)
    return errors


def bend(sim: Lockstep, length_m: float, turn_rad: float = math.pi / 2) -> EstimateErrors:
    """At 60% of top speed, with one turn halfway. It steers by the truth, so that no gait curls into a loop."""
    errors, forward_m_s, top_rad_s = EstimateErrors(sim, contacts=True), *command(sim, (0.6, 0, 0.5))[::2]
    end_s = sim.time_s + 3 * length_m / forward_m_s
    while errors.path_m < length_m and is_up(sim) and sim.time_s < end_s:
        off_rad = math.remainder(turn_rad * (errors.path_m > length_m / 2) - sim.world.heading_rad, math.tau)
        sim.walk((forward_m_s, 0.0, float(np.clip(off_rad, -top_rad_s, top_rad_s))), 0.1)
    return errors


def set_friction(sim: Lockstep, friction: float) -> None:
    mishaps.set_friction(sim.world, friction)


def speed_m_s(sim: Lockstep, shares, seconds: float = 6.0) -> float:
    """On the ground, over the last two thirds of the walk. Zero after a fall."""
    velocities = sim.walk(command(sim, shares), seconds)
    return float(np.hypot(*velocities[len(velocities) // 3 :, :2].mean(axis=0))) if is_up(sim) else 0.0


def survives_push(setup: Setup, push_m_s: float, index: int, truth: bool) -> bool:
    """One of sixteen directions, each at another moment of the stride."""
    sim = stood_up(setup, index, idle_s=0.5, truth=truth)
    sim.walk(walking := command(sim, (0.5, 0, 0)), 1.5 + 0.04 * index)
    sim.world.push((push_m_s * math.cos(index * math.tau / 16), push_m_s * math.sin(index * math.tau / 16), 0))
    sim.walk(walking, 3.0)
    return is_up(sim)


def goto_miss_m(sim: Lockstep, ahead_m: complex, turn_rad: float) -> float:
    """How far the robot truly ends from a goal that is given from where it stands."""
    estimate, world = sim.controller.estimate, sim.world
    true_goal_m = complex(*world.position_m[:2]) + ahead_m * cmath.rect(1, world.heading_rad)
    goal_m = complex(*estimate.position_m[:2]) + ahead_m * cmath.rect(1, estimate.heading_rad)
    goal = Pose(goal_m.real, goal_m.imag, float(estimate.heading_rad) + turn_rad)
    approach = Approach(goal, sim.controller.policy.usual_ranges, world.robot.motion)
    while not approach.arrived:
        pose = Pose(*estimate.position_m[:2].tolist(), float(estimate.heading_rad))
        sim.step(approach.steer(sim.time_s, pose, sim.status))
    return abs(complex(*world.position_m[:2]) - true_goal_m)


def crosses(setup: Setup, terrain: str, seed: int, truth: bool) -> bool:
    """Whether a hexapod gets 3 m along the course in 90 s."""
    sim = stood_up(setup, seed, terrain, idle_s=1.0, truth=truth)
    while sim.world.position_m[0] < 3 and sim.time_s < 90 and is_up(sim):
        sim.walk((0.08, 0.0, 0.0), 1.0)
    return sim.world.position_m[0] >= 3


def on_can_buses(path: Path, folder: Path, vx_m_s: float, seconds: float) -> tuple[float, float]:
    """A robot's file on emulated RobStride motors and a serial IMU, under the real daemon, with nothing streamed.

    Returns the true forward speed over the second half of the walk, and the estimate of it.
    """
    robot, wired = with_chain(load_robot(path)), load_robot(SHIPPED / "hardware" / "t1-robstride.toml")
    buses = list(wired.buses)
    joints = {
        name: replace(joint, bus=buses[index % len(buses)], id=index + 1, motor="RS03")
        for index, (name, joint) in enumerate(robot.joints.items())
    }
    robot = replace(robot, joints=joints, buses=wired.buses, imu=wired.imu)
    assert "velocity" in load_setup(robot).robot.estimated
    world, speeds_m_s = World(robot, noise=1.0, imu_errors=TYPICAL._replace(delay_s=0.0)), []
    with (
        Rig(robot, world, folder).running() as rig,
        launch([write_robot(rig.robot, folder)], folder / "state") as (_, client),
    ):
        time.sleep(0.5)
        client.stand()
        states, start_s = client.states(latest=True), world.time_s
        while world.time_s < start_s + seconds:
            client.walk(vx_m_s, 0, 0)
            state = next(states)
            assert state.velocity_body_m_s is None and not (state.fault or world.fell), state.fault
            speeds_m_s.append((world.velocity[0], state.estimate.velocity_body_m_s[0]))
        client.estop()
    return tuple(np.mean(speeds_m_s[len(speeds_m_s) // 2 :], axis=0).tolist())
