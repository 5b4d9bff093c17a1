"""What each robot is asked to walk, and how far along it has got. Training and evaluation both steer with this."""

import math
from typing import Literal, NamedTuple

import numpy as np

from gaitd.sim_bridge.batch.randomisation import Randomisation
from gaitd.sim_bridge.hexapod.scoring import COURSE_M, SPEED_M_S, Floats
from gaitd.sim_bridge.world.terrain import draw_start, parse_terrain

MAX_HEADING_RAD = math.radians(30)  # off square to the obstacles
# A servo's motion profile is among the delays: the drivers open it up until only a lag of a few milliseconds is left.
VARIED = Randomisation(delay_s=(0, 0.02), friction=(0.5, 1.3), kp=(0.75, 1.4), noise=(0, 1.5))

SensorState = Literal["working", "silent", "blinded"]


class Course(NamedTuple):
    terrain: str = "flat"
    seed: int = 0  # of the layout and the start
    friction: float | None = None  # None keeps the model's
    noise: float = 0.0  # 1 is typical of real sensors
    varied: bool = False  # in place of those two, the robot is drawn from VARIED
    speed_m_s: float = SPEED_M_S  # at full size, like the next
    left_m_s: float = 0.0
    turn_rad_s: float = 0.0  # among obstacles it weaves, changing sides at MAX_HEADING_RAD
    approach_rad: float = 0.0  # the heading at the start. The seed picks the side of this and of the turn
    length_m: float = COURSE_M
    lead_m: float = 0.0  # of that, which is walked before the usual start
    servos: bool = False  # with the errors of geared ones
    sensor: SensorState = "working"  # the range sensor, if the robot has one

    @property
    def randomisation(self) -> Randomisation:
        friction = None if self.friction is None else (self.friction, self.friction)
        return VARIED if self.varied else Randomisation(friction=friction, noise=(self.noise, self.noise))

    @property
    def obstacle_cm(self) -> float:
        kind, size = parse_terrain(self.terrain)
        return 6.0 if kind == "ramps" else size

    @property
    def is_plain(self) -> bool:
        """Straight and square, at the usual speed."""
        return (self.speed_m_s, self.left_m_s, self.turn_rad_s, self.approach_rad) == (SPEED_M_S, 0, 0, 0)


class Start(NamedTuple):
    x_m: float
    y_m: float
    heading_rad: float
    phase: float


def start_of(course: Course) -> Start:
    """A slanting walk begins to one side, so that it never goes round the obstacles' ends."""
    x_m, heading_rad, phase = draw_start(course.seed)
    approach_rad = _side(course) * course.approach_rad
    y_m = 0.0 if course.turn_rad_s else -COURSE_M / 2 * math.tan(approach_rad) + 0.0
    return Start(x_m - course.lead_m, y_m, heading_rad + approach_rad, phase)


def _side(course: Course) -> int:
    return 1 - 2 * (course.seed % 2)


class Routes:
    """Progress is along x, across the obstacles. In a circle or a slant on flat ground it is along the request."""

    def __init__(self, count: int, size: float) -> None:
        self.velocity = np.zeros((count, 3))  # to ask for
        self.distance_m = np.zeros(count)
        self.pace_m_s = np.zeros(count)  # at which that should grow
        self._size, self._place_m, self._free = size, np.zeros((count, 2)), np.zeros(count, bool)

    def begin(self, row: int, course: Course, place_m: Floats) -> None:
        self.velocity[row] = course.speed_m_s, course.left_m_s, _side(course) * course.turn_rad_s + 0.0
        self.velocity[row, :2] *= self._size
        self._free[row] = not (course.obstacle_cm or course.is_plain)
        self.distance_m[row], self._place_m[row] = 0, place_m[:2]

    def advance(self, place_m: Floats, heading_rad: Floats) -> None:
        forward_m_s, left_m_s, turn_rad_s = self.velocity.T
        way_rad, speed_m_s = heading_rad + np.arctan2(left_m_s, forward_m_s), np.hypot(forward_m_s, left_m_s)
        (x_m, y_m), along = (place_m[:, :2] - self._place_m).T, np.cos(way_rad)
        self.distance_m += np.where(self._free, x_m * along + y_m * np.sin(way_rad), x_m)
        self.pace_m_s[:], self._place_m[:] = np.where(self._free, speed_m_s, speed_m_s * along), place_m[:, :2]
        turn_rad_s[~self._free & (heading_rad * np.sign(turn_rad_s) > MAX_HEADING_RAD)] *= -1
