"""Any moment of a recording. Only the seconds around it are in memory."""

import bisect
import itertools
import math
from collections.abc import Iterator

from gaitd.analysis.report.charts import clock
from gaitd.analysis.signals import signals_of
from gaitd.analysis.timeline import Timeline
from gaitd.analysis.viewer.display import Moment
from gaitd.analysis.viewer.plots import WINDOW_S
from gaitd.runtime.protocol.messages import Tick
from gaitd.runtime.recording.blocks import blocks, clock_s
from gaitd.runtime.recording.ending import abrupt_end
from gaitd.runtime.recording.format import Gap
from gaitd.runtime.recording.reader import Recording

READ_AHEAD_S = 5.0
MAX_CHUNKS = 64  # loaded at once; the daemon writes one every 0.3 s


class SeekableRecording:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self.timeline = Timeline()
        self._offsets: list[int] = []
        self._clocks_s: list[float] = []
        for block in blocks(recording.header, self._indexing()):
            self.timeline.add(block)
        if not self._offsets:
            raise recording.no_ticks()
        self.end_s = max(self.timeline.end_s - recording.header.period_s, recording.header.period_s)
        self._abrupt_end = abrupt_end(recording.path)
        if self._abrupt_end:
            self.timeline.add_fault(self.end_s, block.ticks[-1].index, self._abrupt_end)
        self._load(0.0)

    def at(self, time_s: float) -> Moment:
        """The latest tick by then, with the seconds before it."""
        if not self._loaded_s[0] <= time_s <= self._loaded_s[1]:
            self._load(time_s)
        row, spans = max(int(self._signals.time_s.searchsorted(time_s + 1e-6)) - 1, 0), self.timeline.spans
        tick, snapshot = self._ticks[row], next(filter(None, reversed(self._snapshots[: row + 1])), b"")
        window = self._signals[: row + 1].between(self._signals.time_s[row] - WINDOW_S, math.inf)
        moment = Moment(tick, snapshot, window, f"{clock(time_s)}, tick {tick.index:,}")
        if self._abrupt_end and time_s > self.end_s - 1e-3:
            return moment._replace(instead=("Fault", self._abrupt_end))
        in_gap = spans[max(bisect.bisect(spans, time_s + 1e-6, key=lambda span: span.start_s) - 1, 0)].label == "gap"
        return moment._replace(instead=("Gap", "These ticks were not recorded.")) if in_gap else moment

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
