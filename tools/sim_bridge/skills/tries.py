"""Play many motions at once, each on the same few bodies, floors and starts, and trace what happens."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from gaitd.kernels.bus.wiring import quat_from_rpy
from gaitd.kernels.control.state import Intent, JointCommand, RobotState
from gaitd.policies.moves import Keyframe
from gaitd.policies.policy import Ports
from gaitd.policies.skills.keyframes import Floor, Keyframes
from gaitd.runtime.control.fade import Fade
from gaitd.runtime.control.transitions import FADE_S
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.batch.randomisation import Randomisation
from gaitd.sim_bridge.batch.simulator import BatchSim, Flags
from gaitd.sim_bridge.skills import search_model
from gaitd.sim_bridge.skills.limbs import Limbs
from gaitd.sim_bridge.world.readout import Floats

PERIOD_S = 0.02
BODIES = Randomisation(
    delay_s=(0.004, 0.02),
    friction=(0.5, 1.3),
    torso_shift_m=0.01,
    link_mass=(0.93, 1.07),
    torso_mass=(0.93, 1.1),
    kp=(0.9, 1.1),
    noise=(1, 1),
    joint_zero_error_rad=0.01,
    imu_mount_error_rad=0.01,
)
STRENGTH = (0.78, 1.0)
RESHAPED = 0.1  # of each shape's size, but for the feet's
GHOSTS = 0.25  # of the bodies, whose limbs pass through each other, so that no move leans on such a contact
CRASH_M_S = 1.8
STRAINED, FAR_OFF_RAD = 0.9, 0.6  # of a motor's torque, and from its target: what the health monitor counts


class Start(NamedTuple):
    torso_qpos: Floats  # over a level floor
    pose_rad: Floats
    slope_rad: tuple[float, float] = (0.0, 0.0)  # the roll and pitch of the floor, which turns the robot with it


class Trace(NamedTuple):
    """Each array is by tick and then by try. Points are in the world's frame, but heights are above the floor."""

    quat_wxyz: Floats
    head_m: Floats
    torso_m: Floats
    weight_m: Floats  # the centre of mass
    sole_m: Floats  # the left one
    sole_up: Floats  # the cosine of its tilt from the floor
    head_load: Floats  # these two are in body weights
    clash: Floats  # between the robot's own parts
    effort: Floats  # by motor: its torque, over the most that it has
    strained: Flags  # by motor
    margin_rad: Floats  # by motor, from its nearest stop, while the keyframes play
    crashed: Flags  # by try alone. From then on it stays where it was, and bears no load
    ends: list[Start]  # by try alone


