"""Where the ball is now, from sightings that are noisy, late and sometimes missing.

A Kalman filter holds the ball in the odometry frame, so the robot's own motion carries it between sightings.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.schema.football import SLOWING_M_S2
from gaitd.runtime.control.floor_geometry import Pose, wrapped

LOST_AFTER_S = 1.0
MAX_LATE_S = 0.5  # an older sighting is passed over
NOISE_SHARE, LEAST_NOISE_M = 0.03, 0.012  # of the distance, on each axis; and what odometry adds to any sighting
WANDER_M2_S3 = 0.01  # of the ball's acceleration, as white noise
SURPRISE = 4.0  # standard deviations. One such sighting is taken for a mistake, and two in a row for a kick
FIRST_M_S, KICKED_M_S, FASTEST_M_S = 0.5, 3.0, 10.0  # how fast it may be: when first seen, after a surprise, and ever


class Belief(NamedTuple):
    """At the moment of a sighting. Both axes have the same variances."""

    place_m: complex
    velocity_m_s: complex
    place_m2: float
    cross_m2_s: float
    velocity_m2_s2: float
    age_s: float

    def rolled(self, seconds: float) -> tuple[complex, complex]:
        speed_m_s, bearing_rad = cmath.polar(self.velocity_m_s)
        seconds = min(seconds, speed_m_s / SLOWING_M_S2)
        velocity_m_s = cmath.rect(speed_m_s - SLOWING_M_S2 * seconds, bearing_rad)
        return self.place_m + (self.velocity_m_s + velocity_m_s) * seconds / 2, velocity_m_s

    def given(self, seen: "Belief") -> tuple["Belief", float]:
        """The belief after a later sighting, and by how many standard deviations that was off."""
        dt = self.age_s - seen.age_s
        place_m, velocity_m_s = self.rolled(dt)
        pp = self.place_m2 + 2 * dt * self.cross_m2_s + dt**2 * self.velocity_m2_s2 + WANDER_M2_S3 * dt**3 / 3
        pv = self.cross_m2_s + dt * self.velocity_m2_s2 + WANDER_M2_S3 * dt**2 / 2
        vv, total = self.velocity_m2_s2 + WANDER_M2_S3 * dt, pp + seen.place_m2
        off_m, kept = seen.place_m - place_m, seen.place_m2 / total
        moved = place_m + pp / total * off_m, velocity_m_s + pv / total * off_m
        return Belief(*moved, kept * pp, kept * pv, vv - pv**2 / total, seen.age_s), abs(off_m) / math.sqrt(total)


NOTHING = Belief(0j, 0j, 0.0, 0.0, 0.0, math.inf)


class BallTracker:
    def __init__(self, sighting: NDArray[np.float64], period_s: float) -> None:
        """`sighting` is the channel `ball_seen`, with its age."""
        self._sighting, self._last = sighting, np.full(len(sighting), math.inf)
        # The belief, and then the last sighting if that did not fit it.
        self._beliefs = np.array([NOTHING] * 2, list(Belief.__annotations__.items()))
        self._ages_s = self._beliefs["age_s"]
        self._path = np.zeros((math.ceil(MAX_LATE_S / period_s) + 1, 4))  # age, x, y and heading, from the newest
        self.memory = {"ball.beliefs": self._beliefs, "ball.path": self._path, "ball.sighting": self._last}

    @property
    def is_lost(self) -> bool:
        return bool(self._ages_s[0] > LOST_AFTER_S)

    def ball(self, pose: Pose) -> tuple[complex, complex, float]:
        """Its place and velocity as the robot now faces, and that velocity's standard deviation."""
        belief, to_body = Belief(*self._beliefs.item(0)), cmath.rect(1, -pose.yaw_rad)
        place_m, velocity_m_s = belief.rolled(belief.age_s)
        return (place_m - pose.place_m) * to_body, velocity_m_s * to_body, math.sqrt(max(belief.velocity_m2_s2, 0))

    def update(self, pose: Pose, elapsed_s: float) -> None:
        path = self._path
        path[1:] = path[:-1]
        path[:, 0] += elapsed_s
        path[0] = 0, pose.x_m, pose.y_m, path[1, 3] + wrapped(pose.yaw_rad - path[1, 3])
        self._ages_s += elapsed_s
        (*values, age_s), (*before, age_before_s) = self._sighting.tolist(), self._last.tolist()
        self._last[:] = self._sighting
        forward_m, left_m, late_s = values
        is_new = values != before or age_s < age_before_s + elapsed_s / 2
        if is_new and (age_s := age_s + max(late_s, 0)) <= MAX_LATE_S and age_s < self._ages_s.min():
            then = Pose(*(float(np.interp(age_s, path[:, 0], path[:, axis])) for axis in (1, 2, 3)))
            seen_m = complex(forward_m, left_m)
            noise_m2 = (NOISE_SHARE * abs(seen_m)) ** 2 + LEAST_NOISE_M**2
            self._take(Belief(then.moved(seen_m, 0).place_m, 0j, noise_m2, 0.0, FIRST_M_S**2, age_s))

    def _take(self, seen: Belief) -> None:
        belief, doubted = (Belief(*row) for row in self._beliefs.tolist())
        belief, surprise = (seen, 0.0) if self.is_lost else belief.given(seen)
        could_roll_m = FASTEST_M_S * (doubted.age_s - seen.age_s)
        if surprise > SURPRISE and doubted.age_s < MAX_LATE_S and abs(seen.place_m - doubted.place_m) < could_roll_m:
            belief, surprise = doubted._replace(velocity_m2_s2=KICKED_M_S**2).given(seen)[0], 0.0
        if surprise > SURPRISE:
            self._beliefs[1] = seen
        else:
            self._beliefs[:] = [belief, NOTHING]
