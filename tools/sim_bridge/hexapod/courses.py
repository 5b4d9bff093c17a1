"""Many hexapods, each on its own course, stepped together on the daemon's kernels."""

import math
from collections.abc import Sequence
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from gaitd.kernels.control.state import Gait, Intent, JointCommand, RobotState
from gaitd.kernels.hexapod.adaptation import Adapter
from gaitd.kernels.schema.hexapod_body import AdaptationSettings
from gaitd.kernels.schema.range_sensor import SCAN, SCAN_CHANNEL
from gaitd.policies.hexapod.hexapod_policy import PERIOD_S, Reach, build_cpg
from gaitd.policies.policy import Ports
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.batch.ground import with_movable_ground
from gaitd.sim_bridge.batch.simulator import BatchSim, Rows
from gaitd.sim_bridge.chains import with_chain
from gaitd.sim_bridge.hexapod.rewards import SIGHTED_OBSTACLE_CM, change_cost, shaped_reward, sighted_cost, stall_cost
from gaitd.sim_bridge.hexapod.routes import Course, Routes, start_of
from gaitd.sim_bridge.hexapod.scoring import End, Floats, Score
from gaitd.sim_bridge.hexapod.sizing import scaled_settings, sensor_of, size_of
from gaitd.sim_bridge.hexapod.strikes import Strikes, add_leg_sensors, sensed_faces
from gaitd.sim_bridge.hexapod.surveys import Surveys
from gaitd.sim_bridge.world.scene import build_spec
from gaitd.sim_bridge.world.servo_errors import LOAD_SCALE_ERROR, ServoErrors
from gaitd.sim_bridge.world.terrain import MAX_BOXES, draw_boxes
from gaitd.sim_bridge.world.world import World


