"""What happened in a recording, gathered in one pass and in bounded memory."""

import collections
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gaitd.analysis.delay import DelayMeter
from gaitd.analysis.oscillation import Oscillation, OscillationFinder
from gaitd.analysis.signals import Array, Signals, held_requests, label_of, signals_of
from gaitd.analysis.statistics import Envelope, Histogram
from gaitd.analysis.timeline import MAX_EVENTS, Timeline
from gaitd.kernels.schema.errors import InputError
from gaitd.runtime.protocol.messages import LEASE_S, Tick
from gaitd.runtime.recording.blocks import Block, blocks, clock_s
from gaitd.runtime.recording.ending import abrupt_end
from gaitd.runtime.recording.folder import previous_path
from gaitd.runtime.recording.reader import Recording

BEFORE_FAULT_S, AFTER_FAULT_S = 5.0, 1.0
EXCERPT_S = 4.0
UPRIGHT_DEG = 15.0
LATEST_DRAWN = 3  # incidents, after the first
FALL_S = 2.0  # from within the limit of tilt until the fault
MAX_RECENT_TICKS = 6000


@dataclass
class Incident:
    time_s: float
    tick: int
    cause: str
    was_doing: str | None  # None if the fault was already latched on the first tick
    signals: Signals | None = None  # around it, if it is among those that are drawn
    fell: bool = False

    @property
    def headline(self) -> str:
        return "the robot fell: " * self.fell + self.cause


