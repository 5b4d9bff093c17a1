"""Charts as inline SVG, so that a page needs no script and no network. `charts.css` goes with them.

Only the drawing stretches with the page. Text is placed by percentages, so it keeps its size on a phone.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gaitd.analysis.signals import Array
from gaitd.analysis.statistics import Envelope
from gaitd.analysis.timeline import Timeline

STYLE = Path(__file__).with_name("charts.css").read_text()
COLOURS = ("#2563eb", "#ea7a0c", "#0d9468", "#9333ea", "#db2777", "#64748b")
FAULT_COLOUR = "#dc2626"
LABEL_COLOURS = {
    "PlayDead": "#94a3b8",
    "rising": "#a5d8f3",
    "Standing": "#3b82f6",
    "Walking": "#16a34a",
    "walking in place": "#9be0b0",
    "frozen": "#a78bfa",
    "airborne": "#c026d3",
    "lowering": "#f6c560",
    "skill": "#14b8a6",
    "fault": FAULT_COLOUR,
    "gap": "#1f2937",
}
WIDTH = 1000  # of a drawing, in its own units
TOP_PX, BOTTOM_PX, STRIP_PX = 8, 20, 15
FEW_LABELS = 5  # of more, a narrow chart shows every second one
Span = tuple[float, float]


class Size(NamedTuple):
    kind: str  # its share of a wide page
    height_px: int
    n_labels: int  # of times, at most
    n_readings: int  # places that show their values when pointed at


FULL, HALF, QUARTER = Size("full", 170, 10, 60), Size("half", 170, 8, 40), Size("quarter", 124, 4, 20)


@dataclass
class Curve:
    """A line, or with `high` the band between each instant's extremes."""

    name: str
    time_s: Array
    values: Array
    high: Array | None = None
    colour: str | None = None


def band(name: str, envelope: Envelope, column: int) -> Curve:
    return Curve(name, envelope.time_s, envelope.low[:, column], envelope.high[:, column])


def clock(time_s: float, digits: int = 2) -> str:
    """Seconds, or minutes and seconds from one minute on."""
    if round(time_s, digits) < 60:
        return f"{time_s:.{digits}f} s"
    minutes, seconds = divmod(round(time_s, digits), 60)
    hours, minutes = divmod(int(minutes), 60)
    return (f"{hours}:{minutes:02}" if hours else f"{minutes}") + f":{seconds:0{digits + 2 + bool(digits)}.{digits}f}"


