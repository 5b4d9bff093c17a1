"""Run an `Approach` against a daemon."""

from collections.abc import Iterator
from typing import Protocol

import msgspec

from gaitd.kernels.schema.errors import RunError
from gaitd.runtime.client.connection import RefusedError
from gaitd.runtime.client.goto import Approach
from gaitd.runtime.control.floor_geometry import Pose
from gaitd.runtime.protocol.messages import Status, Tick
from gaitd.runtime.protocol.wire import DaemonStatus, State
from gaitd.runtime.setup import Setup


class Walker(Protocol):
    """What this needs of a `Client`."""

    def status(self) -> DaemonStatus: ...
    def setup(self) -> Setup: ...
    def states(self, *, latest: bool = False) -> Iterator[State]: ...
    def walk(self, vx_m_s: float, vy_m_s: float, yaw_rad_s: float) -> None: ...
    def stop(self, *, wait: bool = True) -> None: ...


def walk_to(client: Walker, goal: Pose) -> State:
    """The goal is in the frame of the streamed position, or else of odometry. One walk never mixes the two."""
    robot, status = client.setup().robot, client.status()
    approach = Approach(goal, status.usual_ranges or status.velocity_ranges, robot.motion)
    states = client.states(latest=True)
    pose_in = _odometry if next(states).position_world_m is None and "position" in robot.estimated else _streamed
    walking = stopping = stop_seen = False
    try:
        while True:
            state = next(states)
            # The daemon refuses an overruled walker, but between two tries there is no walk to refuse.
            if stopping and (heard := msgspec.msgpack.decode(state.record, type=Tick).request):
                if stop_seen:
                    raise RefusedError(f"goto ended by another client's {heard.op}")
                stop_seen = heard.op == "stop"
            request = approach.steer(
                state.time_s,
                pose_in(state),
                Status(state.mode, state.transition, state.fault, recovering=state.recovering),
            )
            if approach.arrived:
                return state
            if request is None:
                continue
            if request.op == "walk":
                if stopping:
                    states = client.states(latest=True)
                walking, stopping = True, False
                client.walk(*request.velocity)
            else:
                states = client.states()
                next(states)  # subscribed, so no request from here on is missed
                walking, stopping, stop_seen = False, True, False
                client.stop(wait=False)
    except RefusedError:  # the robot is not ours to stop
        raise
    except (RunError, KeyboardInterrupt):
        if walking:
            client.stop(wait=False)
        raise


def _odometry(state: State) -> Pose:
    if (found := state.estimate) is None or found.lost:
        raise RunError(f"odometry is lost: {found.lost if found else 'there is no estimate'}")
    return Pose(found.position_m[0], found.position_m[1], found.heading_rad)


def _streamed(state: State) -> Pose:
    if state.position_world_m is None or state.heading_world_rad is None:
        raise RunError("the daemon has no fresh position and heading. Stream them with `stream_pose`")
    return Pose(state.position_world_m[0], state.position_world_m[1], state.heading_world_rad)