class Summary:
    def __init__(self, recording: Recording) -> None:
        self.recording, self.header = recording, recording.header
        n_joints = len(self.header.joints)
        self.timeline = Timeline()
        self.incidents: list[Incident] = []  # the first and the latest
        self.envelopes: dict[str, Envelope] = {}
        self.timings = [Histogram() for _ in range(3)]
        self.delay = DelayMeter(n_joints, self.header.period_s)
        self._oscillations = OscillationFinder(recording.setup, self.header.period_s)
        self.ticks = self.missed_ticks = self.airborne_ticks = self.lost_ticks = 0
        self.max_error_rad, self.max_torque_nm = np.full((2, n_joints), np.nan)
        self._error_squares, self._error_counts = np.zeros((2, n_joints))
        self.excerpt: Signals | None = None  # the seconds with the most motion
        self._excerpt_motion = -np.inf
        self._recent: Signals | None = None
        for block in blocks(self.header, recording.events()):
            self._add(block)
        if not self.ticks:
            raise recording.no_ticks()
        if cause := abrupt_end(recording.path):
            self._add_abrupt_end(block, cause)
        if self.incidents and self.incidents[0].time_s < BEFORE_FAULT_S:
            self._add_lead_up(self.incidents[0])

    @property
    def rms_error_rad(self) -> Array:
        return np.sqrt(self._error_squares / np.where(self._error_counts, self._error_counts, np.nan))

    @property
    def oscillation(self) -> Oscillation | None:
        return self._oscillations.result(self.delay.result().torque_ticks)

    def _add(self, block: Block) -> None:
        new = signals_of(block)
        n_new, start_s, end_s = len(new), new.time_s[0], new.time_s[-1]
        self.ticks += n_new
        self.missed_ticks += int(np.nan_to_num(block.state["body"]["missed_ticks"]).clip(0, 1e9).sum())
        self.airborne_ticks += sum(tick.status.airborne for tick in block.ticks)
        self.lost_ticks += int(((new.lost > 0) & (block.command["power"] != 0)).sum())
        kept = self._recent and self._recent.between(start_s - BEFORE_FAULT_S - AFTER_FAULT_S, np.inf)
        self._recent = recent = kept[-MAX_RECENT_TICKS:] + new if kept else new
        for row, was_doing in self.timeline.add(block):
            tick = block.ticks[row]
            self._add_incident(Incident(new.time_s[row], tick.index, str(tick.status.fault), was_doing))
        for incident in self.incidents:
            if incident.time_s + AFTER_FAULT_S >= start_s:
                incident.signals = recent.between(incident.time_s - BEFORE_FAULT_S, incident.time_s + AFTER_FAULT_S)
                incident.fell = self._fell(incident, incident.signals)
        self._thin_out()

        # A target is sent after its tick's sample, so it is the next sample that answers it.
        unbroken = new if block.gap else recent[-n_new - self.delay.history_ticks :]
        error_rad = np.full_like(new.pos_rad, np.nan)
        answered = np.abs(unbroken.pos_rad[1:] - unbroken.target_rad[:-1])[-n_new:]
        error_rad[n_new - len(answered) :] = answered
        self._error_squares += np.nansum(error_rad**2, axis=0)
        self._error_counts += np.isfinite(error_rad).sum(axis=0)
        self.max_error_rad = np.fmax(self.max_error_rad, np.fmax.reduce(error_rad))
        self.max_torque_nm = np.fmax(self.max_torque_nm, np.fmax.reduce(np.abs(new.torque_nm)))
        self.delay.add(unbroken)
        self._oscillations.add(block, new)

        leased = recent.between(start_s - LEASE_S, end_s)
        curves = {
            "attitude_deg": new.attitude_deg,
            "requested": held_requests(leased.time_s, leased.requested)[-n_new:],
            "error_rad": np.fmax.reduce(error_rad, axis=1, keepdims=True),
            "load": new.load,
            "estimated": new.estimated,
            "streamed": new.streamed,
            "temperature_c": new.temperature_c,
            "voltage_v": np.fmin.reduce(new.voltage_v, axis=1, keepdims=True),
            "parameters": new.parameters[:, :16],
            "timing_us": new.timing_us,
        }
        for name, values in curves.items():
            if name not in self.envelopes:
                self.envelopes[name] = Envelope(values.shape[1], 2 * self.header.period_s)
            self.envelopes[name].add(new.time_s, values)
        for histogram, values_us in zip(self.timings, new.timing_us.T, strict=True):
            histogram.add(values_us)
        self._choose_excerpt(recent)

    def _add_incident(self, incident: Incident) -> None:
        self.incidents.append(incident)
        if len(self.incidents) > MAX_EVENTS:
            del self.incidents[MAX_EVENTS // 2]

    def _thin_out(self) -> None:
        for incident in self.incidents[1:-LATEST_DRAWN]:
            incident.signals = None

    def _fell(self, incident: Incident, signals: Signals) -> bool:
        """Whether it tipped past its limit, just before the fault or once that had cut the power."""
        limit_deg = np.degrees(self.recording.setup.robot.safety.max_tilt_rad)
        tilt_deg = signals.between(incident.time_s - FALL_S, np.inf).attitude_deg[:, 2]
        was_up = incident.was_doing not in (None, "PlayDead", "fault")
        return was_up and bool((np.logical_or.accumulate(tilt_deg < limit_deg) & (tilt_deg > limit_deg)).any())

    def _add_abrupt_end(self, last_block: Block, cause: str) -> None:
        assert self._recent is not None
        time_s, tick = last_block.time_s.item(-1), last_block.ticks[-1]
        self.timeline.add_fault(time_s, tick.index, cause)
        lead_up = self._recent.between(time_s - BEFORE_FAULT_S, np.inf)
        self._add_incident(Incident(time_s, tick.index, cause, label_of(tick.status), lead_up))
        self._thin_out()

    def _choose_excerpt(self, recent: Signals) -> None:
        n_ticks = min(len(recent), round(EXCERPT_S / self.header.period_s))
        steps = np.nansum(np.abs(np.diff(recent.target_rad, axis=0, prepend=np.nan)), axis=1)
        # Favour steady stepping over a stumble, which a fault's own section shows.
        steps = np.where(recent.attitude_deg[:, 2] > UPRIGHT_DEG, -10, np.sqrt(steps))
        motion = np.convolve(steps, np.ones(n_ticks), "valid")
        if motion[start := int(motion.argmax())] > self._excerpt_motion:
            self._excerpt_motion, self.excerpt = motion[start], recent[start : start + n_ticks]

    def _add_lead_up(self, incident: Incident) -> None:
        """A fault soon after a rotation has its cause in the file before."""
        first = next(self.recording.ticks())
        path = previous_path(self.recording.path)
        if incident.signals and (earlier := path and self._tail_of(path, first)):
            parts = [*map(signals_of, blocks(self.header, earlier, clock_s(first))), incident.signals]
            incident.signals = sum(parts[1:], parts[0]).between(incident.time_s - BEFORE_FAULT_S, np.inf)
            incident.fell = self._fell(incident, incident.signals)

    def _tail_of(self, path: Path, first: Tick) -> list[Tick]:
        try:
            previous = Recording(path)
            if previous.header.arrays != self.header.arrays:
                return []
            n_ticks = min(round(BEFORE_FAULT_S / self.header.period_s), MAX_RECENT_TICKS)
            tail = list(collections.deque(previous.ticks(), n_ticks))
        except InputError:
            return []
        return tail if tail and tail[-1].index + 1 == first.index else []
