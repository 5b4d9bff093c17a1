"""Joint targets from keyframes, for one robot or for a search's batch."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gaitd.policies.moves import Keyframe

Floats = NDArray[np.float64]
LOOK_AHEAD_S = 0.05
MAX_ERROR_RAD = 0.3


def attitude_rad(quat_wxyz: Floats) -> tuple[Floats, Floats]:
    """Pitch and roll, from where gravity points. Pitch goes right round, since getting up passes 90 degrees."""
    w, x, y, z = quat_wxyz.T
    return np.arctan2(2 * (w * y - x * z), 1 - 2 * (x * x + y * y)), np.arcsin(np.clip(2 * (y * z + w * x), -1, 1))


class Keyframes:
    """A row of `table` is a pose, its pitch, and 1 if that is kept. The first row is where the robot was."""

    def __init__(self, motions: Sequence[Sequence[Keyframe]], balance: Floats) -> None:
        """One motion for each robot, all with as many keyframes. `balance` is each joint's answer to a pitch error."""
        rows = [[(*key.pose_rad, key.pitch_rad or 0.0, key.pitch_rad is not None) for key in each] for each in motions]
        self.table = np.array([[each[0], *each] for each in rows])
        self._times_s = np.cumsum([[0, *(key.seconds for key in each)] for each in motions], axis=1)
        self._balance, self._robots = balance, np.arange(len(motions))

    def start_from(self, pose_rad: Floats, quat_wxyz: Floats) -> None:
        self.table[:, 0, :-2], self.table[:, 0, -2] = pose_rad, attitude_rad(quat_wxyz)[0] * self.table[:, 0, -1]

    def targets_rad(self, time_s: float, quat_wxyz: Floats, gyro_body_rad_s: Floats) -> Floats:
        """Each robot stays in its last pose once its time is up."""
        robots, times_s = self._robots, self._times_s
        last = (times_s[:, 1:-1] <= time_s).sum(axis=1)
        progress = np.minimum((time_s - times_s[robots, last]) / (times_s[robots, last + 1] - times_s[robots, last]), 1)
        before, after = self.table[robots, last], self.table[robots, last + 1]
        now = before + (progress * progress * (3 - 2 * progress))[:, None] * (after - before)
        pitch_rad = now[:, -2] / np.maximum(now[:, -1], 1e-9)  # next to a keyframe with none, the other's holds
        error_rad = attitude_rad(quat_wxyz)[0] + LOOK_AHEAD_S * gyro_body_rad_s[..., 1] - pitch_rad
        correction_rad = now[:, -1] * np.clip(error_rad, -MAX_ERROR_RAD, MAX_ERROR_RAD)
        targets_rad: Floats = now[:, :-2] + correction_rad[:, None] * self._balance
        return targets_rad
