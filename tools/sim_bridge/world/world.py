"""One robot in MuJoCo: its actuators, its sensors, and the truth that no sensor reports."""

import math
from collections import deque
from collections.abc import Container, Sequence
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gaitd.kernels.bus.wiring import quat_from_rpy
from gaitd.kernels.control.rotation import in_body_frame
from gaitd.kernels.control.state import JointCommand, RobotState, roll_pitch_yaw
from gaitd.kernels.schema.body import ActuatorError, Tracked
from gaitd.kernels.schema.errors import RunError
from gaitd.kernels.schema.football import football_for
from gaitd.policies.moves import Posture
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.world.ball import BallInModel, add_ball
from gaitd.sim_bridge.world.falls import Descent
from gaitd.sim_bridge.world.harness import Harness, add_grip
from gaitd.sim_bridge.world.hoist import Hoist, add_hoist
from gaitd.sim_bridge.world.motors import Motors
from gaitd.sim_bridge.world.mounted_imu import PERFECT, Imu, ImuErrors
from gaitd.sim_bridge.world.notes import notes_of
from gaitd.sim_bridge.world.readout import Readout
from gaitd.sim_bridge.world.scene import build_spec, model_file, torso_of
from gaitd.sim_bridge.world.terrain import add_terrain, parse_terrain

CLEARANCE_M = 0.002
TEMPERATURE_C = 35.0
# Standard deviations at `noise=1`, typical of a MEMS IMU and magnetic encoders.
NOISE_ATTITUDE_RAD = 0.002
NOISE_GYRO_RAD_S = 0.01
NOISE_ACCEL_M_S2 = 0.05
NOISE_JOINT_RAD = 0.001
NOISE_JOINT_RAD_S = 0.05
NOISE_TORQUE = 0.005  # of the motor's rating
LYING_RAD: dict[Posture, tuple[float, float]] = {  # roll and pitch
    "face_down": (0, math.pi / 2),
    "face_up": (0, -math.pi / 2),
    "left_side": (-math.pi / 2, 0),
    "right_side": (math.pi / 2, 0),
}
DITHER = 1e-4  # the least noise: a real IMU never repeats itself, and the controller faults on one that does


