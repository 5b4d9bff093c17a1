"""The forces that the model's links alone need for the measured motion. Nothing here depends on what is fitted.

Everything is in the torso's frame of the moment. The accelerometer stands for gravity and acceleration together, so
neither the torso's velocity nor what holds it has to be known. Coordinates are the torso's six, and then the joints.
"""

import copy
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.identification.trace import Trace
from gaitd.sim_bridge.world.derivation import derive_chain
from gaitd.sim_bridge.world.readout import Floats, Readout
from gaitd.sim_bridge.world.skeleton import Skeleton

TORSO = 6


def second_difference(values: Floats) -> Floats:
    """Like `slope`, it is wrong at the ends of a run, which callers leave out."""
    difference: Floats = np.roll(values, 1, axis=0) - 2 * values + np.roll(values, -1, axis=0)
    return difference


def slope(values: Floats, period_s: float) -> Floats:
    difference: Floats = np.roll(values, -1, axis=0) - np.roll(values, 1, axis=0)
    return difference / (2 * period_s)


def kinematics(pos_rad: Floats, period_s: float) -> Floats:
    """Position, speed and acceleration, as means that weigh the ticks on either side like a triangle.

    That is the mean which a second difference gives exactly. Reported speeds are not used, since motors filter them.
    """
    bend_rad = second_difference(pos_rad)
    return np.array([pos_rad + bend_rad / 12, slope(pos_rad - bend_rad / 12, period_s), bend_rad / period_s**2])


@dataclass(frozen=True)
class Motion:
    """One row a tick."""

    force: Floats  # on each coordinate
    up: Floats
    spin_rad_s: Floats
    torso_acceleration: Floats  # as felt at its origin, and then angular
    height_m: Floats  # of each point of the soles, above the torso's origin


class RigidBody:
    def __init__(self, robot: Robot, model: mujoco.MjModel, where: Path) -> None:
        self._model = model = copy.copy(model)
        readout = Readout(model)
        self.dofs = readout.qvel_index  # the joints', in the model
        model.opt.gravity[:] = model.dof_armature[self.dofs] = model.dof_damping[self.dofs] = 0
        skeleton, chain = Skeleton(model, robot.joints, where), derive_chain(model, robot.joints, where)
        self._data = data = mujoco.MjData(model)
        data.qpos[readout.torso_qpos] = (0, 0, 0, 1, 0, 0, 0)
        self._moves = np.zeros((model.nv, TORSO + len(robot.joints)))  # how each coordinate moves the model's own
        self._moves[readout.torso_qvel, :TORSO] = np.eye(TORSO)
        for hinge, drive in skeleton.drives.items():
            self._moves[model.jnt_dofadr[hinge], TORSO + list(robot.joints).index(drive.joint)] = drive.ratio
        hinges = list(skeleton.drives)
        self._places, self._ratios = model.jnt_qposadr[hinges], self._moves[model.jnt_dofadr[hinges], TORSO:]
        self._offsets_rad = np.array([drive.offset_rad for drive in skeleton.drives.values()])

        self.pose(np.zeros(len(robot.joints)))
        bodies = {skeleton.name(hinge): int(model.jnt_bodyid[hinge]) for hinge in hinges}
        imu = (robot.chain or chain).imu
        points = [(place, foot, at) for place, foot in enumerate(chain.feet) for at in foot.points_m]
        self.foot_of_point = np.array([place for place, _, _ in points])
        self._radii_m = np.array([foot.radius_m for _, foot, _ in points])
        # The IMU is the last of these.
        self._bodies = [*(bodies[foot.link] for _, foot, _ in points), bodies.get(imu.link or "", readout.torso_id)]
        axes, at_zero_m = data.xmat[self._bodies].reshape(-1, 3, 3), [*(at for _, _, at in points), imu.position_m]
        self._local_m = np.einsum("pi,pij->pj", at_zero_m - data.xpos[self._bodies], axes)
        self._imu_mount = axes[-1].T.copy()

    def pose(self, pos_rad: Floats) -> None:
        self._data.qpos[self._places] = self._offsets_rad + self._ratios @ pos_rad
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_tendon, mujoco.mj_makeM):
            stage(self._model, self._data)

    def in_model(self, velocity: Floats) -> tuple[Floats, Floats]:
        """MuJoCo's `qpos` and `qvel`. Like the next two, it is for the last pose."""
        return self._data.qpos, self._moves @ velocity

    def mass_matrix(self) -> Floats:
        full = np.empty((self._model.nv, self._model.nv))
        mujoco.mj_fullM(self._model, self._data, full)
        matrix: Floats = self._moves.T @ full @ self._moves
        return matrix

    def sole_jacobians(self, up: Floats) -> Floats:
        """By point, axis and coordinate."""
        jacobians = np.empty((len(self._radii_m), 3, self._model.nv))
        touching_m = self._points_m()[:-1] - np.outer(self._radii_m, up)
        for jacobian, point_m, body in zip(jacobians, touching_m, self._bodies, strict=False):
            mujoco.mj_jac(self._model, self._data, jacobian, None, point_m, body)
        return jacobians @ self._moves

    def motion(self, trace: Trace) -> Motion:
        model, data, moves, imu = self._model, self._data, self._moves, self._bodies[-1]
        rows = []
        jacobian, rate, force, bias = np.empty((6, model.nv)), np.empty((6, model.nv)), *np.empty((2, model.nv))
        turning = slope(trace.gyro_rad_s - second_difference(trace.gyro_rad_s) / 12, trace.period_s)
        sensed = np.stack([trace.up, trace.gyro_rad_s, trace.felt_m_s2, turning], axis=1)
        for pos_rad, vel_rad_s, acc_rad_s2, of_imu in zip(
            *kinematics(trace.pos_rad, trace.period_s), sensed, strict=True
        ):
            self.pose(pos_rad)
            points_m = self._points_m()
            turned = of_imu @ (data.xmat[imu].reshape(3, 3) @ self._imu_mount).T
            mujoco.mj_jac(model, data, jacobian[:3], jacobian[3:], points_m[-1], imu)
            moved = jacobian @ moves
            spin_rad_s = turned[1] - moved[3:, TORSO:] @ vel_rad_s
            data.qvel[:] = moves[:, 3:TORSO] @ spin_rad_s + moves[:, TORSO:] @ vel_rad_s
            mujoco.mj_comVel(model, data)
            mujoco.mj_jacDot(model, data, rate[:3], rate[3:], points_m[-1], imu)
            acceleration = turned[2:].ravel() - moved[:, TORSO:] @ acc_rad_s2 - rate @ data.qvel
            acceleration[:3] -= moved[:3, 3:TORSO] @ acceleration[3:]
            mujoco.mj_mulM(model, data, force, moves[:, :TORSO] @ acceleration + moves[:, TORSO:] @ acc_rad_s2)
            mujoco.mj_rne(model, data, 0, bias)
            mujoco.mj_passive(model, data)
            height_m = points_m[:-1] @ turned[0] - self._radii_m
            rows.append(((force + bias - data.qfrc_passive) @ moves, turned[0], spin_rad_s, acceleration, height_m))
        return Motion(*map(np.array, zip(*rows, strict=True)))

    def _points_m(self) -> Floats:
        axes = self._data.xmat[self._bodies].reshape(-1, 3, 3)
        points_m: Floats = self._data.xpos[self._bodies] + (axes @ self._local_m[..., None])[..., 0]
        return points_m
