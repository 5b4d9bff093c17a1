"""The last seconds as curves. Where nothing was measured, nothing is drawn."""

from collections.abc import Sequence
from html import escape

import numpy as np

from gaitd.analysis.report.charts import COLOURS, HALF, Curve, chart, strips
from gaitd.analysis.report.fault import ATTITUDE, TRACKING_KEY
from gaitd.analysis.report.feet import MOTIONS, SOURCES
from gaitd.analysis.signals import Array, Signals
from gaitd.kernels.estimation.estimate import WHY_LOST
from gaitd.runtime.recording.format import Header

WINDOW_S = 5.0
SIZE = HALF._replace(height_px=118, n_readings=50)
# Each is a field of Signals, and its column, or None for the chosen joint's.
OTHERS: dict[str, tuple[str, int | None]] = {
    "joint torque, N m": ("torque_nm", None),
    "joint speed, rad/s": ("vel_rad_s", None),
    "joint temperature, °C": ("temperature_c", None),
    "joint voltage, V": ("voltage_v", None),
    "yaw rate, rad/s": ("gyro_rad_s", 2),
    "load on the feet, robot weights": ("load", 0),
    "estimated speed forward, m/s": ("estimated", 0),
    "estimated speed left, m/s": ("estimated", 1),
    "compute, µs": ("timing_us", 0),
    "late, µs": ("timing_us", 1),
}


def others_of(header: Header) -> dict[str, tuple[str, int | None]]:
    return OTHERS | {name: ("parameters", column) for column, name in enumerate(header.arrays["parameters"].columns)}


def of_body(header: Header, signals: Signals) -> str:
    ago_s = signals.time_s - signals.time_s[-1]
    feet = strips("Feet on the ground", header.feet, ago_s, signals.contacts, (-WINDOW_S, 0))
    attitude = _plot(
        "Attitude", "degrees", signals, list(zip(ATTITUDE, COLOURS, strict=False)), signals.attitude_deg, 2
    )
    return feet + _motion(signals) + attitude


def of_joint(header: Header, signals: Signals, name: str) -> str:
    joint = header.joints.index(name)
    angles_rad = np.column_stack([signals.target_rad[:, joint], signals.pos_rad[:, joint]])
    return _plot(name, "rad", signals, TRACKING_KEY, angles_rad, 0.1)


def of_other(header: Header, signals: Signals, joint: str, name: str) -> str:
    field, column = others_of(header)[name]
    values = getattr(signals, field)[:, [header.joints.index(joint) if column is None else column]]
    if field == "timing_us" and not signals.timing_us.any():  # simulated time is not timed
        values = np.full_like(values, np.nan)
    title, _, unit = (name.replace("joint", joint) if column is None else name).rpartition(", ")
    return _plot(title or unit, title and unit, signals, [("", COLOURS[2])], values, 0.02)


def _plot(title: str, unit: str, signals: Signals, key: Sequence[tuple[str, str]], values: Array, least: float) -> str:
    ago_s = signals.time_s - signals.time_s[-1]
    curves = [Curve(name, ago_s, column, colour=colour) for (name, colour), column in zip(key, values.T, strict=True)]
    return chart(title, unit, curves, (-WINDOW_S, 0), SIZE, least_span=least) or (
        f'<div style="height:{SIZE.height_px + 20}px"><b>{escape(title)}</b>: no value in the last {WINDOW_S:g} s</div>'
    )


def _motion(signals: Signals) -> str:
    """A row for each source that has a value now."""
    rows = {}
    for source in SOURCES:
        if np.isfinite(values := getattr(signals, source)[-1, [column for *_, column in MOTIONS]]).any():
            rows[source] = "".join(f"<td>{value:+.2f}</td>" if np.isfinite(value) else "<td></td>" for value in values)
    if why := WHY_LOST.get(int(np.nan_to_num(signals.lost[-1]))):
        rows = {SOURCES[0]: f'<td colspan="4">lost: {why}</td>'} | rows
    headings = "".join(f"<th>{title.split()[1]}, {unit}</th>" for title, unit, _ in MOTIONS)
    lines = "".join(f"<tr><td><b>{source}</b></td>{cells}</tr>" for source, cells in rows.items())
    return lines and f"<table><tr><th></th>{headings}</tr>{lines}</table>"
