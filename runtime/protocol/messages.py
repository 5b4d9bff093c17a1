"""What goes into the controller and what comes out. Clients import this, so it stays free of NumPy."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

LEASE_S = 0.5
DEFAULT = "default"  # among the set of policies, the name of the one that the daemon starts with
GET_UP, LIE_DOWN = "get_up", "lie_down"  # the skills that `stand` and `playdead` use
KICK = "kick"  # the gait that a kick is handed to, unless the active one has the ball inputs
MAX_STEPS = 100  # waiting at once. That many fit in one request
IS_ACTIVE = "the active policy can only be swapped in PlayDead. Send playdead first, or `do` another"

Vector = tuple[float, float, float]
NO_MOTION: Vector = (0.0, 0.0, 0.0)
Mode = Literal["PlayDead", "Standing", "Walking"]
Transition = Literal["rising", "walking in place", "frozen", "lowering", "skill"]
Op = Literal["stand", "walk", "stop", "playdead", "estop", "reset", "penalize", "unpenalize", "do", "steps"]


def mode_label(mode: Mode, transition: Transition | None, airborne: bool = False) -> str:
    detail = "airborne" if airborne else transition
    return f"{mode} ({detail})" if detail else mode


class Ball(Struct, frozen=True, forbid_unknown_fields=True):
    """The ball and kick inputs of a walking network that has them."""

    position_body_m: Vector = (0.0, 0.0, 0.0)
    velocity_body_m_s: Vector = (0.0, 0.0, 0.0)
    kick_direction_rad: float = 0.0
    kick_range_m: float = 0.0
    playing: bool = False
    walking: bool = True

    @property
    def values(self) -> tuple[float, ...]:
        """As the channel `ball` holds them."""
        kick = self.kick_direction_rad, self.kick_range_m
        return *self.position_body_m, *self.velocity_body_m_s, *kick, float(self.playing), float(self.walking)

    @classmethod
    def of(cls, values: Sequence[float]) -> "Ball":
        x, y, z, vx, vy, vz, direction_rad, range_m, playing, walking = values
        return cls((x, y, z), (vx, vy, vz), direction_rad, range_m, bool(playing), bool(walking))


class Kick(Struct, frozen=True, forbid_unknown_fields=True):
    """A step that walks to the ball, however far that is, and kicks it."""

    direction_rad: float  # to the left of the heading with which the step begins
    range_m: float


Step = Vector | Kick  # a footstep is m forward, m left and rad, from where the one before it ended


class Request(Struct, frozen=True, omit_defaults=True):
    op: Op
    velocity: Vector = (0.0, 0.0, 0.0)  # for `walk`: m/s forward, m/s left, rad/s about z
    ball: Ball | None = None
    name: str | None = None  # for `do`
    steps: tuple[Step, ...] = ()
    append: bool = False  # the steps to those that wait, or else replace those

    @property
    def channels(self) -> dict[str, tuple[float, ...]]:
        """What a walk carries. It holds until the next walk, or the end of this one."""
        return {} if self.ball is None else {"ball": self.ball.values}


class PolicyInfo(Struct, frozen=True):
    """What is known of a policy only once it is built."""

    period_s: float
    n_inputs: int
    n_outputs: int
    parameter_names: tuple[str, ...]
    velocity_ranges: tuple[tuple[float, float], ...] = ()
    joints: tuple[str, ...] = ()  # those it drives
    usual_ranges: tuple[tuple[float, float], ...] = ()


class Stepping(Struct, frozen=True):
    count: int = 0  # of touchdowns, since the start
    support: str | None = None  # the foot that came down last
    plan: Literal["running", "done", "cut short"] | None = None  # of the last `steps`
    left: int = 0  # of its steps, with the one under way
    velocity: Vector = NO_MOTION  # that they are being turned into


class Status(Struct, frozen=True):
    mode: Mode = "PlayDead"
    transition: Transition | None = None
    fault: str | None = None  # the first cause, until `reset`
    estop: bool = False
    penalized: bool = False
    reason: str = "started"  # why the mode or transition last changed
    skill: str | None = None  # the active policy's name in the set, unless it is the default
    recovering: bool = False  # it walks in place because something disturbed it
    airborne: bool = False  # it holds still because its feet carry no load
    resumes: str | None = None  # while a skill runs: the gait that it took over from
    unfinished: str | None = None  # the last skill, while it runs and if it was cut short
    step: Stepping | None = None  # if the robot has a chain
    speed_share: float = 1.0  # below 1, the last walk asked for more than the gait can do, and was scaled as a whole

    @property
    def label(self) -> str:
        return mode_label(self.mode, self.transition, self.airborne)

    @property
    def active(self) -> str:
        return self.skill or DEFAULT

    @property
    def gait(self) -> str:
        return self.resumes or self.active

    @property
    def has_plan(self) -> bool:
        return self.step is not None and self.step.plan == "running"

    def runs(self, policy: str) -> bool:
        """Whether the robot depends on this policy of the set."""
        return policy in (self.active, self.gait) and self.mode != "PlayDead"


class Tick(Struct, array_like=True):
    """Everything about one tick. The byte fields hold arrays as they lie in memory, little-endian."""

    index: int  # of completed ticks; a jump means that records were dropped
    request: Request | None
    refusal: str | None
    status: Status
    state: bytes  # RobotState.data, as the driver left it
    command: bytes  # JointCommand.data, as sent
    observation: bytes  # float32; this and the next two have the sizes of the active policy
    output: bytes  # float32
    parameters: bytes  # float64, named by Policy.parameter_names
    late_ns: int = 0  # from the deadline to waking
    compute_ns: int = 0  # from sensor state in to command out
    cpu_ns: int = 0  # CPU time of the whole of the previous tick
    snapshot: bytes | None = None  # of the controller before this tick: once a second, and after a gap
    channels: bytes = b""  # RobotState.channel_data, as clients and devices left it
    estimate: bytes = b""  # Estimate.data, if the robot has a chain
