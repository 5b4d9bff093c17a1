"""Command and watch a running daemon from Python. One client belongs to one thread."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Self

import msgspec

from gaitd.kernels.schema.errors import RunError
from gaitd.runtime.client.connection import Connection, RefusedError, require_accepted
from gaitd.runtime.client.plans import keep_lease, plain_steps
from gaitd.runtime.protocol.messages import LIE_DOWN, Ball, Kick, Mode, Tick, Vector
from gaitd.runtime.protocol.wire import VERSION, Call, DaemonStatus, State

if TYPE_CHECKING:
    from gaitd.runtime.setup import Setup

__all__ = ["Ball", "Client", "Kick", "RefusedError", "RunError"]

RENEW_S = 0.1
SWAP_TIMEOUT_S = 35.0
TRANSITION_TIMEOUT_S = 30.0


class Client:
    """With no arguments it finds the one daemon on this machine. Over TCP it takes HOST:PORT and a folder of keys."""

    def __init__(
        self,
        state_dir: Path | str | None = None,
        *,
        address: str | None = None,
        keys_dir: Path | str | None = None,
        timeout_s: float = 3.0,
    ) -> None:
        self._connection = Connection(state_dir, address, keys_dir, timeout_s)
        self._order, self.name = self._connection.order, self._connection.name

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def status(self) -> DaemonStatus:
        status = self._connection.call(Call(VERSION, "status")).status
        assert status is not None
        return status

    def setup(self) -> "Setup":
        """The robot and policy that the daemon is running."""
        from gaitd.runtime.setup import decode_setup

        return decode_setup(self._connection.call(Call(VERSION, "setup")).setup or b"")

    def stand(self, *, wait: bool = True) -> None:
        self._order("stand")
        if wait:
            self.wait_for("Standing")

    def walk(self, vx_m_s: float, vy_m_s: float, yaw_rad_s: float, *, ball: Ball | None = None) -> None:
        """Walk for the next half second. Call it again to keep walking."""
        self._order("walk", velocity=(float(vx_m_s), float(vy_m_s), float(yaw_rad_s)), ball=ball)

    def walk_for(self, vx_m_s: float, vy_m_s: float, yaw_rad_s: float, seconds: float) -> None:
        """Keep walking for `seconds` (which may be infinite) from when the walk begins, then stop."""
        try:
            self.walk(vx_m_s, vy_m_s, yaw_rad_s)
            while self.status().mode != "Walking":  # it is still rising
                time.sleep(RENEW_S)
                self.walk(vx_m_s, vy_m_s, yaw_rad_s)
            end_s = time.monotonic() + seconds
            while (left_s := end_s - time.monotonic()) > 0:
                time.sleep(min(left_s, RENEW_S))
                self.walk(vx_m_s, vy_m_s, yaw_rad_s)
        except KeyboardInterrupt:
            self.stop(wait=False)
            raise
        self.stop()

    def walk_to(self, x_m: float, y_m: float, yaw_rad: float) -> State:
        """Walk to a pose in the frame of a streamed position or else of odometry. Returns the state there, standing."""
        from gaitd.runtime.client.walk_to import walk_to
        from gaitd.runtime.control.floor_geometry import Pose

        return walk_to(self, Pose(float(x_m), float(y_m), float(yaw_rad)))

    def steps(self, steps: Iterable[Iterable[float] | Kick], *, append: bool = False, wait: bool = True) -> None:
        """Each step is m forward, m left and rad, or a Kick. Without `wait`, call again within every half second."""
        self._order("steps", steps=plain_steps(steps), append=append)
        if wait:
            try:
                keep_lease(self.status, lambda: self.steps((), append=True, wait=False), RENEW_S)
            except KeyboardInterrupt:
                self.stop(wait=False)
                raise
            self.wait_for("Standing")

    def kick(self, direction_rad: float, range_m: float) -> None:
        """Walk to the ball, kick it, and stand. The direction is to the left of where the robot faces now."""
        self.steps([Kick(direction_rad, range_m)])

    def do(self, name: str, *, wait: bool = True) -> None:
        """Run a skill, or change to another gait. The one that the daemon started with is "default"."""
        self._order("do", name=name)
        if wait and name.casefold() in (LIE_DOWN, self.status().policies.get(LIE_DOWN, LIE_DOWN).casefold()):
            self.wait_for("PlayDead")
        elif wait:
            try:
                last = self._wait_until(_runs_no_skill, "Standing", math.inf)
            except KeyboardInterrupt:
                self.stop(wait=False)
                raise
            if last.unfinished:
                raise RunError(f"{last.unfinished} did not finish: {last.reason}")

    def set(self, channel: str, *values: float | Iterable[float]) -> None:
        """Write a channel, or give a free joint's target in radians. It holds for the channel's maximum age."""
        self.set_many({channel: [each for value in values for each in _floats(value)]})

    def set_many(self, channels: Mapping[str, float | Iterable[float]], seconds: float = 0.0) -> None:
        """Write several channels at once, or none if one is refused. Keep writing them for `seconds`."""
        values = {name: _floats(given) for name, given in channels.items()}
        self._order("set", channels=values)
        if seconds:
            ages_s = [each.max_age_s for each in self.status().channels.values()]
            renew_s, end_s = min(RENEW_S, min(ages_s) / 3), time.monotonic() + seconds
            while (left_s := end_s - time.monotonic()) > 0:
                time.sleep(min(left_s, renew_s))
                self._order("set", channels=values)

    def stop(self, *, wait: bool = True) -> None:
        self._order("stop")
        if wait:
            self._wait_until(lambda status: status.mode != "Walking" and status.transition != "skill", "Standing")

    def playdead(self, *, wait: bool = True) -> None:
        self._order("playdead")
        if wait:
            self.wait_for("PlayDead")

    def estop(self) -> None:
        """Power goes off at once, and a standing robot falls. It returns when the control process has acted."""
        require_accepted("estop", self._connection.call(Call(VERSION, "estop")))

    def reset(self) -> None:
        self._connection.forget_ticket()  # the ticket must be newer than the emergency stop
        self._order("reset")

    def penalize(self) -> None:
        self._order("penalize")

    def unpenalize(self) -> None:
        self._order("unpenalize")

    def stream_pose(
        self,
        position_world_m: Vector | None = None,
        heading_world_rad: float | None = None,
        velocity_body_m_s: Vector | None = None,
    ) -> None:
        """Tell the daemon where the body is, or how fast it moves. Each value counts as fresh for 0.3 s."""
        self._order(
            "pose",
            position_world_m=None if position_world_m is None else _floats(position_world_m),
            heading_world_rad=None if heading_world_rad is None else float(heading_world_rad),
            velocity_body_m_s=None if velocity_body_m_s is None else _floats(velocity_body_m_s),
        )

    def swap_policy(self, policy: Path | str, skill: str | None = None) -> None:
        """Replace the default policy, or a skill's, by a shipped one or by a file that the daemon can read.

        The active policy can only be replaced in PlayDead.
        """
        from gaitd.kernels.schema.files import is_path  # late, so that `gaitd ctl status` starts quickly

        where = Path(policy).absolute() if is_path(str(policy)) else policy
        self._order("swap", SWAP_TIMEOUT_S, policy=str(where), name=skill)

    def wait_for(self, mode: Mode) -> DaemonStatus:
        """Wait until the robot is in `mode` and no longer on its way to or from it."""
        return self._wait_until(lambda status: status.mode == mode and status.transition in (None, "frozen"), mode)

    def _wait_until(
        self, done: Callable[[DaemonStatus], bool], goal: Mode, timeout_s: float = TRANSITION_TIMEOUT_S
    ) -> DaemonStatus:
        """A robot that got there by falling has not arrived."""
        end_s = time.monotonic() + timeout_s
        first = status = self.status()
        while not done(status):
            if status.mode == "PlayDead" or time.monotonic() > end_s:
                raise RunError(f"the robot is in {status.mode}, not {goal}: {status.fault or status.reason}")
            time.sleep(RENEW_S / 2)
            status = self.status()
            if status.estop > first.estop or status.fault not in (None, first.fault):
                raise RunError(f"a fault on the way to {goal}: {status.reason}")
        return status

    def states(self, *, latest: bool = False) -> Iterator[State]:
        """Every tick's state, or with `latest` only the newest at each turn. Raises RunError when they stop."""
        return self._connection.states(latest)

    def ticks(self) -> Iterator[Tick]:
        """Like `states`, in the form that recordings hold."""
        return (msgspec.msgpack.decode(state.record, type=Tick) for state in self.states())


def _runs_no_skill(status: DaemonStatus) -> bool:
    return status.unfinished is None or status.unfinished != status.skill


def _floats(given: float | Iterable[float]) -> tuple[float, ...]:
    return tuple(map(float, given)) if isinstance(given, Iterable) else (float(given),)
