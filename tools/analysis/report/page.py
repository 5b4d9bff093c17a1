"""Lay a recording's summary out as one self-contained page."""

import time
from collections.abc import Sequence
from html import escape
from pathlib import Path

import numpy as np

from gaitd.analysis.report.charts import FULL, HALF, LABEL_COLOURS, Curve, band, chart, clock, key, timeline
from gaitd.analysis.report.fault import ATTITUDE, TRACKING_KEY, VELOCITY, describe, fault_section, tracking_chart
from gaitd.analysis.report.feet import feet_charts, feet_note
from gaitd.analysis.report.layout import document, section, table, tiles
from gaitd.analysis.summary import Summary

TIMINGS = ("compute", "late", "CPU")
TIMING_ROWS = ("Compute: sensor state in to command out", "Late: deadline to waking", "CPU time of the whole tick")
OPEN_EVENTS = 14


def render(summary: Summary) -> str:
    return _Page(summary).html()


class _Page:
    def __init__(self, summary: Summary) -> None:
        self.summary, self.header = summary, summary.header
        self.robot = summary.recording.setup.robot
        self.delay = summary.delay.result()
        self.peak_c = np.fmax.reduce(summary.envelopes["temperature_c"].high)

    def html(self) -> str:
        summary, header = self.summary, self.header
        started = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(header.started_unix_ns // 10**9))
        name = escape(summary.recording.path.name)
        body = [
            f"<h1>{escape(header.robot)} <span>with policy {escape(Path(header.policy).name)}</span></h1>",
            f"<p>{name}, started {started}</p>",
            self.verdict(),
            self.tiles(),
            self.modes(),
            *(fault_section(summary, incident, self.robot.safety) for incident in summary.incidents),
            self.attitude(),
            section("Feet and motion", feet_note(summary), feet_charts(summary)),
            self.tracking(),
            self.delays(),
            self.heat(),
            self.parameters(),
            self.timing(),
            f"<footer>Recorded by gaitd {escape(header.gaitd)} on {escape(header.machine)}. "
            "Charts of the whole recording show the lowest and highest value at each point.</footer>",
        ]
        return document(f"{escape(header.robot)}: {name}", body)

    def verdict(self) -> str:
        summary, recording, line = self.summary, self.summary.recording, self.summary.timeline
        banner = '<div class="verdict"><b>No fault</b></div>'
        if summary.incidents:
            first, more = summary.incidents[0], line.n_faults - 1
            others = f" {more} more followed; {len(summary.incidents) - 1} of them shown below." if more else ""
            banner = (
                f'<div class="verdict bad"><b>Fault at {clock(first.time_s)}:</b> {escape(first.cause)}'
                f"<p>{describe(first)}{others}</p></div>"
            )
        notes = {
            f"Gaps in the recording: {line.n_gaps}. The timeline marks them.": line.n_gaps,
            f"Damaged places in the file, which were skipped: {recording.damaged_places}.": recording.damaged_places,
            "The file was not closed: it is still being written, or was cut short.": not recording.closed,
        }
        if shaking := summary.oscillation:
            banner += f'<div class="verdict warn"><b>Oscillation:</b> {escape(shaking.describe())}</div>'
        text = " ".join(note for note, applies in notes.items() if applies)
        return banner + (f'<div class="verdict warn">{text}</div>' if text else "")

    def tiles(self) -> str:
        summary = self.summary
        tilt_deg = np.fmax.reduce(summary.envelopes["attitude_deg"].high[:, 2])
        compute = summary.timings[0]
        figures = {
            f"{summary.ticks:,} ticks at {1 / self.header.period_s:g} Hz": clock(summary.timeline.end_s, 0),
            "greatest tilt": _number(tilt_deg, 1, "°"),
            "hottest joint": _number(np.fmax.reduce(self.peak_c), 0, " °C"),
            "command to motion": _number(self.delay.median_s * 1e3, 0, " ms"),
            "compute, 99%": _number(compute.percentile_us(99) or np.nan, 0, " µs"),
            "missed ticks": f"{summary.missed_ticks:,}",
        }
        return tiles(figures)

    def modes(self) -> str:
        line = self.summary.timeline
        rows = [
            (clock(e.time_s), f"{e.tick:,}", _swatch(e.label) + e.label, escape(e.detail[:500])) for e in line.events
        ]
        which = (
            f"{len(rows)} events" if len(rows) == line.n_events else f"The first and last of {line.n_events:,} events"
        )
        events = table("events", ("Time", "Tick", "Event", "Why"), rows)
        return section(
            "Timeline",
            "",
            [
                timeline(line.spans, (0, line.end_s)),
                self.whole("Requested velocity", "m/s, rad/s", "requested", VELOCITY, FULL),
            ],
            f"<details{' open' * (len(rows) <= OPEN_EVENTS)}><summary>{which}</summary>{events}</details>",
        )

    def attitude(self) -> str:
        limit_deg = float(np.degrees(self.robot.safety.max_tilt_rad))
        drawing = self.whole("Body", "degrees", "attitude_deg", ATTITUDE, FULL, limit_deg)
        return section("Attitude", f"Tilt is the angle from upright. Its limit is {limit_deg:.0f}°.", [drawing])

    def tracking(self) -> str:
        summary, excerpt = self.summary, self.summary.excerpt
        assert excerpt is not None
        note = "A joint under impedance control makes torque by missing its target, so some error is normal."
        moving = np.fmax.reduce(excerpt.target_rad) > np.fmin.reduce(excerpt.target_rad)
        shown = np.flatnonzero(moving | ~moving.any()).tolist()
        details = "".join(tracking_chart(self.header.joints[joint], excerpt, joint) for joint in shown)
        during = f"{clock(excerpt.time_s[0], 1)} to {clock(excerpt.time_s[-1], 1)}"
        return section(
            "Joint tracking",
            note,
            [self.whole("Largest error of any joint", "rad", "error_rad", [""], FULL)],
            f'<p>The busiest stretch, {during}. {key(TRACKING_KEY)}</p><div class="charts">{details}</div>'
            + table(
                "numbers",
                ("Joint", "RMS error, rad", "Largest error, rad", "Peak torque, N m", "Peak °C", "Delay, ms"),
                zip(
                    map(escape, self.header.joints),
                    *(
                        [_number(value, 3) for value in values]
                        for values in (summary.rms_error_rad, summary.max_error_rad)
                    ),
                    [_number(value, 1) for value in summary.max_torque_nm],
                    [_number(value, 0) for value in self.peak_c],
                    [_number(value * 1e3, 0) for value in self.delay.joint_s],
                    strict=True,
                ),
            ),
        )

    def delays(self) -> str:
        delay, title = self.delay, "Delay from command to motion"
        if np.isnan(delay.median_s):
            return section(title, "Not measured: no joint followed a moving target for long enough.", [])
        period_ms = self.header.period_s * 1e3
        note = (
            f"Motion follows the targets by <b>{delay.median_s * 1e3:.0f} ms</b>, the median of "
            f"{np.isfinite(delay.joint_s).sum()} joints. That is the shift at which the two agree best, so it includes "
            "the time that a motor takes to move its leg."
        )
        if ticks := delay.torque_ticks:
            note += (
                f" Torque answers sooner: out to the motor and back to the sensors takes <b>{(ticks - 1) * period_ms:g}"
                f" to {ticks * period_ms:g} ms</b>."
            )
        curves = [Curve("", delay.lags_s, delay.correlation)]
        return section(
            title, note, [chart("Agreement at each shift", "correlation", curves, (0, delay.lags_s[-1]), FULL)]
        )

    def heat(self) -> str:
        safety, joints = self.robot.safety, self.header.joints
        hottest = np.argsort(-np.nan_to_num(self.peak_c), kind="stable")[:3].tolist()
        names = [joints[joint] for joint in hottest]
        voltage = self.whole("Lowest voltage", "V", "voltage_v", [""], HALF, safety.min_voltage_v or None)
        size = HALF if voltage else FULL
        heat = self.whole("Hottest joints", "°C", "temperature_c", names, size, safety.max_temperature_c, hottest)
        charts = [heat, voltage]
        note = f"The limit is {safety.max_temperature_c:g} °C." if any(charts) else "The motors reported neither."
        return section("Temperature and voltage", note, charts)

    def parameters(self) -> str:
        names = self.header.arrays["parameters"].columns[: self.summary.envelopes["parameters"].low.shape[1]]
        charts = [self.whole(name, "", "parameters", [""], HALF, None, [i]) for i, name in enumerate(names)]
        return section("Gait parameters", "" if names else "This policy has none.", charts)

    def timing(self) -> str:
        summary = self.summary
        if not any(histogram.max_us for histogram in summary.timings):
            return section("Tick timing", "None: this was recorded in simulated time.", [])
        rows = [
            (name, *(f"{us:,.0f}" for us in (*map(histogram.percentile_us, (50, 99, 99.9)), histogram.max_us)))
            for name, histogram in zip(TIMING_ROWS, summary.timings, strict=True)
        ]
        return section(
            "Tick timing",
            f"The period is {self.header.period_s * 1e6:,.0f} µs. Missed ticks: {summary.missed_ticks:,}.",
            [
                self.whole(title, "µs", "timing_us", [""], HALF, None, [i])
                for i, title in enumerate(("Compute", "Late"))
            ],
            table("numbers", ("µs", "Median", "99%", "99.9%", "Longest"), rows),
        )

    def whole(
        self,
        title: str,
        unit: str,
        source: str,
        names: Sequence[str],
        size: tuple[int, int],
        limit: float | None = None,
        columns: Sequence[int] | None = None,
    ) -> str:
        """A chart of the whole recording."""
        envelope, line = self.summary.envelopes[source], self.summary.timeline
        curves = [
            band(name, envelope, column) for name, column in zip(names, columns or range(len(names)), strict=True)
        ]
        marks_s = [incident.time_s for incident in self.summary.incidents]
        return chart(title, unit, curves, (0, line.end_s), size, limit=limit, marks_s=marks_s)


def _swatch(label: str) -> str:
    return f'<i style="background:{LABEL_COLOURS.get(label, "transparent")}"></i>'


def _number(value: float, digits: int, unit: str = "") -> str:
    return f"{value:,.{digits}f}{unit}" if np.isfinite(value) else "&ndash;"
