"""Play a recording, with a scrubber. Only the seconds around the cursor are in memory."""

import bisect
import itertools
import math
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import viser

from gaitd.analysis.report.charts import LEFT, RIGHT, clock, timeline
from gaitd.analysis.signals import Signals, signals_of
from gaitd.analysis.timeline import Timeline
from gaitd.analysis.viewer.display import FRAME_S, PANEL_PX, WINDOW_S, Display, html
from gaitd.analysis.viewer.ground import ground_of
from gaitd.analysis.viewer.shapes import load_model
from gaitd.runtime.protocol.messages import Status, Tick
from gaitd.runtime.recording.blocks import blocks, clock_s
from gaitd.runtime.recording.format import Gap
from gaitd.runtime.recording.reader import Recording

READ_AHEAD_S = 5.0
MAX_CHUNKS = 64  # loaded at once; the daemon writes one every 0.4 s
SPEEDS = {"0.1x": 0.1, "0.25x": 0.25, "1x": 1.0, "4x": 4.0}


class SeekableRecording:
    """Random access by time."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self.timeline = Timeline()
        self.faults_s: list[float] = []
        self._offsets: list[int] = []
        self._clocks_s: list[float] = []
        for block in blocks(recording.header, self._indexing()):
            self.faults_s += [block.time_s.item(row) for row, _ in self.timeline.add(block)]
        if not self._offsets:
            raise recording.no_ticks()
        self._load(0.0)

    def at(self, time_s: float) -> tuple[int, Status, Signals]:
        """The latest tick by then, with the seconds before it."""
        row = self._row_at(time_s)
        window = self._signals[: row + 1].between(self._signals.time_s[row] - WINDOW_S, math.inf)
        return self._ticks[row].index, self._ticks[row].status, window

    def tick_at(self, time_s: float) -> tuple[Tick, bytes]:
        """The same tick, and the last snapshot by then, if there is one."""
        row = self._row_at(time_s)
        return self._ticks[row], next(filter(None, reversed(self._snapshots[: row + 1])), b"")

    def _row_at(self, time_s: float) -> int:
        if not self._loaded_s[0] <= time_s <= self._loaded_s[1]:
            self._load(time_s)
        return max(int(self._signals.time_s.searchsorted(time_s + 1e-6)) - 1, 0)

    def _indexing(self) -> Iterator[Tick | Gap]:
        for chunk in self._recording.chunks():
            first = next((event for event in chunk.events if isinstance(event, Tick)), None)
            if first and (not self._offsets or clock_s(first) > self._clocks_s[-1]):
                self._offsets.append(chunk.offset)
                self._clocks_s.append(clock_s(first))
            yield from chunk.events

    def _load(self, time_s: float) -> None:
        self._loaded_s = time_s - 1, time_s + READ_AHEAD_S
        origin_s = self._clocks_s[0]
        first = max(bisect.bisect(self._clocks_s, origin_s + self._loaded_s[0] - WINDOW_S) - 1, 0)
        last = max(bisect.bisect(self._clocks_s, origin_s + self._loaded_s[1]), first + 1)
        chunks = itertools.islice(self._recording.chunks(self._offsets[first]), min(last - first + 1, MAX_CHUNKS))
        events = [event for chunk in chunks for event in chunk.events]
        self._snapshots = [event.snapshot for event in events if isinstance(event, Tick)]  # which blocks drop
        loaded = list(blocks(self._recording.header, events, origin_s))
        self._ticks = [tick for block in loaded for tick in block.ticks]
        self._signals = sum(map(signals_of, loaded[1:]), signals_of(loaded[0]))


class Playback:
    """It opens paused a few seconds before the first fault, or else at the start."""

    def __init__(self, server: viser.ViserServer, recording: Recording, model_path: Path | None) -> None:
        self._seekable = seekable = SeekableRecording(recording)
        self._period_s, gui = recording.header.period_s, server.gui
        self._end_s = max(seekable.timeline.end_s - self._period_s, self._period_s)
        self._time_s = max(seekable.faults_s[0] - 2, 0.0) if seekable.faults_s else 0.0
        self._playing = False
        robot = recording.setup.robot
        self._display = Display(server, recording.header, load_model(robot, model_path, recording.model), robot.chain)
        self._ground = ground_of(server, recording.header, robot)
        with self._display.controls:
            self._bar = gui.add_html("")
            self._scrubber = gui.add_slider("Time, s", 0.0, round(self._end_s, 4), self._period_s, self._time_s)
            buttons = gui.add_button_group("Move", ["Play", "Pause", "-1", "+1", *["Fault"] * bool(seekable.faults_s)])
            self._speed = gui.add_dropdown("Speed", list(SPEEDS), initial_value="1x")
        self._timeline = timeline(seekable.timeline.spans, (0, self._end_s), PANEL_PX)

        # Coroutines run in the order of the events, which callbacks in viser's thread pool do not.
        @self._scrubber.on_update
        async def _(event: viser.GuiEvent[viser.GuiSliderHandle[float]]) -> None:
            if event.client is not None:
                self._seek(self._scrubber.value)

        @buttons.on_click
        async def _(_: object) -> None:
            self._press(buttons.value)

    def run(self, stop: threading.Event) -> None:
        shown_s, drawn_at = None, time.monotonic()
        while not stop.wait(FRAME_S):
            elapsed_s, drawn_at = time.monotonic() - drawn_at, time.monotonic()
            if self._playing:
                self._time_s = min(self._time_s + elapsed_s * SPEEDS[self._speed.value], self._end_s)
                self._playing = self._time_s < self._end_s
            if self._time_s != shown_s or self._display.changed:
                self._draw(shown_s := self._time_s)

    def _draw(self, time_s: float) -> None:
        index, status, signals = self._seekable.at(time_s)
        self._display.show(status, signals, f"{clock(time_s)}, tick {index:,}")
        if self._ground:
            self._ground.show(*self._seekable.tick_at(time_s), self._display.figure.torso_qpos)
        spans = self._seekable.timeline.spans
        if spans[max(bisect.bisect(spans, time_s + 1e-6, key=lambda span: span.start_s) - 1, 0)].label == "gap":
            self._display.say("Gap", "These ticks were not recorded.")
        x = LEFT + time_s / self._end_s * (PANEL_PX - LEFT - RIGHT)
        self._bar.content = html(self._timeline.replace("</svg>", f'<path d="M{x - 1:.1f} -1h2v32h-2z"/></svg>'))
        if time_s == self._time_s:  # otherwise the user has dragged it on since
            on_tick_s = round(round(time_s / self._period_s) * self._period_s, 4)
            self._scrubber.value = on_tick_s  # type: ignore[misc]

    def _press(self, button: str) -> None:
        match button:
            case "Play":
                self._time_s *= self._time_s < self._end_s
                self._playing = True
            case "Pause":
                self._playing = False
            case "-1" | "+1":
                self._seek(self._time_s + int(button) * self._period_s)
            case "Fault" if faults_s := self._seekable.faults_s:
                self._seek(next((time_s for time_s in faults_s if time_s > self._time_s + 1e-6), faults_s[0]))

    def _seek(self, time_s: float) -> None:
        self._playing = False
        self._time_s = min(max(0.0, time_s), self._end_s)