def chart(
    title: str,
    unit: str,
    curves: Sequence[Curve],
    span_s: Span,
    size: Size = HALF,
    *,
    limit: float | None = None,
    marks_s: Sequence[float] = (),
    legend: bool = True,
    least_span: float = 0.0,
) -> str:
    """Empty if no curve has a value. `limit` is drawn once the curves come near it, and `marks_s` are faults.

    `least_span` keeps the scale from zooming in on noise.
    """
    coloured = [(curve, curve.colour or COLOURS[i % len(COLOURS)]) for i, curve in enumerate(curves)]
    coloured = [(curve, colour) for curve, colour in coloured if np.isfinite(curve.values).any()]
    if not coloured:
        return ""
    low = min(float(np.nanmin(curve.values)) for curve, _ in coloured)
    high = max(float(np.nanmax(curve.values if curve.high is None else curve.high)) for curve, _ in coloured)
    if limit is not None and abs(limit - (high if limit > high else low if limit < low else limit)) > abs(limit) * 0.6:
        limit = None
    if limit is not None:
        low, high = min(low, limit), max(high, limit)
    margin = max((high - low) * 0.06, abs(high) * 0.01, 1e-3) if high > low else max(abs(high) * 0.1, 0.1)
    margin = max(margin, (least_span - high + low) / 2)
    low, high, bottom = low - margin, high + margin, size.height_px - BOTTOM_PX

    def y_of(values: Array | float) -> Array:
        return np.asarray(TOP_PX + (high - values) / (high - low) * (bottom - TOP_PX))

    paths, texts = _time_axis(span_s, size.n_labels, TOP_PX, bottom)
    for value in _round_numbers(low, high, size.height_px // 36):
        paths.append(f'<path class="grid" d="M0 {y_of(value):.1f}H{WIDTH}"/>')
        texts.append(f'<text x="-6" y="{y_of(value) + 4:.1f}" text-anchor="end">{value + 0:.4g}</text>')
    for curve, colour in coloured:
        top = None if curve.high is None else y_of(curve.high)
        path = _path(_x_of(curve.time_s, span_s), y_of(curve.values), top)
        paths.append(f'<path class="curve" stroke="{colour}" fill="{"none" if top is None else colour}" d="{path}"/>')
    if limit is not None:
        y = y_of(limit)
        paths.append(f'<path class="limit" d="M0 {y:.1f}H{WIDTH}"/>')
        texts.append(f'<text class="limit" x="4" y="{y + (13 if y < bottom / 2 else -4):.1f}">limit</text>')
    paths.append(_lines("mark", marks_s, span_s, TOP_PX, bottom))
    keys = key([(curve.name, colour) for curve, colour in coloured]) if legend else ""
    readings = _readings([curve for curve, _ in coloured], span_s, size.n_readings)
    return _figure(size.kind, title, f"<small>{escape(unit)}</small>{keys}", size.height_px, paths, texts, readings)


def mode_bar(line: Timeline, span_s: Span, cursor_s: float | None = None) -> str:
    """Every fault and gap also gets a line, so that none is too short to see."""
    bars: dict[str, set[tuple[int, int]]] = {label: set() for label in LABEL_COLOURS}
    starts_s = np.array([span.start_s for span in line.spans] + [span_s[1]])
    edges = _x_of(starts_s, span_s).round().astype(int).tolist()
    for at in np.flatnonzero((starts_s[1:] >= span_s[0]) & (starts_s[:-1] <= span_s[1])).tolist():
        bars[line.spans[at].label].add((edges[at], max(edges[at + 1] - edges[at], 1)))
    paths, texts = _time_axis(span_s, FULL.n_labels, 28, 32)
    for label, places in bars.items():
        if path := "".join(f"M{x} 4h{length}v24h-{length}z" for x, length in sorted(places)):
            paths.append(f'<path fill="{LABEL_COLOURS[label]}" d="{path}"><title>{label}</title></path>')
    paths.append(_lines("gap", [span.start_s for span in line.spans if span.label == "gap"], span_s, 4, 28))
    paths.append(faults := _lines("onset", line.faults_s, span_s, 0, 32))
    paths.append(_lines("cursor", [] if cursor_s is None else [cursor_s], span_s, 0, 32))
    labels = [label for label, places in bars.items() if places or (label == "fault" and faults)]
    return _figure("full modes", "Mode", key([(label, LABEL_COLOURS[label]) for label in labels]), 52, paths, texts)


def strips(title: str, names: Sequence[str], time_s: Array, on: Array, span_s: Span) -> str:
    """A bar for each column of `on`, filled where that is 1. Empty if there are none."""
    if not names:
        return ""
    bottom, x = STRIP_PX * len(names) + 2, _x_of(np.append(time_s, span_s[1]), span_s)
    paths, texts = _time_axis(span_s, HALF.n_labels, 0, bottom)
    for row, name in enumerate(names):
        y, edges = STRIP_PX * row + 2, np.flatnonzero(np.diff(on[:, row] == 1, prepend=False, append=False))
        path = "".join(
            f"M{start:.1f} {y}H{end:.1f}v{STRIP_PX - 4}H{start:.1f}z" for start, end in x[edges].reshape(-1, 2)
        )
        texts.append(f'<text x="-6" y="{y + 10}" text-anchor="end">{escape(name[-18:])}</text>')
        paths.append(f'<path fill="{COLOURS[2]}" d="{path}"/>')
    return _figure("full strips", title, "", bottom + BOTTOM_PX, paths, texts)


def key(entries: Sequence[tuple[str, str]]) -> str:
    items = "".join(
        f'<span><i style="background:{colour}"></i>{escape(name)}</span>' for name, colour in entries if name
    )
    return f'<span class="key">{items}</span>'


def _figure(
    kind: str, title: str, caption: str, height_px: int, paths: list[str], texts: list[str], readings: str = ""
) -> str:
    return (
        f'<figure class="chart {kind}"><figcaption><b>{escape(title)}</b>{caption}</figcaption><div class="plot">'
        f'<svg width="100%" height="{height_px}" role="img" aria-label="{escape(title)}">'
        f'<svg viewBox="0 0 {WIDTH} {height_px}" preserveAspectRatio="none">{"".join(paths)}</svg>{"".join(texts)}'
        f"</svg>{readings}</div></figure>"
    )


def _readings(curves: Sequence[Curve], span_s: Span, count: int) -> str:
    """A line gives its last sample in each stretch of time, and a band its extremes there."""
    edges_s = np.linspace(*span_s, count + 1) + 1e-9
    parts: list[list[str]] = [[] for _ in range(count)]
    for curve in curves:
        ends = curve.time_s.searchsorted(edges_s).tolist()
        for part, start, end in zip(parts, ends, ends[1:], strict=False):
            values = curve.values[max(end - 1, 0) if curve.high is None else min(start, max(end - 1, 0)) : end]
            if math.isfinite(low := np.fmin.reduce(values, initial=np.inf)):
                high = low if curve.high is None else np.fmax.reduce(curve.high[end - len(values) : end])
                part.append(f"{curve.name} {low + 0:.3g}".strip() + f" to {high:.3g}" * bool(high > low))
    texts = (f"{clock(at_s)}: {', '.join(part) or 'no value'}" for at_s, part in zip(edges_s[1:], parts, strict=True))
    return '<div class="readings">' + "".join(f'<u data-text="{escape(text)}"></u>' for text in texts) + "</div>"


def _x_of(time_s: Array | float, span_s: Span) -> Array:
    return np.asarray(WIDTH * np.clip((time_s - span_s[0]) / max(span_s[1] - span_s[0], 1e-6), 0, 1))


def _lines(kind: str, times_s: Sequence[float], span_s: Span, top_px: int, bottom_px: int) -> str:
    inside_s = np.array([time_s for time_s in times_s if span_s[0] <= time_s <= span_s[1]])
    path = "".join(f"M{x:.1f} {top_px}V{bottom_px}" for x in np.unique(_x_of(inside_s, span_s).round(1)))
    return path and f'<path class="{kind}" d="{path}"/>'


def _time_axis(span_s: Span, count: int, top_px: int, bottom_px: int) -> tuple[list[str], list[str]]:
    length_s = span_s[1] - span_s[0]
    steps_s = (0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)
    step_s = next((step for step in steps_s if length_s / step < count), math.ceil(length_s / count / 3600) * 3600)
    numbers, texts = range(math.ceil(span_s[0] / step_s), math.floor(span_s[1] / step_s) + 1), []
    for n in numbers:
        spare, label = n % 2 and len(numbers) > FEW_LABELS, clock(n * step_s, (step_s < 1) + (step_s < 0.1))
        place = f'x="{100 * _x_of(n * step_s, span_s) / WIDTH:.1f}%" y="{bottom_px + 15}"'
        texts.append(f'<text class="time{" spare" * spare}" {place}>{label}</text>')
    return [_lines("grid", [n * step_s for n in numbers], span_s, top_px, bottom_px)], texts


def _round_numbers(low: float, high: float, count: int) -> list[float]:
    power = 10 ** math.floor(math.log10((high - low) / count))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= count + 1)
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _path(x: Array, y: Array, top: Array | None) -> str:
    """It breaks wherever there is no value."""
    edges = np.flatnonzero(np.diff(np.isfinite(y), prepend=False, append=False))
    pieces = []
    for start, end in edges.reshape(-1, 2):
        points = np.column_stack([x, y])[start:end]
        if top is not None:
            points = np.vstack([points, np.column_stack([x, top])[start:end][::-1]])
        numbers = " ".join(f"{value:.1f}" for value in points.ravel().tolist())
        pieces.append(f"M{numbers}{'h.1' if top is None else 'z'}")
    return "".join(pieces)
