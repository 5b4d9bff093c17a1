"""Odometry and range sensing for a batch, on the daemon's own estimator and height map."""

import numpy as np

from gaitd.kernels.control.rotation import in_body_frame
from gaitd.kernels.control.state import RobotState
from gaitd.kernels.estimation.estimator import Estimator
from gaitd.kernels.schema.range_sensor import SCAN, RangeSensor
from gaitd.kernels.terrain.height_map import HeightMap
from gaitd.runtime.control.lookout import soles_of
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.batch.ground import GROUP
from gaitd.sim_bridge.batch.simulator import BatchSim, Flags, Rows
from gaitd.sim_bridge.world.range_finder import SCAN_PERIOD_S, aimed, as_measured, rays_of
from gaitd.sim_bridge.world.world import NOISE_ACCEL_M_S2

GRAVITY_M_S2 = (0, 0, 9.81)
MAX_DRIFT_M_S = 0.002  # of odometry's height, either way. A real floor will not give as MuJoCo's does


class Surveys:
    """A silent sensor and a blinded one leave the same empty map."""

    def __init__(self, robot: Robot, sensor: RangeSensor, sim: BatchSim, state: RobotState, seed: int) -> None:
        self.ground = HeightMap(sensor, soles_of(robot), state)
        assert robot.chain
        self._estimator = Estimator(robot.chain, robot.joints, sim.period_s, state)
        self._sim, self._state, self._rays, self._ticks = sim, state, rays_of(sensor), 0
        self._random, self._velocity_m_s = np.random.default_rng([seed, 4]), np.zeros((sim.size, 3))
        self._drift_m, self._drift_m_s = np.zeros((2, sim.size))

    def reset(self, rows: Rows) -> None:
        self._estimator.reset(rows)
        self.ground.forget(rows)
        self._velocity_m_s[rows] = self._drift_m[rows] = 0
        self._drift_m_s[rows] = self._random.uniform(-1, 1, len(rows)) * MAX_DRIFT_M_S

    def step(self, working: Flags) -> None:
        """After the batch has sensed a new tick. `working` says whose sensor is."""
        sim, state, scan = self._sim, self._state, self._state.channels[SCAN]
        felt_m_s2 = (sim.torso_qvel[:, :3] - self._velocity_m_s) / sim.period_s + GRAVITY_M_S2
        felt_m_s2 += NOISE_ACCEL_M_S2 * self._random.standard_normal(felt_m_s2.shape)
        state.accel_body_m_s2 = in_body_frame(sim.torso_qpos[:, 3:], felt_m_s2)
        self._velocity_m_s[:] = sim.torso_qvel[:, :3]
        self._estimator.step()
        self._drift_m += self._drift_m_s * sim.period_s
        self._estimator.estimate.position_m[:, 2] += self._drift_m
        state.velocity_body_m_s, state.velocity_age_s = self._estimator.estimate.velocity_body_m_s, 0
        scan[:, -1] = np.inf
        self._ticks += 1
        if self._ticks % round(SCAN_PERIOD_S / sim.period_s) == 0 and len(rows := np.flatnonzero(working)):
            origin_m, beams = aimed(self._rays, sim.torso_qpos[rows])
            distance_m = sim.batch.ray(origin_m, beams, np.arange(6) == GROUP, ids=rows)[0]
            scan[rows, :-1], scan[rows, -1] = as_measured(distance_m, self._random), 0
        self.ground.step(self._estimator.estimate)
