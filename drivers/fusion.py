"""Orientation for an IMU that gives only a gyro and an accelerometer."""

import math
from collections.abc import Sequence

import imufusion
import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.imu_codec import STANDARD_GRAVITY_M_S2
from gaitd.kernels.wiring import quat_from_rpy

# The filter can ignore an accelerometer that disagrees with it, but a gyro's bias then runs free in a humanoid's walk.
GAIN = 0.3
MAX_GAP_S = 0.5  # after a longer silence the robot may lie any way
MAX_SAMPLES = 100  # in one call
TO_FILTER_UNITS = np.array([[180 / math.pi], [1 / STANDARD_GRAVITY_M_S2]])


class Fusion:
    def __init__(self, rate_hz: float) -> None:
        self._filter, self._bias = imufusion.Ahrs(), imufusion.Bias()
        self._filter.set_settings(imufusion.AhrsSettings(sample_rate=rate_hz, gain=GAIN, acceleration_rejection=0))
        self._bias.set_settings(imufusion.BiasSettings(sample_rate=rate_hz))
        self._updated_s = -math.inf

    def update(self, samples: Sequence[tuple[Sequence[float], Sequence[float]]], now_s: float) -> NDArray[np.float64]:
        """Takes (gyro in rad/s, accelerometer in m/s^2), oldest first, and gives the quaternion."""
        rows = np.array(samples[-MAX_SAMPLES:]) * TO_FILTER_UNITS
        rows = rows[np.isfinite(rows).all(axis=(1, 2))]  # one NaN would stay in the filter for good
        if len(rows) and now_s - self._updated_s > MAX_GAP_S:
            # Left to itself the filter takes three seconds to find the vertical.
            x, y, z = rows[-1, 1]
            self._filter.skip_startup()
            self._filter.set_quaternion(np.array(quat_from_rpy(math.atan2(y, z), math.atan2(-x, math.hypot(y, z)), 0)))
            rows = rows[-1:]
        for gyro_deg_s, accel_g in rows:
            self._filter.update_no_magnetometer(self._bias.update(gyro_deg_s), accel_g)
            self._updated_s = now_s
        quat_wxyz: NDArray[np.float64] = self._filter.get_quaternion()
        return quat_wxyz
