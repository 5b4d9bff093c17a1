"""The messages between the gateway and its clients. docs/protocol.md describes them for other programs."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from gaitd.kernels.schema.channels import Channel
from gaitd.runtime.protocol.messages import Ball, Mode, Op, Step, Stepping, Transition, Vector

VERSION = 1
MAX_REQUEST_BYTES = 4096
TICKET_LIFE_S = 0.5
OLD_TICKET = f"old request: its ticket must come from a state or reply of the last {TICKET_LIFE_S:g} s"

GatewayOp = Literal["status", "setup", "pose", "set", "swap"]


class Call(Struct, omit_defaults=True, forbid_unknown_fields=True):
    version: int
    op: Op | GatewayOp
    # These three are needed for every op but `status`, `setup` and `estop`.
    client: Annotated[str, Meta(max_length=64)] | None = None
    seq: int | None = None
    ticket: int | None = None
    velocity: Vector | None = None  # walk
    ball: Ball | None = None  # walk
    position_world_m: Vector | None = None  # pose
    heading_world_rad: float | None = None  # pose
    velocity_body_m_s: Vector | None = None  # pose
    policy: str | None = None  # swap
    name: str | None = None  # do, swap
    channels: dict[str, tuple[float, ...]] | None = None  # set
    steps: tuple[Step, ...] | None = None  # steps
    append: bool = False  # steps

    @property
    def values(self) -> dict[str, tuple[float, ...]]:
        """What a `set` or a `pose` writes, by channel."""
        if self.op == "set":
            return self.channels or {}
        position = self.position_world_m and (*self.position_world_m, self.heading_world_rad or 0.0)
        return {name: given for name, given in (("position", position), ("velocity", self.velocity_body_m_s)) if given}


class Percentiles(Struct):
    p50: float
    p99: float
    max: float


class Estimated(Struct):
    """What the robot works out for itself, whether or not anything is streamed."""

    position_m: list[float]  # in the odometry frame: the daemon started at its origin, facing along x
    heading_rad: float
    velocity_body_m_s: list[float]
    quat_wxyz: list[float]  # of the body, wherever the IMU is. Its yaw is the IMU's
    loads: list[float]  # on each foot, in the robot's weights
    lost: str | None  # why none of this can be trusted now


class DaemonStatus(Struct):
    mode: Mode
    transition: Transition | None
    fault: str | None
    estop: bool
    penalized: bool
    reason: str
    ticks: int
    missed_ticks: int
    realtime: bool
    compute_us: Percentiles
    late_us: Percentiles
    cpu_us: Percentiles
    control_pid: int
    gateway_pid: int
    robot: str
    policy: str
    joints: list[str]
    period_s: float
    velocity_ranges: list[tuple[float, float]]
    safe_state: str
    recording: str | None
    recording_problem: str | None
    skill: str | None = None
    policies: dict[str, str] = {}  # the whole set: each name that `do` takes, and its policy
    channels: dict[str, Channel] = {}
    min_voltage_v: float | None = None  # in force, once a motor reports its voltage; the highest, with several supplies
    recovering: bool = False
    airborne: bool = False
    contacts: list[bool] = []  # for each foot. Without a chain there are none, and no estimate
    estimate: Estimated | None = None
    feet: list[str] = []
    usual_ranges: list[tuple[float, float]] = []
    unfinished: str | None = None  # the last skill, while it runs and if it was cut short
    step: Stepping | None = None

    speed_share: float = 1.0  # of the last walk request, that the gait can walk


class Reply(Struct):
    version: int
    ok: bool
    reason: str | None  # why it was refused
    seq: int | None  # of the call
    ticket: int
    status: DaemonStatus | None = None  # for `status`
    setup: bytes | None = None  # for `setup`


class State(Struct):
    """Published once a tick. Sensor values are as the driver gave them."""

    version: int
    seq: int  # the tick's number: a jump means that this subscriber missed some
    ticket: int
    control_pid: int
    policy: str
    time_s: float
    mode: Mode
    transition: Transition | None
    fault: str | None
    estop: bool
    penalized: bool
    quat_wxyz: list[float]
    gyro_body_rad_s: list[float]
    accel_body_m_s2: list[float]
    position_world_m: list[float] | None  # None unless it is fresh, like the next two
    heading_world_rad: float | None
    velocity_body_m_s: list[float] | None
    joint_pos_rad: list[float]
    joint_vel_rad_s: list[float]
    joint_torque_nm: list[float]
    joint_temperature_c: list[float]
    powered: bool
    target_rad: list[float]
    observation: list[float]
    output: list[float]
    parameters: dict[str, float]
    compute_us: float
    late_us: float
    missed_ticks: int  # since the start
    record: bytes  # the whole tick, encoded as in a recording
    skill: str | None = None
    channels: dict[str, list[float]] = {}  # those that are fresh, apart from the body's
    recovering: bool = False
    airborne: bool = False
    contacts: list[bool] = []  # for each foot. Without a chain there are none, and no estimate
    estimate: Estimated | None = None
    step: Stepping | None = None
