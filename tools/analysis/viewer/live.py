"""Follow a running daemon. This asks it for its status and setup, subscribes to its states, and sends nothing else."""

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
import viser

from gaitd.analysis import caveats
from gaitd.analysis.signals import Signals, signals_of
from gaitd.analysis.viewer.browsers import Browser, Browsers
from gaitd.analysis.viewer.display import FRAME_S, Display, Moment, Subject
from gaitd.analysis.viewer.plots import WINDOW_S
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
NO_DAEMON = ("No daemon", "It has stopped, or cannot be reached. This is the last that it sent.")


class Live:
    """It outlasts the daemon, and picks up the next one."""

    latest: tuple[Callable[[Browser], Display], Moment]

    def __init__(self, server: viser.ViserServer, connect: Callable[[], Client], model_path: Path | None) -> None:
        self._server, self._connect, self._model_path = server, connect, model_path
        self._heard_at, self._browsers = time.monotonic(), Browsers[Display](server)
        with connect() as client:
            self._introduce(client, state := next(client.states()))
        self._pending.append(msgspec.msgpack.decode(state.record, type=Tick))
        self._publish()

    def run(self, stop: threading.Event) -> None:
        follower = threading.Thread(target=self._follow, args=(stop,), name="viewer", daemon=True)
        follower.start()
        while not stop.wait(FRAME_S):
            build, moment = self.latest
            if time.monotonic() > self._heard_at + SILENCE_S and not moment.instead:
                self.latest = build, moment._replace(instead=NO_DAEMON)
            for display in self._browsers.pages(build):
                display.show(moment)
        follower.join()

    def _follow(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                with self._connect() as client:
                    self._take_states(client, stop)
            except (InputError, RunError):
                stop.wait(RETRY_S)

    def _introduce(self, client: Client, state: State) -> None:
        setup, period_s = client.setup(), client.status().period_s
        active = PolicyInfo(period_s, len(state.observation), len(state.output), tuple(state.parameters))
        self._header = make_header(setup, {state.skill or DEFAULT: active})
        subject = Subject(self._header, setup.robot, load_model(setup.robot, self._model_path), caveats.of_world(setup))
        self._build, self._identity, self._snapshot = functools.partial(Display, subject), _identity(state), b""
        self._window: Signals | None = None
        self._pending: list[Tick] = []

    def _take_states(self, client: Client, stop: threading.Event) -> None:
        due_at = 0.0
        for state in client.states():
            if stop.is_set():
                return
            if _identity(state) != self._identity:
                self._introduce(client, state)
            self._heard_at = time.monotonic()
            self._pending.append(tick := msgspec.msgpack.decode(state.record, type=Tick))
            self._snapshot = tick.snapshot or self._snapshot
            if time.monotonic() >= due_at:
                self._publish()
                due_at = time.monotonic() + (FRAME_S if self._server.get_clients() else RETRY_S)

    def _publish(self) -> None:
        tick = self._pending[-1]
        for block in blocks(self._header, self._pending, origin_s=0.0):
            window = self._window + signals_of(block) if self._window else signals_of(block)
            self._window = window = window.between(window.time_s[-1] - WINDOW_S, window.time_s[-1])
        # One value, so that the thread that draws never pairs a page with another robot's moment.
        self.latest = self._build, Moment(tick, self._snapshot, window, f"live, tick {tick.index:,}", is_live=True)
        self._pending = []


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