class Courses:
    """`begin` every row, then `step` with one action for each. A row that has ended waits for `begin`.

    `adaptation`, `obstacle_cm` and the score are at full size. Clear `sighted` to silence a robot's range sensor.
    A course keeps only its first `boxes`, and each that there is room for slows the physics by 1%.
    """

    def __init__(
        self,
        robot: Robot,
        adaptation: AdaptationSettings,
        count: int,
        model_path: Path | None = None,
        threads: int = 1,
        seed: int = 0,
        boxes: int = MAX_BOXES,
    ) -> None:
        robot = with_chain(robot, model_path)
        self.count, self.repeat, self.size = count, adaptation.action_repeat, size_of(robot)
        self.gait, self.adaptation = scaled_settings(adaptation, self.size, robot)
        self.state, self._intent = RobotState(len(robot.joints), count, {SCAN: SCAN_CHANNEL}), Intent(count)
        self._command = JointCommand(len(robot.joints), count)
        ports = Ports(self.state, self._intent, self._command)
        legs, self.cpg = build_cpg(robot.anatomy, self.gait, ports)
        spec = build_spec(robot, model_path)
        add_leg_sensors(spec, robot)
        if not any(joint.kd for joint in robot.joints.values()):  # it then gives the same motion, for a seventh less
            spec.option.integrator = mujoco.mjtIntegrator.mjINT_EULER
        spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND  # a robot alone is always one
        self.sim = BatchSim(robot, with_movable_ground(spec, boxes), ports, PERIOD_S, seed, threads)
        self._normals = self.sim.batch.bind("sensordata")
        self._surveys = None
        if adaptation.senses_range:
            self._surveys = Surveys(robot, sensor_of(robot, self.size), self.sim, self.state, seed)
        self._adapter = Adapter(self.cpg, self.adaptation, ground=self._surveys.ground if self._surveys else None)
        self._intent.gait = Gait.WALK
        self.observation = self._adapter.observation
        self.score, self.strikes, self._routes = Score(count, size=self.size), Strikes(count), Routes(count, self.size)
        self.score.end[:] = End.STOPPED  # until they begin
        self.courses, self.distance_m = [Course()] * count, self._routes.distance_m
        self.obstacle_cm, self.sighted, self._geared = np.zeros(count), np.zeros(count, bool), np.zeros(count, bool)
        self._servos, self._random = ServoErrors(robot, seed, count), np.random.default_rng([seed, 6])
        self._reach, self._upright = Reach(legs, self.cpg), math.cos(robot.safety.max_tilt_rad)
        self._standing = _settled(World(robot, model_path))
        self._rise_rad = [joint.rise_rad for joint in robot.joints.values()]
        self._ramp = np.multiply(robot.motion.acceleration, PERIOD_S)  # as the supervisor has it

    def begin(self, rows: Rows, courses: Sequence[Course]) -> None:
        """Stand these robots at the start of new courses, and fill in their first observations."""
        for part in (self.cpg, self._adapter, self.strikes):
            part.reset(rows)
        if self._surveys:
            self._surveys.reset(rows)
        for row, course in zip(rows, courses, strict=True):
            x_m, y_m, heading_rad, self.cpg.start_phase[row] = start_of(course)
            quat = (math.cos(heading_rad / 2), 0, 0, math.sin(heading_rad / 2))
            torso = np.array([x_m, y_m, self._standing.position_m[2], *quat])
            self.sim.ground.lay(row, draw_boxes(course.terrain, course.seed))
            self.sim.reset(np.array([row]), course.randomisation, torso, self._standing.joint_pos_rad)
            self.courses[row], self._geared[row] = course, course.servos
            self.sighted[row] = self._surveys is not None and course.sensor == "working"
            self._servos.draw(1 + LOAD_SCALE_ERROR * self._random.uniform(-1.15, 1.15) if course.servos else None, row)
            self.obstacle_cm[row] = course.obstacle_cm / (1 if course.terrain.startswith("ramps") else self.size)
            self.score.reset(row, course.length_m, course.speed_m_s)
            self._routes.begin(row, course, torso)
            velocity = self._routes.velocity[row]
            velocity *= self._reach.share(*velocity)
            self._intent.velocity_body[row] = velocity.clip(-self._ramp, self._ramp)
        self.sim.batch.bind("ctrl")[rows] = self._rise_rad  # or the first loads would be those of targets at zero
        self.sim.place(rows)
        self._sense()
        for row in rows:
            self._adapter.sense(row)

    def step(self, actions: ArrayLike) -> tuple[Floats, Floats]:
        """Hold each action for `repeat` ticks. Returns the paper's reward and the shaped one."""
        score, routes, velocity = self.score, self._routes, self._intent.velocity_body
        totals = score.best_m, score.height_cost, score.steps, self.strikes.total
        paper_reward, before = score.paper_reward, np.array(totals)
        was_low, shift_m = self.cpg.height_m < self.gait.step_height_m + 1e-6, self.cpg.shift_m.copy()
        self._adapter.values[:] = np.arange(9) == np.reshape(actions, (-1, 1))
        for _ in range(self.repeat):
            self._adapter.act()
            if self._geared.any():
                self._command.data[:] = self._servos.slackened(self._command, self.sim.joint_pos_rad).data
            self.sim.step(np.flatnonzero(score.end == 0))
            self._sense()
            if self._surveys:
                self._surveys.step(self.sighted)
            routes.advance(self.sim.torso_qpos, self.state.heading_world_rad)
            self.strikes.add(self.cpg, sensed_faces(self._normals))
            np.clip(routes.velocity, velocity - self._ramp, velocity + self._ramp, out=velocity)
            self._adapter.sense()
            score.add(self.distance_m, self.cpg.height_m, self.sim.uprightness < self._upright)
        progress_m, cost, steps, strikes = np.array(totals) - before
        stuck, pace_m_s = score.end == End.STUCK, routes.pace_m_s / self.size
        priced_cm = np.maximum(self.obstacle_cm, SIGHTED_OBSTACLE_CM * (self.sighted & (self.obstacle_cm > 0)))
        reward = shaped_reward(progress_m, cost, steps, stuck, priced_cm) - stall_cost(score, steps, pace_m_s)
        reward -= change_cost(self.obstacle_cm, was_low & (cost > 0), (self.cpg.shift_m - shift_m) / self.size)
        lean_m = (self.obstacle_cm == 0) * self.cpg.shift_m / self.size
        reward -= self.sighted * sighted_cost(progress_m, steps, stuck, strikes, pace_m_s, lean_m)
        return score.paper_reward - paper_reward, reward

    def _sense(self) -> None:
        self.sim.sense(tracked=True)
        if self._geared.any():
            self._servos.spoil(self.state)


def _settled(world: World) -> World:
    joints = world.robot.joints.values()
    command = JointCommand(len(joints))
    world.data.qpos[world.qpos_index] = command.pos_rad = [joint.rise_rad for joint in joints]
    world.torso_qpos[2] = world.standing_height_m
    command.kp, command.kd = np.transpose([joint.hold_gains for joint in joints])
    command.set_powered(True)
    world.apply(command)
    world.advance(1.0)
    return world