class Tries:
    def __init__(self, robot: Robot, limbs: Limbs, model: mujoco.MjModel, motions: int, bodies: int, seed: int) -> None:
        size, joints = motions * bodies, len(robot.joints)
        self._ports = ports = Ports(RobotState(joints, size), Intent(size), JointCommand(joints, size))
        self._fade, self._faded = Fade(robot.joints.values(), JointCommand(joints, size)), JointCommand(joints, size)
        self._floor, robot = Floor(robot.anatomy), search_model.with_skill_gains(robot, limbs)
        ports.command.kp, ports.command.kd = zip(
            *((joint.kp, joint.kd) for joint in robot.joints.values()), strict=True
        )
        self.sim = sim = BatchSim(robot, model, ports, PERIOD_S, seed)
        self._ranges_rad = np.transpose([joint.range_rad for joint in robot.joints.values()])[:, sim.columns]
        self._balance = np.array([limbs.ankles.get(name, 0.0) for name in robot.joints])
        self._random, self._body_of = np.random.default_rng([seed, 1]), np.arange(size) % bodies
        self._readings = sim.batch.bind("sensordata")
        self.bodies = bodies
        self._shapes = np.flatnonzero((model.body_weldid[model.geom_bodyid] > 0) & ~_is_foot(model, limbs))

    def play(
        self,
        motions: Sequence[Sequence[Keyframe]],
        balance: Floats,
        starts: Sequence[Start],
        stands: bool,
        after_s: float,
        fades: bool,
    ) -> Trace:
        """Try `n` is motion `n // bodies` from start `n % bodies`. `balance` is each motion's gain at the ankles.

        If the robot `stands` at first, it measures the slope. The last pose is held for `after_s`.
        If it `fades`, the gains go to nothing first.
        """
        sim, state, command = self.sim, self._ports.state, self._ports.command
        normals = self._reset(starts)
        gains = np.repeat(balance, self.bodies)[:, None] * self._balance
        keyframes = Keyframes([motion for motion in motions for _ in starts], gains)
        offsets_rad = stands * self._floor.offsets_rad(state.joint_pos_rad, state.quat_wxyz)
        keyframes.start_from(state.joint_pos_rad, state.quat_wxyz, offsets_rad)
        moving = round(max(sum(key.seconds for key in motion) for motion in motions) / PERIOD_S)
        ticks = moving + round((fades * FADE_S + after_s) / PERIOD_S)
        torso, readings = np.empty((ticks, sim.size, 7)), np.empty((ticks, *self._readings.shape))
        forces_n = np.empty((ticks, sim.size, 3))
        torque_nm, joints_rad, targets_rad = np.empty((3, ticks, *sim.torque_nm.shape))
        stiffness, bias = sim.batch.expand("actuator_gainprm")[..., 0], sim.batch.expand("actuator_biasprm")
        kp, kd, crashed = stiffness.copy(), bias[..., 2].copy(), np.zeros(sim.size, bool)
        for tick in range(ticks):
            if tick < moving:
                command.pos_rad = keyframes.targets_rad(tick * PERIOD_S, state.quat_wxyz, state.gyro_body_rad_s)
            elif fades:
                if tick == moving:
                    self._fade.start(command, state.joint_pos_rad)
                self._fade.step((tick - moving) * PERIOD_S, faded := self._faded)
                command.pos_rad = faded.pos_rad
                stiffness[:] = kp * (faded.kp / command.kp)[:, sim.columns]
                bias[..., 1], bias[..., 2] = -stiffness, kd * (faded.kd / command.kd.clip(1e-9))[:, sim.columns]
            if not crashed.all():
                sim.step(np.flatnonzero(~crashed))
                sim.sense()
            torso[tick], readings[tick], torque_nm[tick] = sim.torso_qpos, self._readings, sim.torque_nm
            joints_rad[tick], targets_rad[tick] = sim.joint_pos_rad, command.pos_rad[:, sim.columns]
            forces_n[tick] = sim.peaks[:, search_model.HEAD_LOAD :: 3]
            forces_n[tick, crashed] = torque_nm[tick, crashed] = 0
            crashed |= (readings[max(tick - 1, 0)] - readings[tick])[:, search_model.HEAD + 2] > CRASH_M_S * PERIOD_S

        def point(values: Floats, first: int) -> Floats:
            points_m = values[..., first : first + 3].copy()
            points_m[..., 2] = np.einsum("tnk,nk->tn", points_m, normals)
            return points_m

        head_m, weight_m, sole_m, up = (point(readings, first) for first in range(0, search_model.HEAD_LOAD, 3))
        head_load, *clashes = forces_n.transpose(2, 0, 1) / (sim.model.body_mass.sum() * -sim.model.opt.gravity[2])
        effort = np.abs(torque_nm) / sim.batch.expand("actuator_forcerange")[..., 1]
        poses_rad = state.joint_pos_rad.copy()
        poses_rad[:, sim.columns] = sim.joint_pos_rad
        ends = [Start(*end) for end in zip(torso[-1], poses_rad, strict=True)]
        return Trace(
            torso[..., 3:],
            head_m,
            point(torso, 0),
            weight_m,
            sole_m,
            up[..., 2],
            head_load,
            np.add(*clashes),
            effort,
            (effort > STRAINED) | ((np.abs(targets_rad - joints_rad) > FAR_OFF_RAD) & (effort > 0)),
            np.minimum(joints_rad - self._ranges_rad[0], self._ranges_rad[1] - joints_rad)[:moving],
            crashed,
            ends,
        )

    def _reset(self, starts: Sequence[Start]) -> Floats:
        """Returns the normal of each try's floor."""
        sim, model, uniform, shapes = self.sim, self.sim.model, self._random.uniform, self._shapes
        torso_qpos, normals = np.empty((self.bodies, 7)), np.empty((self.bodies, 3))
        for body, start in enumerate(starts):
            floor = np.array(quat_from_rpy(*start.slope_rad, 0.0))
            sim.ground.lay(body, floor_quat_wxyz=tuple(floor))
            mujoco.mju_rotVecQuat(normals[body], np.array([0.0, 0, 1]), floor)
            mujoco.mju_mulPose(*np.split(torso_qpos[body], [3]), np.zeros(3), floor, *np.split(start.torso_qpos, [3]))
            sizes_m = model.geom_size[shapes]
            sim.batch.expand("geom_size")[body, shapes] = sizes_m * (1 + RESHAPED * uniform(-1, 1, sizes_m.shape))
            sim.batch.expand("actuator_forcerange")[body] = model.actuator_forcerange * uniform(*STRENGTH)
            sim.batch.expand("geom_conaffinity")[body] = model.geom_conaffinity
            if uniform() < GHOSTS:
                sim.batch.expand("geom_conaffinity")[body, shapes] = 0
        pose_rad = np.array([start.pose_rad for start in starts])[self._body_of]
        self._ports.state.joint_pos_rad = pose_rad
        sim.reset(np.arange(sim.size), BODIES, torso_qpos[self._body_of], pose_rad[:, sim.columns])
        sim.copy_robots(self._body_of)
        sim.sense()
        return normals[self._body_of]


def _is_foot(model: mujoco.MjModel, limbs: Limbs) -> Flags:
    ankles = [model.actuator(index).trnid[0] for index in range(model.nu) if model.actuator(index).name in limbs.ankles]
    below = np.isin(np.arange(model.nbody), model.jnt_bodyid[ankles])
    for body in range(model.nbody):
        below[body] |= below[model.body_parentid[body]]
    feet: Flags = below[model.geom_bodyid]
    return feet
