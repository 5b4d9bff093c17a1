"""What the controller needs from a gait or a skill."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from gaitd.kernels.schema.body import Biped, Joint
from gaitd.kernels.schema.chain import Chain
from gaitd.kernels.schema.channels import Channel
from gaitd.kernels.schema.hexapod_body import Hexapod

if TYPE_CHECKING:  # robot files import this, and are read before NumPy is
    import numpy as np
    from numpy.typing import NDArray

    from gaitd.kernels.control.state import Intent, JointCommand, RobotState
    from gaitd.kernels.terrain.height_map import HeightMap
from gaitd.policies.manifest import Range

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Anatomy:
    """The part of a robot file that a policy is fitted to."""

    name: str
    joints: Mapping[str, Joint]
    biped: Biped | None = None
    hexapod: Hexapod | None = None
    channels: Mapping[str, Channel] = field(default_factory=dict)  # those that the robot file and its devices declare
    feet: Sequence[tuple[str, ...]] = ()  # of its chain: each one's own name, and its last joint's
    chain: Chain | None = None


@dataclass(frozen=True)
class Ports:
    """The buffers that a policy is bound to for life. `command` is its output, and the rest are its input."""

    state: RobotState
    intent: Intent
    command: JointCommand
    ground: HeightMap | None = None  # if the robot has a range sensor


_ZERO = memoryview(bytes(8)).cast("d")


class Policy(ABC):
    """Turns state and intent into joint targets. It is deterministic, and has no clock and no I/O."""

    period_s: float
    joints: tuple[int, ...]  # those it drives; the others are free for clients to move
    velocity_ranges: tuple[Range, Range, Range]  # forward, left, yaw rate
    usual_speeds: tuple[float, float, float] = (math.inf, math.inf, math.inf)
    highest_step_m: float = math.inf  # that it can climb, if it knows
    balances: bool = False  # whether it can save a robot that was pushed
    keeps_pace: bool = False  # whether every speed is followed, so that falling far short means an obstacle
    slowed: memoryview[Any] = _ZERO  # the share of that speed which it now gives up on purpose
    topped: memoryview[Any] = _ZERO  # 1 while it steps as high as it can
    steps_while_standing: bool = False  # or may, since its clock never rests
    in_place_velocity: tuple[float, float, float] | None = None  # the least that makes it step; None with no clock
    channels: Mapping[str, Channel] = MappingProxyType({})  # those it observes, beside the body's own
    needs_to_stand: frozenset[str] = frozenset()  # channels that have no default to fall back on
    needs_to_walk: frozenset[str] = frozenset()  # includes needs_to_stand
    contacts: NDArray[np.float64] | None = None  # if it observes them: by foot, to be filled before each step
    # These three are recorded on every tick, and are the same arrays for life.
    observation: NDArray[np.float32]
    output: NDArray[np.float32]
    parameters: NDArray[np.float64]
    parameter_names: tuple[str, ...]
    # Every array that a step changes, by name. Snapshots copy these, so no state may live anywhere else.
    # Structs go in with their structured dtype, so that their fields are stored by name.
    memory: Mapping[str, NDArray[Any]]

    @property
    def usual_ranges(self) -> tuple[Range, ...]:
        """Without the speeds that only a user's own request should bring."""
        pairs = zip(self.velocity_ranges, self.usual_speeds, strict=True)
        return tuple((max(low, -usual), min(high, usual)) for (low, high), usual in pairs)

    def within_reach(self, velocity: Vector) -> tuple[Vector, float]:
        """What to walk at when asked for this, and the share of it that will be walked."""
        return velocity, 1.0

    @abstractmethod
    def reset(self) -> None:
        """Forget the past, so that what follows equals a fresh start."""

    @abstractmethod
    def step(self) -> None:
        """Write target, kp and kd for the joints it drives. A NaN is passed on, for the limiter to catch."""

    @abstractmethod
    def finished(self) -> bool:
        """Under Gait.FINISH: whether the feet are down, so that Gait.STAND may follow."""
