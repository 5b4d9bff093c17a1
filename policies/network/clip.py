"""A recorded motion as a table, with a row for each tick, and the file that holds it."""

import io
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.schema.errors import InputError

Floats = NDArray[np.float32]
UPRIGHT_RAD = 0.5
LOW_SHARE = 0.8  # of the anchor's height in the first frame
OFF_FEET_RAD, OFF_FEET_SHARE = 1.3, 0.4
MAX_WAIT_S = 2.0  # for an upright frame, where the robot is on its feet


class Clip(NamedTuple):
    """Joints are in the manifest's order. The last two are of the anchor, in a world whose floor is at z = 0."""

    joint_pos_rad: Floats
    joint_vel_rad_s: Floats
    position_m: Floats
    quat_wxyz: Floats

    @property
    def table(self) -> Floats:
        return np.hstack(self, dtype=np.float32)

    @property
    def is_up(self) -> NDArray[np.bool_]:
        return self._within(UPRIGHT_RAD, LOW_SHARE)

    @property
    def is_on_feet(self) -> NDArray[np.bool_]:
        return self._within(OFF_FEET_RAD, OFF_FEET_SHARE)

    def _within(self, max_tilt_rad: float, least_share: float) -> NDArray[np.bool_]:
        tilt_rad, heights_m = 2 * np.arcsin(np.minimum(np.hypot(*self.quat_wxyz[:, 1:3].T), 1)), self.position_m[:, 2]
        fits: NDArray[np.bool_] = (tilt_rad < max_tilt_rad) & (heights_m >= least_share * heights_m[0])
        return fits

    def exits(self, period_s: float) -> NDArray[np.intp]:
        """For each frame, the first from then on at which the reference may start easing to a stand."""
        frames = np.arange(len(self.position_m))
        up, on_feet = (
            np.minimum.accumulate(np.where(fits, frames, frames[-1])[::-1])[::-1]
            for fits in (self.is_up, self.is_on_feet)
        )
        return np.where((up - on_feet) * period_s <= MAX_WAIT_S, up, on_feet)

    def to_bytes(self) -> bytes:
        np.save(file := io.BytesIO(), self.table, allow_pickle=False)
        return file.getvalue()


def parse_clip(data: bytes, n_joints: int, source: object) -> Clip:
    width = 2 * n_joints + 7
    try:
        table = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except Exception:  # a damaged header fails in many ways
        raise InputError(f"{source}: not a NumPy .npy file of numbers, or cut short. Import it again.") from None
    if table.dtype.kind != "f" or table.ndim != 2 or table.shape[1] != width or not len(table):
        raise InputError(
            f"{source}: it holds {table.dtype.name} in the shape {table.shape}. Give {width} floats for each frame: "
            f"{n_joints} positions, {n_joints} velocities, and the anchor's position and quaternion."
        )
    with np.errstate(over="ignore"):
        return checked(Clip(*np.split(table.astype(np.float32), [n_joints, width - 7, width - 4], axis=1)), source)


def checked(clip: Clip, source: object) -> Clip:
    is_sound = np.isfinite(clip.table).all(axis=1) & (np.abs(np.hypot.reduce(clip.quat_wxyz, axis=1) - 1) < 0.01)
    if not is_sound.all():
        raise InputError(
            f"{source}: frame {is_sound.argmin()} of the clip has NaN or infinity, or a quaternion whose length is "
            "not 1. Correct the motion."
        )
    return clip