class World:
    """Arrays of joints follow the robot file's order.

    Commands act `delay_s` late, or as late as the model says if that is more. Unpowered, the actuators only damp.
    They also drop to that state `timeout_s` after the last command, and then report TIMED_OUT and take no power until
    an unpowered command comes.
    The IMU is where the model says, or else where the robot's chain does.
    Every robot but a hexapod hangs in a harness until it has risen. With `harness`, it is caught again when power goes.
    """

    def __init__(
        self,
        robot: Robot,
        model_path: Path | None = None,
        terrain: str = "scene",
        seed: int = 0,
        *,
        noise: float = 0.0,
        delay_s: float = 0.0,
        timeout_s: float = math.inf,
        imu_errors: ImuErrors = PERFECT,
        harness: bool = True,
        ball_m: tuple[float, float] | None = None,
    ) -> None:
        self.robot, self.catches = robot, harness
        self._is_biped = robot.biped is not None or len(robot.feet) == 2  # only those lie down on purpose
        self.timeout_s = timeout_s
        spec = build_spec(robot, model_path, keep_scenery=parse_terrain(terrain)[0] == "scene")
        self.notes = notes_of(spec)
        add_terrain(spec, terrain, seed)
        torso = torso_of(spec, spec.actuators[0].target)
        if robot.hexapod is None:
            add_grip(spec, torso)
        add_hoist(spec, torso)
        if ball_m is not None:
            add_ball(spec, football_for(robot.chain), ball_m)
        self.model = model = spec.compile()
        self.data = data = mujoco.MjData(model)
        self.ball = None if ball_m is None else BallInModel(model, data.qpos, data.qvel)
        self.motors = Motors(model)
        self.delay_s = max(delay_s, self.motors.delay_s)
        self.readout = readout = Readout(model)
        self.qpos_index, self.qvel_index, self.torso_id = readout.qpos_index, readout.qvel_index, readout.torso_id
        self.torso_qpos: NDArray[np.float64] = data.qpos[readout.torso_qpos]
        self.torso_qvel: NDArray[np.float64] = data.qvel[readout.torso_qvel]

        joints = robot.joints.values()
        self._rest_rad = np.array([joint.lowered_rad for joint in joints])
        self._safe_kd = np.array([joint.kd for joint in joints])
        self._rest_height_m = self._height_on_floor_m(self._rest_rad)
        self.standing_height_m = self._height_on_floor_m(np.array([joint.rise_rad for joint in joints]))
        # Some models have their root's origin down at the soles. Their weight then stands for the torso.
        mujoco.mj_comPos(model, data)
        above_m = float(data.subtree_com[self.torso_id, 2] - self.torso_qpos[2])
        self._torso_above_m = above_m if above_m > self.standing_height_m else 0.0
        self.size_m = self.standing_height_m + self._torso_above_m
        self.descent = Descent(model, data, self.torso_id, float(self.torso_qpos[2]) - self.standing_height_m)
        self.harness = None if robot.hexapod else Harness(robot, model, data, self.standing_height_m, self.size_m)
        self.hoist = Hoist(model, data, self.torso_id, self.standing_height_m)

        self._random = np.random.default_rng(seed)
        spreads = [NOISE_ATTITUDE_RAD, NOISE_GYRO_RAD_S, NOISE_ACCEL_M_S2, NOISE_JOINT_RAD, NOISE_JOINT_RAD_S]
        self._spread = max(noise, DITHER) * np.repeat(spreads, [3, 3, 3, len(joints), len(joints)])
        self._pending: deque[tuple[float, NDArray[np.float64] | None]] = deque()
        self._torque_random = np.random.default_rng([seed, 3])
        self._torque_spread_nm = noise * NOISE_TORQUE * np.array([joint.max_torque_nm for joint in joints])
        self.imu = Imu(robot, model_file(robot, model_path), model, data, imu_errors, seed)
        self.reset()

    def reset(self, x_m: float = 0.0, y_m: float = 0.0, heading_rad: float = 0.0) -> None:
        """Start again at time zero, unpowered and in the rest pose."""
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos[self.qpos_index] = self._rest_rad
        height_m = self.standing_height_m if self.harness else self._rest_height_m
        self.torso_qpos[:] = (x_m, y_m, height_m, math.cos(heading_rad / 2), 0, 0, math.sin(heading_rad / 2))
        self.torso_qvel[:] = 0
        self._pending.clear()
        self._steps = 0
        self._asked_s = self._commanded_s = 0.0
        self.fell = self.powered = self.timed_out = False
        self._set_gains(0.0, self._safe_kd)
        self.hoist.release()
        if self.harness:
            self.harness.catch(self.torso_qpos, heading_rad)
        mujoco.mj_forward(self.model, self.data)
        self.imu.reset()
        self.descent.reset()

    def lay(self, posture: Posture, pose_rad: NDArray[np.float64] | None = None) -> None:
        """Put it on the floor, out of the harness: in this pose, or else in the rise pose."""
        pose_rad = np.array([joint.rise_rad for joint in self.robot.joints.values()]) if pose_rad is None else pose_rad
        place_m, quat_wxyz = self.position_m[:2], quat_from_rpy(*LYING_RAD[posture], self.heading_rad)
        self.torso_qpos[:] = (*place_m, self._height_on_floor_m(pose_rad, quat_wxyz), *quat_wxyz)
        self.data.qvel[:] = 0
        if self.harness:
            self.harness.release()
        mujoco.mj_forward(self.model, self.data)
        self.imu.reset()
        self.descent.reset(lying=True)

    def tilt_floor(self, slope_rad: float, downhill_rad: float) -> None:
        """About the origin."""
        model = self.model
        floor = np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE)[0]
        model.geom_sameframe[floor] = 0
        model.bvh_aabb[: model.body_bvhnum[0], 3:] = mujoco.mjMAXVAL  # they were worked out for a level floor
        model.geom_quat[floor] = quat_from_rpy(0.0, slope_rad, downhill_rad)

    @property
    def time_s(self) -> float:
        return self._steps * float(self.model.opt.timestep)

    @property
    def harnessed(self) -> bool:
        return self.harness is not None and self.harness.holding

    @property
    def position_m(self) -> NDArray[np.float64]:
        return self.torso_qpos[:3].copy()

    @property
    def heading_rad(self) -> float:
        return float(roll_pitch_yaw(self.torso_qpos[3:])[2])

    @property
    def tilt_rad(self) -> float:
        return 2 * math.asin(min(1.0, math.hypot(self.torso_qpos[4], self.torso_qpos[5])))

    @property
    def velocity(self) -> NDArray[np.float64]:
        """As `walk` asks for it: forward and left in m/s, and yaw rate in rad/s, in the torso's frame."""
        velocity = in_body_frame(self.torso_qpos[3:], self.torso_qvel[:3])
        velocity[2] = self.torso_qvel[5]
        return velocity

    @property
    def joint_pos_rad(self) -> NDArray[np.float64]:
        positions: NDArray[np.float64] = self.data.qpos[self.qpos_index]
        return positions

    def foot_forces_n(self, links: Sequence[str]) -> NDArray[np.float64]:
        """How hard the ground presses on each of these joints' bodies, and on what is fixed to them."""
        model, contact = self.model, self.data.contact
        joints = list(self.robot.joints)
        feet = model.jnt_bodyid[model.actuator_trnid[[joints.index(link) for link in links], 0]]
        bodies = model.body_weldid[model.geom_bodyid[contact.geom]]
        forces_n, wrench = np.zeros(len(links)), np.empty(6)
        for index in np.flatnonzero(bodies.min(axis=1) == 0):
            mujoco.mj_contactForce(model, self.data, index, wrench)
            forces_n += wrench[0] * (feet == bodies[index].max())
        return forces_n

    def push(self, velocity_world_m_s: ArrayLike) -> None:
        """Add this velocity (x, y, z) to the torso at once."""
        self.torso_qvel[:3] += np.asarray(velocity_world_m_s, float)

    def hang(self, rope: bool = False, roll_rad: float = 0.0, pitch_rad: float = 0.0) -> None:
        """Hand the robot over to `hoist`, which keeps its feet clear of the ground until `hoist.set_down`."""
        if self.harness:
            self.harness.release()
        self.hoist.pick_up(self.heading_rad, rope, roll_rad, pitch_rad)

    def apply(self, command: JointCommand) -> None:
        targets = np.array([command.pos_rad, command.kp, command.kd]) if command.powered else None
        self._pending.append((self.time_s + self.delay_s, targets))

    def advance(self, seconds: float) -> None:
        """Run the physics. Time short of a whole physics step is carried over to the next call."""
        timestep_s = float(self.model.opt.timestep)
        self._asked_s += seconds
        end = int(self._asked_s / timestep_s + 1e-6)
        if end <= self._steps:
            return
        elapsed_s = (end - self._steps) * timestep_s
        sample_at = end - self.imu.delay_steps % (end - self._steps)
        while self._steps < end:
            while self._pending and self._pending[0][0] < self.time_s + timestep_s / 2:
                targets = self._pending.popleft()[1]
                self.timed_out &= targets is not None
                self._actuate(None if self.timed_out else targets)
            if self.powered and self.time_s + timestep_s / 2 > self._commanded_s + self.timeout_s:
                self.timed_out = True
                self._actuate(None)
            next_event_s = min(
                (sample_at if self._steps < sample_at else end) * timestep_s,
                self._pending[0][0] if self._pending else math.inf,
                self._commanded_s + self.timeout_s if self.powered else math.inf,
            )
            steps = max(1, round(next_event_s / timestep_s) - self._steps)
            if self.hoist.holding:
                steps = 1
                self.hoist.move(timestep_s)
            if self.motors.fade_with_speed:
                steps = 1
                self.motors.limit_torque(self.data.qvel)
            mujoco.mj_step(self.model, self.data, steps)
            self._steps += steps
            if self._steps == sample_at and self.imu.delay_steps:
                self.imu.sample(self._steps)
        if self.data.time < self.time_s - timestep_s / 2:  # MuJoCo has quietly put the robot back at its start
            self.fell = True
            raise RunError("the simulation blew up. Lower the gains or the model's timestep, or add joint armature.")
        if self.ball:
            self.ball.slow(elapsed_s)
        tilt_rad = self.tilt_rad
        down = tilt_rad > self.robot.safety.max_tilt_rad or (self.harness is not None and self._is_down())
        self.descent.update(elapsed_s, tilt_rad, down)
        if self.hoist.holding:
            self.hoist.steer()
            if self.harness and self.catches and not (self.hoist.holding or self.powered):
                self.harness.catch(self.torso_qpos, self.heading_rad)
        elif self.harness and self.harness.holding:
            self.harness.update(self.data.ctrl if self.powered else None, elapsed_s)
        elif self._is_biped:
            self.fell |= down and self.descent.hard
        elif down and (self.powered or tilt_rad > self.robot.safety.max_tilt_rad):
            self.fell = True

    def sense(self, state: RobotState) -> None:
        """Fill in the IMU and the joints, with ages of zero."""
        noise = self._random.standard_normal(len(self._spread)) * self._spread
        self.readout.sense(state, self.data.qpos, self.data.qvel, self.data.actuator_force / self.motors.strength)
        self.imu.read(state, self._steps)
        state.accel_body_m_s2 += noise[6:9]
        mujoco.mju_quatIntegrate(state.quat_wxyz, noise[:3], 1.0)
        state.gyro_body_rad_s += noise[3:6]
        position_noise, velocity_noise = noise[9:].reshape(2, -1)
        state.joint_pos_rad += position_noise
        state.joint_vel_rad_s += velocity_noise
        state.joint_torque_nm += self._torque_spread_nm * self._torque_random.standard_normal(len(position_noise))
        state.joint_temperature_c = TEMPERATURE_C
        state.joint_error = ActuatorError.TIMED_OUT.value if self.timed_out else 0
        state.imu_age_s = state.joint_age_s = state.joint_voltage_v = 0.0

    def track(self, state: RobotState, what: Container[Tracked] = ("position", "velocity")) -> None:
        """Fill in true position and velocity, as motion capture would."""
        self.readout.track(state, self.data.qpos, self.data.qvel, what)

    def _is_down(self) -> bool:
        torso_m = self.torso_qpos[2] + self._torso_above_m * math.cos(self.tilt_rad)
        return bool(torso_m < (min(self._rest_height_m, self.standing_height_m) + self._torso_above_m) / 2)

    def _actuate(self, targets: NDArray[np.float64] | None) -> None:
        self._commanded_s = self.time_s
        was_powered, self.powered = self.powered, targets is not None and bool(targets[1].any())
        if was_powered and not self.powered and self.harness and not (self.harness.holding or self.hoist.holding):
            # Without the harness, a robot that loses power anywhere but at rest would hit the ground.
            at_rest = (self._is_biped and self.descent.is_low) or self.harness.is_at_rest(
                self.data.ctrl, self.torso_qvel
            )
            self.fell |= not at_rest
            if self.catches:
                self.harness.catch(self.torso_qpos, self.heading_rad)
        if targets is None:
            self._set_gains(0.0, self._safe_kd)
        else:
            self.data.ctrl[:] = targets[0]
            self._set_gains(targets[1], targets[2])

    def _set_gains(self, kp: NDArray[np.float64] | float, kd: NDArray[np.float64]) -> None:
        kp, kd = kp * self.motors.strength, kd * self.motors.strength
        self.model.actuator_gainprm[:, 0] = kp
        self.model.actuator_biasprm[:, 1] = -kp
        self.model.actuator_biasprm[:, 2] = -kd

    def _height_on_floor_m(self, pose_rad: NDArray[np.float64], quat_wxyz: Sequence[float] = (1, 0, 0, 0)) -> float:
        """The height of the torso when the robot, in this pose, just clears the floor."""
        model, data = self.model, self.data
        lifted_m = 10.0
        data.qpos[self.qpos_index] = pose_rad
        self.torso_qpos[:] = (0, 0, lifted_m, *quat_wxyz)
        mujoco.mj_kinematics(model, data)
        floor = np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE)[0]
        solid = (model.geom_contype | model.geom_conaffinity) != 0
        solid[np.concatenate([model.pair_geom1, model.pair_geom2])] = True
        geoms = np.flatnonzero(solid & (model.body_rootid[model.geom_bodyid] == self.torso_id))
        gaps_m = [mujoco.mj_geomDistance(model, data, floor, geom, 2 * lifted_m, None) for geom in geoms]
        return lifted_m - float(min(gaps_m, default=0.0) + data.geom_xpos[floor, 2]) + CLEARANCE_M
