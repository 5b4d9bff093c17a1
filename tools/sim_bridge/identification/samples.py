"""The equations of motion, averaged over windows of about 0.1 s, so that no noisy acceleration is needed by itself."""

import math

import mujoco
import numpy as np
from numpy.typing import NDArray

from gaitd.sim_bridge.identification.rigid_body import TORSO, Motion, RigidBody, kinematics, second_difference, slope
from gaitd.sim_bridge.identification.trace import Trace
from gaitd.sim_bridge.world.readout import Floats

MAX_DELAY_S = 0.12
SMOOTH_S = 0.02  # the standard deviation of a window's weights
SLIDING_RAD_S = 0.08  # a joint that is slower may be stuck, and then its friction is anything
CREEPING_RAD_S = 0.2
AT_STOP_RAD = 0.02
NEAR_FLOOR = 0.025  # of the torso's height: a foot that is this near the lowest may bear a load
LEAST_NOISE = 1e-4  # in any sensor's units
ALIASED = 0.05  # of what the IMU reads at its highest frequencies


def window(period_s: float) -> Floats:
    order = 2 * max(1, round(2 * (SMOOTH_S / period_s) ** 2))
    return np.array([math.comb(order, k) / 2**order for k in range(order + 1)])


def reach(period_s: float) -> tuple[int, int]:
    """How many ticks a sample needs before and after its own."""
    after = len(window(period_s)) // 2 + 2
    return after + math.ceil(MAX_DELAY_S / period_s), after


