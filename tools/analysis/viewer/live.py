"""Follow a running daemon. This asks it for its status and setup, subscribes to its states, and sends nothing else."""

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
import viser

from gaitd.analysis.signals import Signals, signals_of
from gaitd.analysis.viewer.display import FRAME_S, WINDOW_S, Display
from gaitd.analysis.viewer.ground import ground_of
from gaitd.analysis.viewer.shapes import load_model
from gaitd.analysis.viewer.web_server import DEFAULT_PORT, opened_in_browser, serving
from gaitd.kernels.schema.errors import InputError, RunError
from gaitd.runtime.client import Client
from gaitd.runtime.protocol.messages import DEFAULT, PolicyInfo, Tick
from gaitd.runtime.protocol.wire import State
from gaitd.runtime.recording.blocks import blocks
from gaitd.runtime.recording.format import make_header

RETRY_S = 0.5
SILENCE_S = 1.0  # a picture older than this is no longer called live


class Live:
    """It outlasts the daemon, and picks up the next one."""

    def __init__(self, server: viser.ViserServer, connect: Callable[[], Client], model_path: Path | None) -> None:
        self._server, self._connect, self._model_path = server, connect, model_path
        self._heard_at = time.monotonic()
        with connect() as client:
            self._introduce(client, next(client.states()))

    def run(self, stop: threading.Event) -> None:
        follower = threading.Thread(target=self._follow, args=(stop,), name="viewer", daemon=True)
        follower.start()
        while not stop.wait(RETRY_S / 2):
            if time.monotonic() > self._heard_at + SILENCE_S:
                self._display.say("No daemon", "It has stopped, or cannot be reached. This is the last pose it sent.")
        follower.join()

    def _follow(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                with self._connect() as client:
                    self._draw_states(client, stop)
            except (InputError, RunError):
                stop.wait(RETRY_S)

    def _introduce(self, client: Client, state: State) -> None:
        setup, period_s = client.setup(), client.status().period_s
        active = PolicyInfo(period_s, len(state.observation), len(state.output), tuple(state.parameters))
        self._header = make_header(setup, {state.skill or DEFAULT: active})
        self._display = Display(
            self._server, self._header, load_model(setup.robot, self._model_path), setup.robot.chain
        )
        self._ground, self._snapshot = ground_of(self._server, self._header, setup.robot), b""
        self._identity = _identity(state)
        self._window: Signals | None = None
        self._pending: list[Tick] = []

    def _draw_states(self, client: Client, stop: threading.Event) -> None:
        draw_at = 0.0
        for state in client.states():
            if stop.is_set():
                return
            self._heard_at = time.monotonic()
            if _identity(state) != self._identity:
                self._introduce(client, state)
            self._pending.append(tick := msgspec.msgpack.decode(state.record, type=Tick))
            self._snapshot = tick.snapshot or self._snapshot
            if time.monotonic() < draw_at:
                continue
            for block in blocks(self._header, self._pending, origin_s=0.0):
                window = self._window + signals_of(block) if self._window else signals_of(block)
                self._window = window.between(window.time_s[-1] - WINDOW_S, window.time_s[-1])
            self._pending = []
            if self._window:
                self._display.show(tick.status, self._window, f"live, tick {tick.index:,}")
                if self._ground:
                    self._ground.show(tick, self._snapshot, self._display.figure.torso_qpos)
            draw_at = time.monotonic() + (FRAME_S if self._server.get_clients() else RETRY_S)


def _identity(state: State) -> object:
    return state.control_pid, state.skill, state.policy, len(state.observation), len(state.output), *state.parameters


@contextlib.contextmanager
def viewing(state_dir: Path | None, model_path: Path | None = None) -> Iterator[str]:
    """Show the daemon from a thread of this process. Yields the page's address."""
    with serving(DEFAULT_PORT) as server:
        live, stop = Live(server, functools.partial(Client, state_dir), model_path), threading.Event()
        thread = threading.Thread(target=live.run, args=(stop,), daemon=True)
        thread.start()
        try:
            with opened_in_browser(server.url):
                yield server.url
        finally:
            stop.set()
            thread.join()
