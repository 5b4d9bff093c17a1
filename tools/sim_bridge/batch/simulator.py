"""Many copies of one robot in MuJoCo, behind the daemon's limiter, each with its own body, ground and sensors."""

import ctypes
import math

import mujoco
import numpy as np
from mujoco.batch import MODEL_FIELDS, Batch
from numpy.typing import NDArray

from gaitd.kernels.control.limiter import Limiter
from gaitd.kernels.control.state import JointCommand
from gaitd.policies.policy import Ports
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.batch.ground import Ground
from gaitd.sim_bridge.batch.randomisation import Randomisation, Range
from gaitd.sim_bridge.world import world
from gaitd.sim_bridge.world.motors import Motors
from gaitd.sim_bridge.world.readout import Floats, Readout

Rows = NDArray[np.intp]
Flags = NDArray[np.bool_]
COARSE_TIMESTEP_S = 0.01  # twice as fast to simulate, and close enough until the last part of a run
NOISE_TORQUE_NM = 0.1
NOISE_POSITION_M = 0.0005
NOISE_TABLE_ROWS = 4096


class BatchSim:
    """On each tick: `sense()` fills `ports.state`, and `step()` carries out `ports.command`.

    Arrays have one row for each robot. Joint columns follow the model's actuators, which may be fewer than the robot's
    joints. The model comes from `with_movable_ground`. If it was fitted to a robot, every draw is centred on that.
    """

    def __init__(
        self, robot: Robot, model: mujoco.MjModel, ports: Ports, period_s: float, seed: int, threads: int = 1
    ) -> None:
        self.model, self.period_s, self._ports = model, period_s, ports
        self.size = size = ports.state.batch
        self.batch = batch = Batch(model, size, threads)
        # MuJoCo's profiler costs 7% of the physics in reading the clock, and `set_mjcb_time(None)` leaves it on.
        ctypes.c_void_p.in_dll(ctypes.CDLL(mujoco._callbacks.__file__), "mjcb_time").value = None
        self.ground, self._motors = Ground(batch), Motors(model)
        self.columns = [list(robot.joints).index(model.actuator(index).name) for index in range(model.nu)]
        self.readout = readout = Readout(model, self.columns)
        self.qpos: Floats = batch.bind("qpos")
        self.qvel: Floats = batch.bind("qvel")
        self.torque_nm: Floats = batch.bind("actuator_force")
        self.torso_qpos, self.torso_qvel = self.qpos[:, readout.torso_qpos], self.qvel[:, readout.torso_qvel]
        self.peaks = np.zeros((size, model.nsensordata))  # the most that each sensor read during the last period
        self.delay_s, self.imu_lag_s = np.zeros((2, size))
        self._late_imu = np.zeros((size, 7))  # the torso's quaternion and spin, that long ago
        self.traits = np.zeros((size, 6))  # delay, friction, torso mass and shift, each from -1 to 1 over its range
        self._sent = JointCommand(len(robot.joints), size)
        self._limiter = Limiter(robot.joints.values(), period_s, ports.state, ports.command, self._sent)
        self._old_targets_rad = np.zeros((1, size, model.nu))  # the latest first, as far back as any delay reaches
        spreads = [world.NOISE_ATTITUDE_RAD, world.NOISE_GYRO_RAD_S, NOISE_POSITION_M]
        spreads += [world.NOISE_JOINT_RAD, world.NOISE_JOINT_RAD_S, NOISE_TORQUE_NM]
        self._typical_noise = np.repeat(spreads, [3, 3, 3, model.nu, model.nu, model.nu])
        self._noise = np.zeros((size, 1))
        self._bias = np.zeros((size, len(self._typical_noise)))
        self._substeps = 0
        self.set_coarse(False)
        self.reseed(seed)

    @property
    def joint_pos_rad(self) -> Floats:
        return self.qpos[:, self.readout.qpos_index]

    @property
    def joint_vel_rad_s(self) -> Floats:
        return self.qvel[:, self.readout.qvel_index]

    @property
    def uprightness(self) -> Floats:
        """The cosine of the torso's tilt."""
        cosine: Floats = 1 - 2 * (self.torso_qpos[:, 4] ** 2 + self.torso_qpos[:, 5] ** 2)
        return cosine

    def reseed(self, seed: int) -> None:
        """Noise comes from a table, since drawing it afresh would cost a tenth of the physics."""
        self._random = np.random.default_rng(seed)
        shape = (NOISE_TABLE_ROWS + self.size, len(self._typical_noise))
        self._noise_table = self._typical_noise * self._random.standard_normal(shape)

    def set_coarse(self, coarse: bool) -> None:
        self._substeps = round(self.period_s / max(COARSE_TIMESTEP_S * coarse, self.model.opt.timestep))
        self.batch.expand("opt.timestep")[:] = self.period_s / self._substeps

    def reset(self, ids: Rows, randomisation: Randomisation, torso_qpos: Floats, pose_rad: Floats) -> None:
        """Draw new robots for these rows, and put them here, at rest."""
        spread = randomisation.around(self._motors.delay_s) if self._motors.is_measured else randomisation
        if (more := math.ceil(spread.delay_s[1] / self.period_s - 1e-9) - len(self._old_targets_rad)) > 0:
            self._old_targets_rad = np.pad(self._old_targets_rad, ((0, more), (0, 0), (0, 0)), "edge")
        self._draw(ids, spread)
        self.batch.reset(ids, stage=mujoco.mjtStage.mjSTAGE_NONE)
        self.torso_qpos[ids] = torso_qpos
        self._late_imu[ids] = np.pad(self.torso_qpos[ids, 3:], ((0, 0), (0, 3)))
        self.qpos[ids[:, None], self.readout.qpos_index] = self._old_targets_rad[:, ids] = pose_rad
        self._sent.data[ids] = 0  # unpowered, so that the limiter starts from the measured pose
        self.place(ids)

    def copy_robots(self, sources: Rows) -> None:
        """Give each row the body, ground and sensors of its source, so that different motions meet the same ones."""
        fields = [self.batch.expand(name) for name in MODEL_FIELDS if self.batch.expanded(name) is not None]
        sensors = self.imu_lag_s, self._noise, self._bias
        for values in (*fields, *sensors, self.delay_s, self.traits, self.ground.is_flat):
            values[:] = values[sources]

    def place(self, ids: Rows) -> None:
        """Bring what is bound from `batch` up to date, after a change to `qpos`."""
        self.batch.forward(ids)

    def step(self, ids: Rows | None = None) -> None:
        """One control period. Each robot's motors follow the old targets until its delay has passed."""
        self._limiter.apply()
        rows, columns, sent = slice(None) if ids is None else ids, self.columns, self._sent
        # The model has gains of its own, so a gain that the limiter lowered becomes a nearer target of equal torque.
        measured_rad = self._ports.state.joint_pos_rad[:, columns]
        kept = sent.kp[:, columns] / self._ports.command.kp[:, columns]
        targets_rad = measured_rad + kept * (sent.pos_rad[:, columns] - measured_rad)
        steps_to_wait = self.delay_s[:, None] * (self._substeps / self.period_s) - np.arange(self._substeps)
        history_rad, control = np.concatenate([targets_rad[None], self._old_targets_rad]), targets_rad[:, None]
        for age, back_rad in enumerate(np.diff(history_rad, axis=0)):
            control = control + (steps_to_wait - age * self._substeps).clip(0, 1)[..., None] * back_rad[:, None]
        self._old_targets_rad = history_rad[:-1]
        lags = self.imu_lag_s.any()
        record = ("sensordata", "qpos", "qvel") if lags else ("sensordata",)
        path = self.batch.rollout(self._substeps, control[rows], record=record, ids=ids)
        self.peaks[rows] = path["sensordata"].max(axis=1)
        if lags:
            behind = np.rint(self.imu_lag_s[rows] * (self._substeps / self.period_s)).astype(np.intp)
            then = np.arange(len(behind)), -1 - np.minimum(behind, self._substeps - 1)
            qpos, qvel = path["qpos"][then][:, self.readout.torso_qpos], path["qvel"][then][:, self.readout.torso_qvel]
            self._late_imu[rows] = np.hstack([qpos[:, 3:], qvel[:, 3:]])

    def sense(self, tracked: bool = False) -> None:
        """With `tracked`, also the position, as motion capture would give it."""
        state, first = self._ports.state, self._random.integers(NOISE_TABLE_ROWS)
        error = self._bias + self._noise * self._noise_table[first : first + self.size]
        self.readout.sense(state, self.qpos, self.qvel, self.torque_nm / self._motors.strength)
        if self.imu_lag_s.any():
            state.quat_wxyz, state.gyro_body_rad_s = np.hsplit(self._late_imu, [4])
        (w, x, y, z), (a, b, c) = state.quat_wxyz.T, error[:, :3].T / 2  # a small turn in the torso's frame
        turn = (-x * a - y * b - z * c, w * a + y * c - z * b, w * b + z * a - x * c, w * c + x * b - y * a)
        state.quat_wxyz += np.transpose(turn)
        state.gyro_body_rad_s += error[:, 3:6]
        for index, values in enumerate((state.joint_pos_rad, state.joint_vel_rad_s, state.joint_torque_nm)):
            values[:, self.columns] += error[:, 9 + index * self.model.nu :][:, : self.model.nu]
        if tracked:
            self.readout.track(state, self.qpos, self.qvel, ("position",))
            state.position_world_m += error[:, 6:9]

    def _draw(self, ids: Rows, spread: Randomisation) -> None:
        model, field, uniform = self.model, self.batch.expand, self._random.uniform
        count, dofs, torso = len(ids), self.readout.qvel_index, self.readout.torso_id
        per_motor, cells = (count, model.nu), (ids[:, None], dofs)
        traits = uniform(-1, 1, (count, 6))
        traits[:, 0] = np.clip(1.2 * traits[:, 0], -1, 1)  # both ends are common in use
        self.traits[ids] = traits
        self.delay_s[ids] = np.interp(traits[:, 0], (-1, 1), spread.delay_s)
        friction = np.interp(traits[:, 1:2], (-1, 1), spread.friction) if spread.friction else model.geom_friction[:, 0]
        field("geom_friction")[ids, :, 0] = friction

        heavier = uniform(*spread.link_mass, (count, model.nbody))
        heavier[:, model.body_simple > 0] = 1  # such as a ball. MuJoCo works out their dynamics once, as it compiles
        heavier[:, torso] = np.interp(traits[:, 2], (-1, 1), spread.torso_mass)
        field("body_mass")[ids] = model.body_mass * heavier
        heavier[:, torso] *= uniform(*spread.torso_inertia, count)
        field("body_inertia")[ids] = model.body_inertia * heavier[..., None]
        field("body_ipos")[ids, torso] = model.body_ipos[torso] + traits[:, 3:] * spread.torso_shift_m

        kp, kd = model.actuator_gainprm[:, 0], -model.actuator_biasprm[:, 2]
        stiffness = kp * uniform(*spread.kp, per_motor)
        field("actuator_gainprm")[ids, :, 0] = stiffness
        field("actuator_biasprm")[ids, :, 1] = -stiffness
        field("actuator_biasprm")[ids, :, 2] = -kd * uniform(*spread.kd, per_motor)

        def plus(own: Floats, unit: Floats, bounds: Range) -> Floats:
            extra = unit * (uniform(*bounds, (count, 1)) * uniform(0.7, 1.3, per_motor))
            return own + np.maximum(extra, -own / 2 if spread.centred else 0)

        armature = model.dof_armature[dofs] * uniform(*spread.armature, per_motor)
        field("dof_armature")[cells] = plus(armature, kp, spread.extra_armature_per_kp)
        field("dof_damping")[cells] = plus(model.dof_damping[dofs], kd, spread.extra_damping_per_kd)
        dry_nm = plus(model.dof_frictionloss[dofs], model.actuator_forcerange[:, 1], spread.dry_friction_per_max_torque)
        field("dof_frictionloss")[cells] = dry_nm

        if spread.imu_lag_s:
            self.imu_lag_s[ids] = (spread.imu_lag_s * uniform(-0.3, 1, count)).clip(0)  # many robots have none
        self._noise[ids] = uniform(*spread.noise, (count, 1))
        self._bias[ids, :2] = spread.imu_mount_error_rad * uniform(-1, 1, (count, 2))
        self._bias[ids, 9 : 9 + model.nu] = spread.joint_zero_error_rad * uniform(-1, 1, per_motor)
