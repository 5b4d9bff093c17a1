"""The simulated range sensor: ten scans a second, with the errors of a cheap lidar."""

import math
from typing import TYPE_CHECKING

import mujoco
import numpy as np

from gaitd.kernels.control.state import RobotState
from gaitd.kernels.schema.range_sensor import SCAN, RangeSensor
from gaitd.kernels.terrain.height_map import beams_in_body
from gaitd.sim_bridge.world.readout import Floats

if TYPE_CHECKING:
    from gaitd.sim_bridge.world.world import World

SCAN_PERIOD_S = 0.1
NOISE_M = 0.02
LOST_SHARE = 0.05
MAX_RANGE_M = 12.0


def rays_of(sensor: RangeSensor) -> Floats:
    """The sensor's place, and then its beams, in the body's frame."""
    return np.vstack([sensor.position_m, beams_in_body(sensor)])


def aimed(rays: Floats, torso_qpos: Floats) -> tuple[Floats, Floats]:
    """The origin and the directions in the world, for torsos shaped (..., 7)."""
    w, axis = torso_qpos[..., None, 3:4], torso_qpos[..., None, 4:]
    twice = 2 * np.cross(axis, rays)
    turned = rays + w * twice + np.cross(axis, twice)
    return torso_qpos[..., None, :3] + turned[..., :1, :], turned[..., 1:, :]


def as_measured(distance_m: Floats, random: np.random.Generator) -> Floats:
    """A ray that meets nothing has a negative distance."""
    heard = (distance_m > 0) & (distance_m < MAX_RANGE_M) & (random.random(distance_m.shape) >= LOST_SHARE)
    return np.where(heard, np.maximum(distance_m + NOISE_M * random.standard_normal(distance_m.shape), 0), 0.0)


class RangeFinder:
    """It also sees the robot's own legs."""

    def __init__(self, world: "World", sensor: RangeSensor) -> None:
        self._world, self._rays, self._random = world, rays_of(sensor), np.random.default_rng(0)
        self._ranges_m, self._scanned_s = np.zeros(len(self._rays) - 1), -math.inf

    def sense(self, state: RobotState) -> None:
        world = self._world
        if not 0 <= world.time_s - self._scanned_s < SCAN_PERIOD_S - 1e-6:
            origin_m, beams = aimed(self._rays, world.torso_qpos)
            model, data, torso = world.model, world.data, world.torso_id
            distance_m = [mujoco.mj_ray(model, data, origin_m[0], beam, None, True, torso, None) for beam in beams]
            self._ranges_m, self._scanned_s = as_measured(np.array(distance_m), self._random), world.time_s
        channel = state.channels[SCAN]
        channel[:-1], channel[-1] = self._ranges_m, world.time_s - self._scanned_s
