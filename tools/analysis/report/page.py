"""Lay a recording's summary out as one self-contained page."""

import time
from collections.abc import Sequence
from html import escape
from pathlib import Path

import numpy as np

from gaitd.analysis import caveats
from gaitd.analysis.report.charts import FULL, HALF, LABEL_COLOURS, Curve, Size, band, chart, clock, key, mode_bar
from gaitd.analysis.report.fault import ATTITUDE, TRACKING_KEY, VELOCITY, describe, fault_section, tracking_chart
from gaitd.analysis.report.feet import feet_charts, feet_note
from gaitd.analysis.report.layout import document, section, table, tiles
from gaitd.analysis.summary import Summary

TIMINGS = ("compute", "late", "CPU")
TIMING_ROWS = ("Compute: sensor state in to command out", "Late: deadline to waking", "CPU time of the whole tick")
OPEN_EVENTS = 14
BUSY_SHARE = 0.1  # of the travel of the joint that moves most


def render(summary: Summary) -> str:
    return _Page(summary).html()


class _Page:
    def __init__(self, summary: Summary) -> None:
        self.summary, self.header = summary, summary.header
        self.robot = summary.recording.setup.robot
        self.delay = summary.delay.result()
        self.drawn = [(each, each.signals) for each in summary.incidents if each.signals]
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
            *(fault_section(summary, *each, self.robot.safety) for each in self.drawn),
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
        doubts = [f"gaps in the recording, which the timeline marks: {line.n_gaps}"] * bool(line.n_gaps)
        doubts += caveats.of_file(recording)
        banners = [("warn", "<b>No fault in what the file holds</b>") if doubts else ("", "<b>No fault</b>")]
        if summary.incidents:
            first, count = summary.incidents[0], len(line.faults_s)
            others = f" There were {count:,} faults in all, of which {len(self.drawn)} are drawn below." * (count > 1)
            title = f"<b>Fault at {clock(first.time_s)}:</b> {escape(first.headline)}"
            banners = [("bad", f"{title}<p>{describe(first)}{others}</p>")]
        if shaking := summary.oscillation:
            banners.append(("warn", f"<b>Oscillation:</b> {escape(shaking.describe())}"))
        if notes := doubts + caveats.of_world(recording.setup):
            banners.append(("warn", caveats.as_sentences(notes)))
        return "".join(f'<div class="verdict {kind}">{text}</div>' for kind, text in banners)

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
                mode_bar(line, (0, line.end_s)),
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
        # The legs of a walk come first, and then the rest, each in the robot file's order.
        travel_rad = np.nansum(np.abs(np.diff(excerpt.target_rad, axis=0)), axis=0)
        order = np.argsort(travel_rad < BUSY_SHARE * travel_rad.max(), kind="stable")
        which, marks_s = "The busiest stretch", summary.timeline.faults_s
        if self.drawn and self.drawn[0][0].was_doing:
            which, excerpt = "Around the first fault", self.drawn[0][1]
        shown = order[travel_rad[order] >= BUSY_SHARE * travel_rad.max()].tolist()
        details = "".join(tracking_chart(self.header.joints[joint], excerpt, joint, marks_s) for joint in shown)
        during = f"{clock(excerpt.time_s[0], 1)} to {clock(excerpt.time_s[-1], 1)}"
        columns = [(summary.rms_error_rad, 3), (summary.max_error_rad, 3), (summary.max_torque_nm, 1)]
        columns += [(self.peak_c, 0), (self.delay.joint_s * 1e3, 0)]
        rows = [
            [escape(self.header.joints[joint]), *(_number(values[joint], digits) for values, digits in columns)]
            for joint in order
        ]
        headings = ("Joint", "RMS error, rad", "Largest error, rad", "Peak torque, N m", "Peak °C", "Delay, ms")
        return section(
            "Joint tracking",
            note,
            [self.whole("Largest error of any joint", "rad", "error_rad", [""], FULL)],
            f"<p>{which}, {during}, for the joints that moved most. {key(TRACKING_KEY)}</p>"
            f'<div class="charts">{details}</div>{table("numbers", headings, rows)}',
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
        size: Size,
        limit: float | None = None,
        columns: Sequence[int] | None = None,
    ) -> str:
        """A chart of the whole recording."""
        envelope, line = self.summary.envelopes[source], self.summary.timeline
        curves = [
            band(name, envelope, column) for name, column in zip(names, columns or range(len(names)), strict=True)
        ]
        return chart(title, unit, curves, (0, line.end_s), size, limit=limit, marks_s=line.faults_s)


def _swatch(label: str) -> str:
    return f'<i style="background:{LABEL_COLOURS.get(label, "transparent")}"></i>'


def _number(value: float, digits: int, unit: str = "") -> str:
    return f"{value:,.{digits}f}{unit}" if np.isfinite(value) else "&ndash;"
