"""Charts as inline SVG, so that a page needs no script and no network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import numpy as np

from gaitd.analysis.signals import Array
from gaitd.analysis.statistics import Envelope
from gaitd.analysis.timeline import Span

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
LEFT, RIGHT, TOP, BOTTOM = 46, 10, 8, 20
STRIP_PX, NAMES_PX = 15, 110
FULL, HALF, QUARTER = (1100, 170), (540, 170), (262, 124)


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
    span_s: tuple[float, float],
    size: tuple[int, int] = HALF,
    *,
    limit: float | None = None,
    marks_s: Sequence[float] = (),
    legend: bool = True,
) -> str:
    """Empty if no curve has a value. `limit` is drawn once the curves come near it, and `marks_s` are faults."""
    coloured = [(curve, curve.colour or COLOURS[i % len(COLOURS)]) for i, curve in enumerate(curves)]
    coloured = [(curve, colour) for curve, colour in coloured if np.isfinite(curve.values).any()]
    if not coloured:
        return ""
    width, height = size
    low = min(float(np.nanmin(curve.values)) for curve, _ in coloured)
    high = max(float(np.nanmax(curve.values if curve.high is None else curve.high)) for curve, _ in coloured)
    if limit is not None and abs(limit - (high if limit > high else low if limit < low else limit)) > abs(limit) * 0.6:
        limit = None
    if limit is not None:
        low, high = min(low, limit), max(high, limit)
    margin = max((high - low) * 0.06, abs(high) * 0.01, 1e-3) if high > low else max(abs(high) * 0.1, 0.1)
    low, high = low - margin, high + margin

    def y_of(values: Array | float) -> Array:
        return np.asarray(TOP + (high - values) / (high - low) * (height - TOP - BOTTOM))

    parts = _time_axis(span_s, width, TOP, height - BOTTOM)
    for value in _round_numbers(low, high, height // 36):
        y = y_of(value)
        parts.append(f'<path class="grid" d="M{LEFT} {y:.1f}H{width - RIGHT}"/>')
        parts.append(f'<text x="{LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{value + 0:.4g}</text>')
    for curve, colour in coloured:
        top = None if curve.high is None else y_of(curve.high)
        path = _path(_x_of(curve.time_s, span_s, width), y_of(curve.values), top)
        fill = "none" if top is None else colour
        parts.append(f'<path class="curve" stroke="{colour}" fill="{fill}" d="{path}"/>')
    if limit is not None:
        y = y_of(limit)
        parts.append(f'<path class="limit" d="M{LEFT} {y:.1f}H{width - RIGHT}"/>')
        parts.append(f'<text class="limit" x="{LEFT + 4}" y="{y + (13 if y < height / 2 else -4):.1f}">limit</text>')
    parts += [f'<path class="mark" d="M{_x_of(t, span_s, width):.1f} {TOP}V{height - BOTTOM}"/>' for t in marks_s]
    keys = key([(curve.name, colour) for curve, colour in coloured]) if legend else ""
    caption = f"<figcaption><b>{escape(title)}</b><small>{escape(unit)}</small>{keys}</figcaption>"
    return f'<figure class="w{width}">{caption}{_svg(title, width, height, parts)}</figure>'


def timeline(spans: Sequence[Span], span_s: tuple[float, float], width: int = FULL[0]) -> str:
    """A coloured bar. Faults and gaps are drawn last and never too thin to see."""
    bars: dict[str, set[tuple[int, int]]] = {label: set() for label in LABEL_COLOURS}
    for span, end_s in zip(spans, [*(span.start_s for span in spans[1:]), span_s[1]], strict=True):
        if end_s >= span_s[0] and span.start_s <= span_s[1]:
            start, end = _x_of(np.clip([span.start_s, end_s], *span_s), span_s, width).round().astype(int)
            bars[span.label].add((start, max(end - start, 3 if span.label in ("fault", "gap") else 1)))
    parts = _time_axis(span_s, width, 28, 32)
    for label, places in bars.items():
        if path := "".join(f"M{x} 2h{length}v26h-{length}z" for x, length in sorted(places)):
            parts.append(f'<path fill="{LABEL_COLOURS[label]}" d="{path}"><title>{label}</title></path>')
    keys = key([(label, LABEL_COLOURS[label]) for label, places in bars.items() if places])
    drawing = _svg("Mode", width, 52, parts)
    return f'<figure class="w{width}"><figcaption><b>Mode</b>{keys}</figcaption>{drawing}</figure>'


def strips(
    title: str, names: Sequence[str], time_s: Array, on: Array, span_s: tuple[float, float], width: int = FULL[0]
) -> str:
    """A bar for each column of `on`, filled where that is 1. Empty if there are none."""
    if not names:
        return ""
    inner, bottom = width - NAMES_PX + LEFT, STRIP_PX * len(names) + 2
    parts, x = _time_axis(span_s, inner, 0, bottom), _x_of(np.append(time_s, span_s[1]), span_s, inner)
    for row, name in enumerate(names):
        y, edges = STRIP_PX * row + 2, np.flatnonzero(np.diff(on[:, row] == 1, prepend=False, append=False))
        path = "".join(
            f"M{start:.1f} {y}H{end:.1f}v{STRIP_PX - 4}H{start:.1f}z" for start, end in x[edges].reshape(-1, 2)
        )
        parts.append(f'<text x="{LEFT - 6}" y="{y + 10}" text-anchor="end">{escape(name[-18:])}</text>')
        parts.append(f'<path fill="{COLOURS[2]}" d="{path}"/>')
    drawing = _svg(title, width, bottom + BOTTOM, [f'<g transform="translate({NAMES_PX - LEFT})">', *parts, "</g>"])
    return f'<figure class="w{width}"><figcaption><b>{escape(title)}</b></figcaption>{drawing}</figure>'


def key(entries: Sequence[tuple[str, str]]) -> str:
    items = "".join(
        f'<span><i style="background:{colour}"></i>{escape(name)}</span>' for name, colour in entries if name
    )
    return f'<span class="key">{items}</span>'


def _svg(title: str, width: int, height: int, parts: list[str]) -> str:
    return f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{escape(title)}">{"".join(parts)}</svg>'


def _x_of(time_s: Array | float, span_s: tuple[float, float], width: int) -> Array:
    share = np.clip((time_s - span_s[0]) / max(span_s[1] - span_s[0], 1e-6), 0, 1)
    return np.asarray(LEFT + share * (width - LEFT - RIGHT))


def _time_axis(span_s: tuple[float, float], width: int, top: int, bottom: int) -> list[str]:
    length_s, count = span_s[1] - span_s[0], width // 70
    steps_s = (0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)
    step_s = next((step for step in steps_s if length_s / step <= count + 1), math.ceil(length_s / count / 3600) * 3600)
    parts = []
    for n in range(math.ceil(span_s[0] / step_s), math.floor(span_s[1] / step_s) + 1):
        x = _x_of(n * step_s, span_s, width)
        parts.append(f'<path class="grid" d="M{x:.1f} {top}V{bottom}"/>')
        label = clock(n * step_s, (step_s < 1) + (step_s < 0.1))
        parts.append(f'<text x="{x:.1f}" y="{bottom + 15}" text-anchor="middle">{label}</text>')
    return parts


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
        pieces.append("M" + " ".join(f"{value:.1f}" for value in points.ravel()) + ("h.1" if top is None else "z"))
    return "".join(pieces)
