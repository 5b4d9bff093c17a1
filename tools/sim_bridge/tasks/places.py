"""Where an episode takes place: on a level floor, on a slope, on stairs or debris, in the air, or on a pitch."""

import math
from enum import IntEnum

import numpy as np

from gaitd.kernels.bus.wiring import quat_from_rpy
from gaitd.sim_bridge.batch.ground import Ground
from gaitd.sim_bridge.world.terrain import KINDS

STEEPEST_RAD = math.radians(13)
HIGHEST_STEP = 0.17  # of the leg's length
ROPE_EYE = 0.45  # of the torso's height, above it
COURSE_START_M = (0.1, 0.45)  # just before the first obstacle


class Place(IntEnum):
    FLAT = 0
    SLOPE = 1
    COURSE = 2
    AIR = 3
    PITCH = 4  # a level floor with a ball


EPISODE_S = np.array([(10.0, 30.0), (8.0, 16.0), (6.0, 9.0), (2.0, 4.0), (10.0, 30.0)])
PUSH_SHARES = (1.0, 0.4, 0.25, 0.0, 0.1)  # of the hardest


def lay_out(
    ground: Ground, row: int, place: Place, level: float, leg_length_m: float, random: np.random.Generator
) -> tuple[float, ...]:
    """Make this row's ground, at up to `level` of the hardest. Returns the torso's place over it, less its height."""
    size, x_m, roll_rad, pitch_rad, yaw_rad = level * random.uniform() ** 0.5, 0.0, 0.0, 0.0, 0.0
    if place == Place.SLOPE:
        ground.lay(row, floor_quat_wxyz=quat_from_rpy(0.0, size * STEEPEST_RAD, random.uniform(0, math.tau)))
    elif place == Place.COURSE:
        build = KINDS[random.choice(["stairs", "debris"])].build
        ground.lay(row, build(100 * size * HIGHEST_STEP * leg_length_m, random))
        x_m = random.uniform(*COURSE_START_M)
        yaw_rad = random.normal(0, 0.15) if random.uniform() < 0.8 else random.uniform(-math.pi, math.pi)
    else:
        ground.lay(row)
        roll_rad, pitch_rad = random.normal(0, 0.08 * (place == Place.AIR), 2)
    return x_m, 0.0, 0.0, *quat_from_rpy(roll_rad, pitch_rad, yaw_rad)