class Samples:
    """One for each of `rows`. Arrays of joints and of coordinates have those as their last axis."""

    def __init__(
        self, trace: Trace, body: RigidBody, motion: Motion, model: mujoco.MjModel, rows: NDArray[np.intp]
    ) -> None:
        self.rows, self.hanging, self.period_s = rows, trace.hanging[rows], trace.period_s
        self._weights, self._timestep_s = window(trace.period_s), float(model.opt.timestep)
        mean, before, after = self._mean, *reach(trace.period_s)
        moving = self._kinematics(trace.pos_rad)
        self.joints = np.array([mean(each) for each in moving])  # position, speed and acceleration
        self.rigid = mean(motion.force)
        self.kp, self.kd = mean(trace.kp), mean(trace.kd)
        self._ages = np.arange(-1, before - after + 2)
        self._targets_rad = np.stack([mean(trace.target_rad, age) for age in self._ages.tolist()], axis=-1)

        # MuJoCo's dry friction opposes the speed that a joint is about to have.
        dofs = body.dofs
        ahead_s = model.dof_solimp[dofs, 1] * model.dof_solref[dofs, 0].clip(0) / 2 - self._timestep_s / 2
        speed_rad_s = moving[1] + ahead_s * moving[2]
        speed_rad_s += second_difference(speed_rad_s) / 4
        between = np.array([speed_rad_s + share * slope(speed_rad_s, 1) for share in np.linspace(-0.4, 0.4, 5)])
        self.sliding = mean(np.sign(between).mean(axis=0))
        self.creeping = mean(np.clip(between / CREEPING_RAD_S, -1, 1).mean(axis=0))  # as friction might be instead
        self.stuck = mean(np.mean(np.abs(between) < SLIDING_RAD_S, axis=0))

        hinges = model.actuator_trnid[:, 0]
        low_rad, high_rad = np.where(model.jnt_limited[hinges, None], model.jnt_range[hinges], (-np.inf, np.inf)).T
        at_stop = (trace.pos_rad < low_rad + AT_STOP_RAD) | (trace.pos_rad > high_rad - AT_STOP_RAD)
        around = rows[:, None] + np.arange(-before // 2 - 1, after - 1)
        changing = [np.ptp(gain[around], axis=1) > 0.01 * mean(gain) for gain in (trace.kp, trace.kd)]
        self.spoilt = (mean(at_stop) > 0) | changing[0] | changing[1]

        above_m = motion.height_m - motion.height_m.min(axis=1, keepdims=True)
        near = above_m < -NEAR_FLOOR * np.median(motion.height_m)
        near = near @ (body.foot_of_point[:, None] == body.foot_of_point)
        touching = mean(np.minimum(near + (np.roll(near, 1, axis=0) * 0.3 + np.roll(near, -1, axis=0) * 0.3), 1))
        masses, loads = [], []
        for pos_rad, up, shares, hanging in zip(self.joints[0], motion.up[rows], touching, self.hanging, strict=True):
            body.pose(pos_rad)
            masses.append(body.mass_matrix())
            held = np.eye(TORSO, len(masses[-1]))
            levers = held if hanging else np.vstack(body.sole_jacobians(up) * shares[:, None, None])
            loads.append(levers.T @ levers)
        self.mass = np.array(masses)
        self.support = np.array(loads)  # the covariance that a force of 1 N from the floor or the gantry gives

        acceleration = motion.torso_acceleration
        pulse = np.pad(self._weights, 3)
        passed = np.linalg.norm([pulse, slope(pulse, trace.period_s)], axis=1)
        floor = np.repeat(passed * [self._noise(trace.felt_m_s2), self._noise(trace.gyro_rad_s)], 3)
        self.imu_noise = floor + ALIASED * mean(np.abs(second_difference(acceleration))) * ~self.hanging[:, None]
        # The accelerometer and the gyro are late and filtered, by amounts that are not known.
        changes = [mean(each) for each in (slope(acceleration, 1), second_difference(acceleration))]
        forces = np.concatenate([self.mass[..., :TORSO] * each[:, None] for each in changes], axis=2)
        self.imu_lag = forces.reshape(*forces.shape[:2], -1, 3).sum(axis=3)
        self._torso_acceleration, self._spin_rad_s = mean(acceleration), mean(motion.spin_rad_s)

        self.noise_rad = self._noise(trace.pos_rad)
        self.noise_share = self._kinematics(pulse) @ self._kinematics(pulse).T  # the covariance of `joints`, by noise

        # Beyond its encoder, a limb with play lags by half of it, on the side that it is pushed from.
        pushed_nm = np.apply_along_axis(np.convolve, 0, motion.force[:, TORSO:], self._weights, "same")
        noise_nm = self.noise_rad * math.sqrt(self.noise_share[2, 2]) * self.mass.mean(axis=0).diagonal()[TORSO:]
        lag_rad_s2 = mean(second_difference(np.tanh(pushed_nm / (2 * noise_nm)))) / (2 * trace.period_s**2)
        self.play = np.einsum("scj,sj,s->sc", self.mass[..., TORSO:], lag_rad_s2, self.hanging)  # forces, for a radian

    def target_rad(self, delay_s: Floats) -> tuple[Floats, Floats]:
        """The targets that were acting, and how they change with each joint's delay."""
        # MuJoCo holds each force for a step and integrates implicitly, which is like acting half a step early.
        off = self._ages - 0.5 - (delay_s[:, None] - self._timestep_s / 2) / self.period_s
        tail = np.maximum(1.5 - np.abs(off), 0)
        weights = np.where(np.abs(off) < 0.5, 0.75 - off**2, tail**2 / 2)
        rates = np.where(np.abs(off) < 0.5, 2 * off, np.sign(off) * tail) / self.period_s
        return np.einsum("sja,ja->sj", self._targets_rad, weights), np.einsum("sja,ja->sj", self._targets_rad, rates)

    def payload(self, imu_off: Floats | float = 0.0) -> Floats:
        """The forces on the torso for a unit of mass, of its moment on each axis, and of its inertia about each."""
        felt, turning = np.split((self._torso_acceleration - imu_off)[:, None], 2, axis=2)
        axes, spin, forces = np.eye(3), self._spin_rad_s[:, None], np.zeros((len(felt), 7, TORSO))
        forces[:, :1, :3] = felt
        forces[:, 1:4, :3] = np.cross(turning, axes) + np.cross(spin, np.cross(spin, axes))
        forces[:, 1:4, 3:] = np.cross(axes, felt)
        forces[:, 4:, 3:] = axes * turning + np.cross(spin, axes * spin)
        forces[self.hanging] = 0  # the gantry bears it
        return forces.swapaxes(1, 2)

    def _noise(self, readings: Floats) -> float:
        """The standard deviation of the quieter sensors, from frequencies that are too high for motion."""
        rough = second_difference(second_difference(second_difference(readings))) / math.sqrt(math.comb(12, 6))
        calm = self.rows[self.hanging] if self.hanging.any() else self.rows
        return max(float(np.quantile(1.25 * np.abs(rough[calm]).mean(axis=0), 0.25)), LEAST_NOISE)

    def _kinematics(self, pos_rad: Floats) -> Floats:
        """MuJoCo damps a joint by its speed at the end of a step."""
        moving = kinematics(pos_rad, self.period_s)
        moving[1] += moving[2] * self._timestep_s / 2
        return moving

    def _mean(self, values: NDArray[np.generic], age: int = 0) -> Floats:
        first = self.rows - age - len(self._weights) // 2
        mean: Floats = np.sum([weight * values[first + tap] for tap, weight in enumerate(self._weights)], axis=0)
        return mean
