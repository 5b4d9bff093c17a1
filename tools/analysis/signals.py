"""The curves that the report and the viewer draw."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.control.state import roll_pitch_yaw
from gaitd.kernels.estimation.estimate import estimate_dtype
from gaitd.kernels.schema.channels import OF_BALL, POSITION, SIGHTING, TRUE_BALL, VELOCITY
from gaitd.runtime.protocol.messages import LEASE_S, Status, Tick, Vector
from gaitd.runtime.recording.blocks import Block

MAX_VALUE = 1e9  # anything larger is garbage from a sensor, and would flatten its chart
SILENT_S = 0.05  # a driver repeats the last sample of a silent sensor, and that is no measurement
Array = NDArray[np.float64]


def label_of(status: Status) -> str:
    if status.fault and status.mode == "PlayDead":
        return "fault"
    return "airborne" if status.airborne else status.transition or status.mode


@dataclass
class Signals:
    """One row a tick. NaN means no value: a sensor that does not report, or a target without power."""

    time_s: Array
    quat_wxyz: Array
    position_m: Array
    attitude_deg: Array  # roll, pitch, tilt
    gyro_rad_s: Array
    pos_rad: Array
    vel_rad_s: Array
    target_rad: Array
    torque_nm: Array
    temperature_c: Array
    voltage_v: Array
    age_ms: Array  # the IMU, the oldest joint
    requested: Array  # forward, left, yaw rate
    parameters: Array
    timing_us: Array  # compute, late, CPU
    contacts: Array  # 0 or 1 for each foot
    load: Array  # on all the feet, in the robot's weights
    lost: Array  # why the estimate is, or 0
    estimated: Array  # the velocity in the body's frame, then the position
    streamed: Array  # likewise
    ball_m: Array  # forward and left of the body, and above the floor: as simulated or streamed
    ball_seen_m: Array  # forward and left, as last sighted

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __add__(self, later: Self) -> Self:
        return type(self)(*(np.concatenate([getattr(self, f.name), getattr(later, f.name)]) for f in fields(self)))

    def between(self, start_s: float, end_s: float) -> Self:
        return self[self.time_s.searchsorted(start_s) : self.time_s.searchsorted(end_s, "right")]


def signals_of(block: Block) -> Signals:
    body, joints = block.state["body"], block.state["joints"]
    known = block.estimate is not None
    estimate = np.zeros(len(body), estimate_dtype(0)) if block.estimate is None else block.estimate
    found = estimate["body"]
    silent_s = max(SILENT_S, 2.5 * block.header.period_s)
    heard, imu_heard = joints["age_s"] < silent_s, body["imu_age_s"][:, None] < silent_s
    quat = _where(imu_heard, body["quat_wxyz"])
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        quat /= np.linalg.norm(quat, axis=1, keepdims=True)
        roll, pitch, _ = roll_pitch_yaw(quat).T
        tilt = np.arccos(np.cos(roll) * np.cos(pitch))
        age_ms = np.column_stack([body["imu_age_s"], joints["age_s"].max(axis=1)]) * 1e3
    return Signals(
        block.time_s,
        quat,
        _where(True, block.pose()[:, :3]),
        np.degrees(np.column_stack([roll, pitch, tilt])),
        _where(imu_heard, body["gyro_body_rad_s"]),
        _where(heard, joints["pos_rad"]),
        _where(heard, joints["vel_rad_s"]),
        _where(block.command["power"][:, None] != 0, block.command["joints"]["pos_rad"]),
        _where(heard, joints["torque_nm"]),
        _where(heard & (joints["temperature_c"] != 0), joints["temperature_c"]),
        _where(heard & (joints["voltage_v"] != 0), joints["voltage_v"]),
        _where(True, age_ms),
        _where(True, np.array([_asked_for(tick) for tick in block.ticks])),
        _where(True, block.array("parameters")),
        np.column_stack([block.integers(name) for name in ("compute_ns", "late_ns", "cpu_ns")]) / 1e3,
        _where(True, estimate["feet"]["contact"]),
        _where(known, found["load"][:, None]),
        _where(known, found["lost"]),
        _where(known & (found["lost"][:, None] == 0), np.hstack([found["velocity_body_m_s"], found["position_m"]])),
        np.hstack(
            [
                _where(VELOCITY.is_fresh(body["velocity_age_s"][:, None]), body["velocity_body_m_s"]),
                _where(POSITION.is_fresh(body["position_age_s"][:, None]), body["position_world_m"]),
            ]
        ),
        _true_ball(block),
        _ball_channel(block, SIGHTING)[:, :2],
    )


def _ball_channel(block: Block, name: str) -> Array:
    columns, channel = block.header.arrays["channels"].columns, OF_BALL[name]
    wanted = [f"{name}.{part}" for part in (*range(channel.width), "age_s")]
    if not set(wanted) <= set(columns):
        return np.full((len(block.ticks), channel.width), np.nan)
    values = block.array("channels")[:, list(map(columns.index, wanted))]
    return _where(channel.is_fresh(values[:, -1:]), values[:, :-1])


def _true_ball(block: Block) -> Array:
    (x_m, y_m, z_m), pose = _ball_channel(block, TRUE_BALL).T, _where(True, block.pose())
    x_m, y_m, cos, sin = x_m - pose[:, 0], y_m - pose[:, 1], np.cos(pose[:, 3]), np.sin(pose[:, 3])
    return np.column_stack([cos * x_m + sin * y_m, cos * y_m - sin * x_m, z_m])


def _asked_for(tick: Tick) -> Vector:
    if tick.status.step and tick.status.has_plan:
        return tick.status.step.velocity
    if (request := tick.request) is None or request.op in ("reset", "unpenalize"):
        return np.nan, np.nan, np.nan
    return request.velocity if request.op == "walk" else (0.0, 0.0, 0.0)


def held_requests(time_s: Array, requested: Array) -> Array:
    """Clients renew a walk less often than every tick. Carry each request on to the next, within its lease."""
    latest = np.maximum.accumulate(np.where(np.isnan(requested[:, 0]), 0, np.arange(len(time_s))))
    return np.where((time_s - time_s[latest] < LEASE_S)[:, None], np.nan_to_num(requested[latest]), 0.0)


def _where(valid: NDArray[np.bool_] | bool, values: NDArray[Any]) -> Array:
    return np.where(valid & (np.abs(values) < MAX_VALUE), values, np.nan).astype(np.float64, copy=False)
