"""The report's section on one fault and the seconds before it."""

from collections.abc import Sequence
from html import escape

import numpy as np

from gaitd.analysis.report.charts import COLOURS, HALF, QUARTER, Curve, chart, clock, key, mode_bar
from gaitd.analysis.signals import Array, Signals, held_requests
from gaitd.analysis.summary import Incident, Summary
from gaitd.runtime.robot import Safety

ATTITUDE = ("roll", "pitch", "tilt")
VELOCITY = ("forward", "left", "yaw")
TRACKING_KEY = (("target", COLOURS[1]), ("measured", COLOURS[0]))


def named_joint(fault: str | None, joints: Sequence[str]) -> int | None:
    """A fault about a joint starts with its name."""
    return next((index for index, name in enumerate(joints) if fault and fault.startswith(f"{name}: ")), None)


def tracking_chart(name: str, signals: Signals, joint: int, marks_s: Sequence[float] = ()) -> str:
    curves = [
        Curve(label, signals.time_s, values[:, joint], colour=colour)
        for (label, colour), values in zip(TRACKING_KEY, (signals.target_rad, signals.pos_rad), strict=True)
    ]
    return chart(name, "rad", curves, (signals.time_s[0], signals.time_s[-1]), QUARTER, marks_s=marks_s, legend=False)


def fault_section(summary: Summary, incident: Incident, signals: Signals, safety: Safety) -> str:
    title = f"<h2>Fault at {clock(incident.time_s)}: {escape(incident.headline)}</h2>"
    joints, marks_s = summary.header.joints, [incident.time_s]
    span_s = signals.time_s[0], signals.time_s[-1]

    def draw(title: str, unit: str, names: Sequence[str], values: Array, limit: float | None = None) -> str:
        curves = [Curve(name, signals.time_s, column) for name, column in zip(names, values.T, strict=True)]
        return chart(title, unit, curves, span_s, HALF, limit=limit, marks_s=marks_s)

    before = signals.between(incident.time_s - 1, incident.time_s)
    strain_rad = np.nan_to_num(np.fmax.reduce(np.abs(before.target_rad - before.pos_rad), initial=0))
    if (culprit := named_joint(incident.cause, joints)) is not None:
        strain_rad[culprit] = np.inf
    worst = np.argsort(-strain_rad, kind="stable")[:4]
    charts = [
        mode_bar(summary.timeline, span_s),
        draw("Attitude", "degrees", ATTITUDE, signals.attitude_deg, float(np.degrees(safety.max_tilt_rad))),
        draw("Turn rate", "rad/s", "xyz", signals.gyro_rad_s),
        draw("Requested velocity", "m/s, rad/s", VELOCITY, held_requests(signals.time_s, signals.requested)),
        draw("Torque", "N m", [joints[joint] for joint in worst[:3]], signals.torque_nm[:, worst[:3]]),
    ]
    if signals.age_ms.any():
        limit_ms = safety.max_sample_age_s * 1e3
        charts.append(draw("Age of samples", "ms", ("IMU", "oldest joint"), signals.age_ms, limit_ms))
    if signals.timing_us.any():
        charts.append(draw("Tick timing", "µs", ("compute", "late"), signals.timing_us[:, :2]))
    if culprit is not None:
        name, one = [joints[culprit]], slice(culprit, culprit + 1)
        charts.append(draw("Temperature", "°C", name, signals.temperature_c[:, one], safety.max_temperature_c))
        charts.append(draw("Voltage", "V", name, signals.voltage_v[:, one], safety.min_voltage_v or None))
    tracking = "".join(tracking_chart(joints[joint], signals, joint, marks_s) for joint in worst)
    which = "The joint that the fault names, then those" if culprit is not None else "The joints"
    caught = " What follows it is the doing of the simulator's harness." * summary.recording.setup.has_harness
    return (
        f'<section class="fault">{title}<p>{describe(incident)} The red line is that tick.{caught}</p>'
        f'<div class="charts">{"".join(charts)}</div>'
        f"<p>{which} furthest from their targets in the last second. {key(TRACKING_KEY)}</p>"
        f'<div class="charts">{tracking}</div></section>'
    )


def describe(incident: Incident) -> str:
    if incident.was_doing is None:
        return f"It was latched by tick {incident.tick:,}, the first in this file. Its start may be in an earlier one."
    doing = "in PlayDead" if incident.was_doing in ("PlayDead", "fault") else incident.was_doing.lower()
    return f"On tick {incident.tick:,}, while the robot was {doing}."
