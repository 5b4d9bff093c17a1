"""The changes of mode, faults, refusals and gaps in a recording."""

from typing import NamedTuple

from gaitd.analysis.signals import label_of
from gaitd.runtime.protocol.messages import Status
from gaitd.runtime.recording.blocks import Block

MAX_EVENTS = 200  # the first, and the latest


class Span(NamedTuple):
    start_s: float
    label: str  # a mode, a transition, "fault" or "gap"; it lasts until the next span


class Event(NamedTuple):
    time_s: float
    tick: int
    label: str
    detail: str


class Timeline:
    def __init__(self) -> None:
        self.spans: list[Span] = []
        self.events: list[Event] = []
        self.faults_s: list[float] = []
        self.n_events = self.n_gaps = 0
        self.end_s = 0.0
        self._status: Status | None = None
        self._refusal: str | None = None

    def add(self, block: Block) -> list[tuple[int, str | None]]:
        """Returns the row of each new fault, and what the robot was doing."""
        onsets = []
        if gap := block.gap:
            self.n_gaps += 1
            self._span(self.end_s, "gap")
            lost = "Ticks are" if gap.ticks is None else f"{gap.ticks:,} ticks are"
            self._event(Event(self.end_s, gap.before_tick, "gap", f"{lost} missing: {gap.cause}"))
        for row, tick in enumerate(block.ticks):
            status, before = tick.status, self._status
            if row == 0 or status != before:
                time_s, label = block.time_s.item(row), label_of(status)
                if status.fault and status.fault != (before and before.fault):
                    onsets.append((row, label_of(before) if before else None))
                    self.add_fault(time_s, tick.index, status.fault)
                elif before is None or label != label_of(before):
                    cleared = before and before.fault and not status.fault
                    self._event(Event(time_s, tick.index, label, "reset" if cleared else status.reason))
                self._span(time_s, label)
                self._status = status
            if tick.request and tick.refusal != self._refusal:
                self._refusal = tick.refusal
                if tick.refusal:
                    self._event(
                        Event(block.time_s.item(row), tick.index, "refused", f"{tick.request.op}: {tick.refusal}")
                    )
        self.end_s = block.time_s.item(-1) + block.header.period_s
        return onsets

    def add_fault(self, time_s: float, tick: int, cause: str) -> None:
        self.faults_s.append(time_s)
        self._event(Event(time_s, tick, "fault", cause))

    def _span(self, start_s: float, label: str) -> None:
        if not self.spans or self.spans[-1].label != label:
            self.spans.append(Span(start_s, label))

    def _event(self, event: Event) -> None:
        self.n_events += 1
        self.events.append(event)
        if len(self.events) > MAX_EVENTS:
            del self.events[MAX_EVENTS // 2]
