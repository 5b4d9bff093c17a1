"""Joint targets from keyframes, for one robot or for a search's batch."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gaitd.policies.moves import Keyframe
from gaitd.policies.policy import Anatomy
from gaitd.policies.skills.pitching import Pitching

Floats = NDArray[np.float64]
LOOK_AHEAD_S = 0.05
MAX_ERROR_RAD = 0.3
MAX_SLOPE_RAD = 0.15


def attitude_rad(quat_wxyz: Floats) -> tuple[Floats, Floats]:
    """Pitch and roll, from where gravity points. Pitch goes right round, since getting up passes 90 degrees."""
    w, x, y, z = quat_wxyz.T
    return np.arctan2(2 * (w * y - x * z), 1 - 2 * (x * x + y * y)), np.arcsin(np.clip(2 * (y * z + w * x), -1, 1))


class Floor:
    """The slope under a standing biped's soles, which are level in the rise pose, and how its ankles take it up."""

    def __init__(self, anatomy: Anatomy) -> None:
        legs = Pitching(anatomy.chain, anatomy.joints)
        self._soles, self._ankles = legs.soles.sum(axis=0) / 2, np.sign(legs.ankles.sum(axis=0))
        self._rise_rad = np.array([joint.rise_rad for joint in anatomy.joints.values()])

    def offsets_rad(self, pose_rad: Floats, quat_wxyz: Floats) -> Floats:
        """For each joint."""
        slope_rad = attitude_rad(quat_wxyz)[0] + (pose_rad - self._rise_rad) @ self._soles
        offsets_rad: Floats = np.multiply.outer(np.clip(slope_rad, -MAX_SLOPE_RAD, MAX_SLOPE_RAD), self._ankles)
        return offsets_rad


class Keyframes:
    """A row of `table` is a pose, its pitch, and 1 if that is kept. The first row is where the robot was."""

    def __init__(self, motions: Sequence[Sequence[Keyframe]], balance: Floats) -> None:
        """One motion for each robot, all with as many keyframes. `balance` is each joint's answer to a pitch error."""
        rows = [[(*key.pose_rad, key.pitch_rad or 0.0, key.pitch_rad is not None) for key in each] for each in motions]
        self.table = np.array([[each[0], *each] for each in rows])
        self._times_s = np.cumsum([[0, *(key.seconds for key in each)] for each in motions], axis=1)
        self._balance, self._robots = balance, np.arange(len(motions))
        self.offsets_rad = np.zeros_like(self.table[:, 0, :-2])

    def start_from(self, pose_rad: Floats, quat_wxyz: Floats, offsets_rad: Floats | float = 0.0) -> None:
        """`offsets_rad` are the floor's, and are added to each keyframe that keeps a pitch."""
        first, self.offsets_rad[:] = self.table[:, 0], offsets_rad
        first[:, :-2] = pose_rad - first[:, -1:] * self.offsets_rad
        first[:, -2] = attitude_rad(quat_wxyz)[0] * first[:, -1]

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
        targets_rad: Floats = now[:, :-2] + now[:, -1:] * self.offsets_rad + correction_rad[:, None] * self._balance
        return targets_rad
