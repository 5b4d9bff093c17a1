"""Run a recording's inputs through the controller, and compare what comes out.

It is open loop: the sensors say what they said then, whatever the controller now commands.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from gaitd.kernels.schema.errors import InputError
from gaitd.runtime.control.controller import Controller
from gaitd.runtime.protocol.messages import DEFAULT, Tick
from gaitd.runtime.recording.blocks import clock_s
from gaitd.runtime.recording.columns import ColumnMap
from gaitd.runtime.recording.format import OF_POLICY, ArrayName, Gap, channel_layout, this_machine
from gaitd.runtime.recording.reader import Recording
from gaitd.runtime.robot import load_robot
from gaitd.runtime.setup import Setup

# On another machine, as a share of 1 + |recorded value|. Networks round differently from one CPU to the next.
TOLERANCE = 1e-4
STATUS_FIELDS = ("mode", "transition", "fault", "estop", "penalized", "skill", "airborne")


class Difference(Struct):
    tick: int
    time_s: float | None  # since the file's first tick
    field: str
    recorded: float | str | bool | None
    replayed: float | str | bool | None

    def __str__(self) -> str:
        when = "" if self.time_s is None else f" ({self.time_s:.2f} s)"
        return f"tick {self.tick}{when}: {self.field} was {self.recorded!r}, and is now {self.replayed!r}"


class Replay(Struct):
    ticks: int = 0  # that were compared
    identical: bool = True  # within `tolerance`
    first_difference: Difference | None = None
    tolerance: float = 0.0  # 0 means bit for bit
    differing_ticks: int = 0
    skipped_ticks: int = 0  # after a gap, until the next snapshot
    gaps: int = 0
    damaged_places: int = 0
    closed: bool = False
    target_rms_rad: dict[str, float] = {}  # by joint: how far the targets moved, over all ticks
    target_max_rad: dict[str, float] = {}


def changed_setup(recording: Recording, policy: str | Path | None, robot: str | Path | None) -> Setup:
    """The recorded robot and policy, with either or both replaced."""
    setup = recording.setup
    if robot is not None:
        other = load_robot(robot)  # the daemon may have derived its chain from a model, which replay does not read
        setup = replace(setup, robot=replace(other, chain=other.chain or setup.robot.chain))
        if tuple(setup.robot.joints) != recording.header.joints:
            raise InputError(f"{robot}: its joints are not those of {recording.path}. Give the same robot's file.")
    return setup if policy is None else setup.with_policy(DEFAULT, policy)


def replay(
    recording: Recording,
    setup: Setup | None = None,
    tolerance: float | None = None,
    record: Callable[[Tick], object] | None = None,
) -> Replay:
    """`setup` replaces the recorded one. `record` receives the ticks as they now come out."""
    result = Replay()
    player: _Player | None = None
    in_step = False
    for event in recording.events():
        if isinstance(event, Gap):
            result.gaps += event.ticks != 0  # one of no ticks marks the daemon's death
            in_step = False
            continue
        player = player or _Player(recording, setup or recording.setup, tolerance, result, clock_s(event))
        if in_step := player.synchronise(event, in_step):
            player.step(event, record)
        else:
            result.skipped_ticks += 1
    if player and result.ticks:
        result.target_rms_rad = dict(zip(player.joints, np.sqrt(player.squares / result.ticks).tolist(), strict=True))
        result.target_max_rad = dict(zip(player.joints, player.largest.tolist(), strict=True))
    result.identical = result.ticks > 0 and result.first_difference is None
    result.damaged_places, result.closed = recording.damaged_places, recording.closed
    return result


class _Player:
    def __init__(
        self, recording: Recording, setup: Setup, tolerance: float | None, result: Replay, origin_s: float
    ) -> None:
        header = recording.header
        self.joints = header.joints
        self.squares, self.largest = np.zeros((2, len(self.joints)))
        self._recording, self._result, self._origin_s = recording, result, origin_s
        self._controller = controller = Controller(setup)
        self._state = controller.new_state()
        self._state_bytes = self._state.data.data.cast("B")
        columns = channel_layout(setup).columns
        self._channels = ColumnMap(header.arrays["channels"], columns, self._state.channel_data[0])
        self._other_setup = setup != recording.setup
        policy = controller.policy
        if policy.period_s != header.period_s:
            raise InputError(
                f"the policy steps every {policy.period_s:g} s, and {recording.path} has a tick every "
                f"{header.period_s:g} s. Choose a policy with the same period."
            )
        result.tolerance = (0.0 if header.machine == this_machine() else TOLERANCE) if tolerance is None else tolerance
        # Rounding feeds back through the policy's memory, so a tolerant replay starts afresh from each snapshot.
        self._restarts = bool(result.tolerance) and not self._other_setup
        # Another robot file may well estimate otherwise. What matters then is what the motors are told.
        estimated: list[tuple[ArrayName, NDArray[Any]]] = []
        if controller.estimate is not None and setup.robot == recording.setup.robot:
            estimated.append(("estimate", controller.estimate.data))
        self._arrays: dict[str, list[tuple[ArrayName, NDArray[Any]]]] = {  # in the order of cause and effect
            member: [
                *estimated,
                *((name, getattr(each, name)) for name in OF_POLICY),
                ("command", controller.command.data),
            ]
            for member, each in controller.policies.items()
        }

    def synchronise(self, tick: Tick, in_step: bool) -> bool:
        """Whether the controller is now where the recorded one was before this tick."""
        if tick.index == 0 and not self._result.ticks:
            return True  # a new controller, in whichever release
        if tick.snapshot is None or (in_step and not self._restarts):
            return in_step
        for without in (
            ((), ("channels", "policy"), ("channels", "policy", "estimator")) if self._other_setup else ((),)
        ):
            try:
                self._controller.restore(tick.snapshot, without=without)
                return True
            except InputError as error:
                problem = error
        if not in_step:
            raise InputError(f"{self._recording.path}: tick {tick.index}: {problem}. Replay the run's first file.")
        return True

    def step(self, tick: Tick, record: Callable[[Tick], object] | None) -> None:
        controller, result = self._controller, self._result
        snapshot = controller.snapshot() if record and tick.snapshot else None
        self._state_bytes[:] = tick.state
        self._channels.fill(tick.channels)
        controller.step(self._state, tick.request)
        if record:
            record(controller.tick(tick.index, self._state, tick.request, snapshot))
        result.ticks += 1
        found = None
        if (status := controller.status) != tick.status or controller.refusal != tick.refusal:
            found = self._compare_status(tick)
        for name, array in self._arrays[status.active]:
            # Another policy's arrays may have other sizes, which cannot be compared.
            if array.tobytes() != (recorded := getattr(tick, name)) and array.nbytes == len(recorded):
                found = found or self._compare_array(tick, name, array.ravel())
                if name == "command":
                    self._measure_targets(tick)
        if found:
            result.differing_ticks += 1
            if result.first_difference is None:
                time_s = round(clock_s(tick) - self._origin_s, 6)
                result.first_difference = Difference(tick.index, time_s if np.isfinite(time_s) else None, *found)

    def _compare_status(self, tick: Tick) -> tuple[str, Any, Any] | None:
        """A release may reword reasons and refusals, which moves no motor."""
        status, refusal = self._controller.status, self._controller.refusal
        for field in STATUS_FIELDS:
            if getattr(status, field) != getattr(tick.status, field):
                return field, getattr(tick.status, field), getattr(status, field)
        if tick.status.step and status.step and not self._other_setup:  # older releases counted no steps
            for field in ("plan", "left"):
                if getattr(status.step, field) != getattr(tick.status.step, field):
                    return f"step.{field}", getattr(tick.status.step, field), getattr(status.step, field)
        return ("refusal", tick.refusal, refusal) if (refusal is None) != (tick.refusal is None) else None

    def _compare_array(self, tick: Tick, name: ArrayName, now: NDArray[Any]) -> tuple[str, Any, Any] | None:
        then = np.frombuffer(getattr(tick, name), now.dtype)
        if tolerance := self._result.tolerance:
            with np.errstate(invalid="ignore", over="ignore"):
                differs = ~(np.abs(now - then) <= tolerance * (1 + np.abs(then)))
            if differs.any():
                differs &= (now != then) & ~(np.isnan(now) & np.isnan(then))
        else:
            differs = now.view(f"u{now.itemsize}") != then.view(f"u{now.itemsize}")
        if not differs[at := int(differs.argmax())]:
            return None
        header = self._recording.header
        column = header.arrays[name].columns[header.places(name, tick.status.active)[at]]
        return f"{name}.{column}", _plain(then[at]), _plain(now[at])

    def _measure_targets(self, tick: Tick) -> None:
        command = self._controller.command
        then = np.frombuffer(tick.command, command.records.dtype)[0]
        if command.powered and then["power"]:
            moved_rad = np.fmin(np.abs(command.pos_rad - then["joints"]["pos_rad"]), 1e6)
            self.squares += moved_rad**2
            np.maximum(self.largest, moved_rad, out=self.largest)


def _plain(value: np.floating[Any]) -> float | str:
    """JSON has no NaN or infinity."""
    return float(value) if np.isfinite(value) else str(value)
