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
from gaitd.runtime.protocol.messages import GET_UP, Mode, Vector
from gaitd.runtime.protocol.wire import State
from gaitd.runtime.robot import load_robot

MAX_TRANSITION_S = 30.0
PAST_A_PLANK_M = 1.45
SHOVE_AFTER_S = 10.0  # by when it has walked and turned
FALLING_S = 3.0


class Demo:
    """Left to itself, a hexapod crosses a plank, and a robot that can get up is knocked over after its walk."""

    def __init__(self, robot: str, terrain: str | None = None, seconds: float | None = None) -> None:
        own, is_left_to_itself = load_robot(robot), not (seconds or terrain)
        crosses_a_plank = own.hexapod is not None and is_left_to_itself
        self._arguments = [robot, "--sim", "--terrain", terrain or ("planks:7" if crosses_a_plank else "flat")]
        self.falls = is_left_to_itself and GET_UP in own.skills and own.skills[GET_UP].enabled
        self._arguments += ["--no-harness", f"--shove={SHOVE_AFTER_S}"] * self.falls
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

    def run(self, forward_s: float, forward_m: float, falls: bool = False) -> None:
        client = self._client
        forward, _, turn = (high for _, high in client.status().usual_ranges)
        try:
            self._wait("motors off", 0.6)
            client.stand(wait=False)
            self._wait("", MAX_TRANSITION_S, _stands)
            self._wait("", 0.5)
            self._wait(
                f"forward at {forward / 2:.2f} m/s",
                forward_s,
                lambda _: self.distance_m >= forward_m,
                (forward / 2, 0.0, 0.0),
            )
            self._wait(f"turning at {turn / 2:.2f} rad/s", min(forward_s, 3.0), velocity=(0.0, 0.0, turn / 2))
            if falls:
                self._fall_and_get_up()
            client.playdead(wait=False)
            self._wait("", MAX_TRANSITION_S, lambda state: state.mode == "PlayDead")
            self._wait("motors off", 0.3)
        except RunError:
            if not client.status().fault:  # a fault is the summary's to report
                raise

    def _fall_and_get_up(self) -> None:
        self._wait("about to be pushed", MAX_TRANSITION_S, lambda state: state.fault is not None, expects_fault=True)
        self._wait("pushed over, so the motors went off", FALLING_S, expects_fault=True)
        self._client.reset()
        self._client.stand(wait=False)
        self._wait("reset", MAX_TRANSITION_S, lambda state: state.mode == "Standing", expects_fault=True)
        self._wait("getting up", MAX_TRANSITION_S, _stands)
        self._wait("", 1.0)

    def _wait(
        self,
        caption: str,
        seconds: float,
        done: Callable[[State], bool] | None = None,
        velocity: Vector | None = None,
        expects_fault: bool = False,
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
            if state.fault and not expects_fault:
                raise RunError(state.fault)


def _stands(state: State) -> bool:
    return state.mode == "Standing" and not state.transition
