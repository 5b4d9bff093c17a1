"""Poses on the floor, and the speeds that lead to them. A point is a complex number: x + y * 1j."""

import cmath
import math
from collections.abc import Sequence
from typing import NamedTuple

from gaitd.policies.manifest import Range

BRAKING_SHARE = 0.7  # of the acceleration that the robot file allows


class Pose(NamedTuple):
    """In the frame of the streamed position, or of odometry."""

    x_m: float
    y_m: float
    yaw_rad: float

    @property
    def place_m(self) -> complex:
        return complex(self.x_m, self.y_m)

    def moved(self, by_m: complex, turn_rad: float) -> "Pose":
        """`by_m` is forward + left * 1j."""
        place_m = self.place_m + by_m * cmath.rect(1, self.yaw_rad)
        return Pose(place_m.real, place_m.imag, wrapped(self.yaw_rad + turn_rad))

    def way_to(self, other: "Pose") -> tuple[complex, float]:
        """What `moved` takes to get there."""
        return (other.place_m - self.place_m) * cmath.rect(1, -self.yaw_rad), wrapped(other.yaw_rad - self.yaw_rad)


def wrapped(angle_rad: float) -> float:
    return math.remainder(angle_rad, math.tau)


def braking_speed(distance: float, acceleration: float, response_s: float) -> float:
    """The speed from which the robot reacts and brakes within this distance, or angle."""
    braking = BRAKING_SHARE * acceleration
    lag = braking * response_s
    return math.copysign(math.sqrt(lag**2 + 2 * braking * abs(distance)) - lag, distance)


def within(velocity_m_s: complex, ranges: Sequence[Range]) -> complex:
    """In the same direction, and no faster than the forward and sideways ranges allow."""
    parts = zip((velocity_m_s.real, velocity_m_s.imag), ranges, strict=False)
    return velocity_m_s * min([1.0, *(limit / part for part, limits in parts for limit in limits if limit * part > 0)])
