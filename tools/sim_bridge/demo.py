"""The demo: the real daemon on the simulator, driven over ZeroMQ through all three modes."""

import contextlib
import math
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from gaitd.kernels.schema.errors import RunError
from gaitd.runtime.client import RENEW_S, Client
from gaitd.runtime.client.launch import launch
from gaitd.runtime.protocol.messages import Mode, Vector
from gaitd.runtime.protocol.wire import State
from gaitd.runtime.robot import load_robot

MAX_TRANSITION_S = 30.0
PAST_A_PLANK_M = 1.45


class Demo:
    """Left to itself, a hexapod crosses a plank, and any other robot walks on the flat."""

    def __init__(self, robot: str, terrain: str | None = None, seconds: float | None = None) -> None:
        crosses_a_plank = load_robot(robot).hexapod is not None and not (seconds or terrain)
        self._arguments = [robot, "--sim", "--terrain", terrain or ("planks:7" if crosses_a_plank else "flat")]
        self.forward_s, self.forward_m = (40.0, PAST_A_PLANK_M) if crosses_a_plank else (seconds or 5.0, math.inf)

    @contextlib.contextmanager
    def daemon(
        self, policy: str | None, model_path: Path | None, state_dir: Path | None
    ) -> Iterator[tuple[Path, Client]]:
        """Yields its state folder, which is temporary unless given, and a client."""
        options = [f"{flag}={value}" for flag, value in (("--policy", policy), ("--model", model_path)) if value]
        with tempfile.TemporaryDirectory(prefix="gaitd-demo-") as temporary:
            folder = state_dir or Path(temporary)
            with launch(self._arguments + options, folder) as (_, client):
                yield folder, client


class DemoWalk:
    """Rise, walk, turn and lie down. `show` receives each state, and a caption."""

    def __init__(self, client: Client, show: Callable[[State, str], None]) -> None:
        self._client, self._show = client, show
        self._states = client.states()
        self._state = self._first = next(self._states)
        self.modes: list[Mode] = [self._state.mode]

    @property
    def distance_m(self) -> float:
        start, now = self._first.position_world_m, self._state.position_world_m
        return math.dist(start[:2], now[:2]) if start and now else 0.0

    def run(self, forward_s: float, forward_m: float) -> None:
        client = self._client
        forward, _, turn = (high for _, high in client.status().usual_ranges)
        try:
            self._wait("motors off", 0.6)
            client.stand(wait=False)
            self._wait("", MAX_TRANSITION_S, lambda state: state.mode == "Standing" and not state.transition)
            self._wait("", 0.5)
            self._wait(
                f"forward at {forward / 2:.2f} m/s",
                forward_s,
                lambda _: self.distance_m >= forward_m,
                (forward / 2, 0.0, 0.0),
            )
            self._wait(f"turning at {turn / 2:.2f} rad/s", min(forward_s, 3.0), velocity=(0.0, 0.0, turn / 2))
            client.playdead(wait=False)
            self._wait("", MAX_TRANSITION_S, lambda state: state.mode == "PlayDead")
            self._wait("motors off", 0.3)
        except RunError:
            if not client.status().fault:  # a fault is the summary's to report
                raise

    def _wait(
        self, caption: str, seconds: float, done: Callable[[State], bool] | None = None, velocity: Vector | None = None
    ) -> None:
        end_s, renewed_s = time.monotonic() + seconds, 0.0
        while time.monotonic() < end_s and not (done and done(self._state)):
            if velocity and time.monotonic() - renewed_s >= RENEW_S:
                renewed_s = time.monotonic()
                self._client.walk(*velocity)
            self._state = state = next(self._states)
            if state.mode != self.modes[-1]:
                self.modes.append(state.mode)
            self._show(state, caption)
            if state.fault:
                raise RunError(state.fault)
