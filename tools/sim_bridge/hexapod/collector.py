"""Store episodes from running daemons and from recordings. It needs neither MuJoCo nor torch."""

import contextlib
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path

from gaitd.kernels.errors import InputError, RunError
from gaitd.runtime.client import Client
from gaitd.runtime.recording.reader import Recording
from gaitd.runtime.setup import Setup
from gaitd.sim_bridge.hexapod.cutter import Cutter
from gaitd.sim_bridge.hexapod.episodes import Episode, save_episode
from gaitd.sim_bridge.hexapod.scoring import End

YEAR_S = 3e7  # a longer wait overflows the clock


class Collector:
    def __init__(self, folder: Path, max_episodes: int | None = None) -> None:
        self.folder = folder
        self.done = threading.Event()  # set it to end the collection
        self.episodes = self.decisions = self.gaps = self.untracked_ticks = 0
        self.notices: list[str] = []
        self._max_episodes = max_episodes
        self._lock = threading.Lock()

    def convert(self, recordings: Iterable[Recording]) -> None:
        """Give them oldest first, so that a walk which spans two files stays one episode."""
        cutter, setup = None, None
        for recording in recordings:
            if cutter is None or recording.setup != setup:
                self._retire(cutter)
                cutter, setup = self._cutter(recording.setup, recording.path), recording.setup
            for tick in recording.ticks():
                if cutter is None or self.done.is_set():
                    break
                cutter.add(tick)
        self._retire(cutter)

    def listen(self, daemons: Sequence[tuple[str, Client]], seconds: float | None = None) -> None:
        """Until the time is up, `done` is set, or every daemon has stopped."""
        for name, client in daemons:
            Cutter(client.setup(), name, self._store)  # refuses a policy with nothing to collect
        with ThreadPoolExecutor(len(daemons)) as pool:
            listeners = [pool.submit(self._follow, name, client) for name, client in daemons]
            with contextlib.suppress(KeyboardInterrupt):
                wait(listeners, seconds and min(seconds, YEAR_S), FIRST_EXCEPTION)
            self.done.set()
        for listener in listeners:
            listener.result()

    def _follow(self, name: str, client: Client) -> None:
        cutter, running = None, None
        try:
            for state in client.states():
                if self.done.is_set():
                    break
                # A policy is swapped only in PlayDead, so ask again on each way in and out of it.
                if running != (running := (state.control_pid, state.policy, state.mode == "PlayDead")):
                    if cutter and state.mode == "PlayDead":
                        cutter.add_record(state.record)  # it may show the fall that ended the walk
                    self._retire(cutter)
                    cutter = None if state.mode == "PlayDead" else self._cutter(client.setup(), name)
                if cutter:
                    cutter.add_record(state.record)
        except RunError as error:
            self.notices.append(f"{name}: {error}")
            self._retire(cutter, End.GAP)
        else:
            self._retire(cutter)

    def _cutter(self, setup: Setup, source: object) -> Cutter | None:
        try:
            return Cutter(setup, source, self._store)
        except InputError as error:
            self.notices.append(str(error))
            return None

    def _retire(self, cutter: Cutter | None, end: End = End.STOPPED) -> None:
        if cutter:
            cutter.close(end)
            with self._lock:
                self.untracked_ticks += cutter.untracked_ticks
                cutter.untracked_ticks = 0

    def _store(self, episode: Episode) -> None:
        with self._lock:
            if self.episodes == self._max_episodes:
                return
            save_episode(self.folder, episode)
            self.episodes += 1
            self.decisions += len(episode.action)
            self.gaps += int(episode.end[-1] == End.GAP)
            if self.episodes == self._max_episodes:
                self.done.set()
