"""The ticks that say something about a robot's mechanics, cut down to what its own sensors and commands hold."""

import collections
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.control.rotation import in_body_frame
from gaitd.kernels.control.state import command_dtype, state_dtype
from gaitd.runtime.protocol.messages import Tick
from gaitd.sim_bridge.world.readout import Floats

Flags = NDArray[np.bool_]
MAX_TICKS = 30_000  # the latest are kept
LATE = 0.25  # of a period: a tick that is further out of step breaks the run
MAX_VALUE = 1e4  # anything larger is garbage
GRAVITY_M_S2 = 9.81


@dataclass(frozen=True)
class Trace:
    """One row a tick. The command of a row was sent just after its sample."""

    period_s: float
    time_s: Floats
    run: NDArray[np.intp]  # rows with the same number followed each other evenly, and are alike in `hanging`
    hanging: Flags  # otherwise it walks
    pos_rad: Floats
    vel_rad_s: Floats
    up: Floats  # these three are in the IMU's frame
    gyro_rad_s: Floats
    felt_m_s2: Floats
    target_rad: Floats
    kp: Floats
    kd: Floats

    def __len__(self) -> int:
        return len(self.run)

    def unbroken(self, rows: NDArray[np.intp], before: int, after: int) -> NDArray[np.intp]:
        """Those of `rows` whose run reaches this far both ways."""
        rows = rows[(rows >= before) & (rows < len(self) - after)]
        return np.compress(self.run[rows - before] == self.run[rows + after], rows)


class Gatherer:
    """Keeps walks and sweeps. In any other mode the joints are still, or something unknown may hold the robot."""

    def __init__(self, n_joints: int, period_s: float) -> None:
        self._n_joints, self._period_s = n_joints, period_s
        self._kept: collections.deque[tuple[int, bool, bytes, bytes]] = collections.deque(maxlen=MAX_TICKS)

    def __len__(self) -> int:
        return len(self._kept)

    def add(self, tick: Tick) -> None:
        status = tick.status
        hanging = status.airborne and status.transition == "skill"
        if (hanging or status.mode == "Walking") and not status.fault:
            self._kept.append((tick.index, hanging, tick.state, tick.command))

    def trace(self) -> Trace:
        index, hanging = (np.array([each[column] for each in self._kept], np.int64) for column in (0, 1))
        state = np.frombuffer(b"".join(each[2] for each in self._kept), state_dtype(self._n_joints))
        sent = np.frombuffer(b"".join(each[3] for each in self._kept), command_dtype(self._n_joints))["joints"]
        body, joints = state["body"], state["joints"]
        parts = [joints["pos_rad"], joints["vel_rad_s"], body["quat_wxyz"], body["gyro_body_rad_s"]]
        parts += [body["accel_body_m_s2"], sent["pos_rad"], sent["kp"], sent["kd"]]
        with np.errstate(invalid="ignore", over="ignore"):
            sound = (np.abs(np.hstack(parts)) < MAX_VALUE).all(axis=1) & (np.abs(parts[2]).max(axis=1, initial=0) > 0.4)
            sound &= (joints["age_s"] < self._period_s).all(axis=1) & (body["imu_age_s"] < 2 * self._period_s)
            index, hanging, time_s = index[sound], hanging[sound], body["time_s"][sound]
            follows = np.abs(np.diff(time_s) / self._period_s - 1) < LATE
        follows &= (np.diff(index) == 1) & (np.diff(hanging) == 0)
        pos_rad, vel_rad_s, quat_wxyz, gyro_rad_s, felt_m_s2, target_rad, kp, kd = (part[sound] for part in parts)
        up = in_body_frame(quat_wxyz / np.linalg.norm(quat_wxyz, axis=1, keepdims=True), np.eye(3)[[2] * len(kp)])
        felt_m_s2 = felt_m_s2 if felt_m_s2.any() else GRAVITY_M_S2 * up  # it has no accelerometer
        run = np.cumsum([0, *~follows])[: len(index)]
        return Trace(
            self._period_s, time_s, run, hanging == 1, pos_rad, vel_rad_s, up, gyro_rad_s, felt_m_s2, target_rad, kp, kd
        )
