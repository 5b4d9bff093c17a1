"""What the live view and the playback share: the figure, the mode and fault, and plots of the last seconds."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

import mujoco
import numpy as np
import viser
from viser import uplot

from gaitd.analysis.report.charts import COLOURS, FAULT_COLOUR, LABEL_COLOURS, key, strips
from gaitd.analysis.report.fault import ATTITUDE, TRACKING_KEY, named_joint
from gaitd.analysis.report.feet import MOTIONS, SOURCES
from gaitd.analysis.signals import Array, Signals, held_requests, label_of
from gaitd.analysis.viewer.figure import Figure
from gaitd.kernels.estimation.estimate import WHY_LOST
from gaitd.kernels.schema.chain import Chain
from gaitd.runtime.protocol.messages import Status
from gaitd.runtime.recording.format import Header

WINDOW_S = 5.0
FRAME_S = 1 / 30
PANEL_PX = 440
STYLE = """<style>
.gaitd { padding: 2px 12px 8px; font-size: 13px; overflow-wrap: anywhere; }
.gaitd figure { margin: 0; } .gaitd svg { display: block; width: 100%; overflow: visible; }
.gaitd text { font-size: 11px; fill: #5b6779; } .gaitd .grid { stroke: #ccd3dd; }
.gaitd figcaption { display: flex; gap: 6px; align-items: baseline; } .gaitd b { white-space: nowrap; }
.gaitd small, .gaitd .key { color: #5b6779; font-size: 11px; }
.gaitd .key { margin-left: auto; text-align: right; } .gaitd .key span { display: inline-block; margin-left: 8px; }
.gaitd i { display: inline-block; width: 9px; height: 9px; margin-right: 4px; border-radius: 3px; }
.gaitd .mode { font-size: 21px; font-weight: 700; } .gaitd .mode i { width: 15px; height: 15px; margin-right: 8px; }
.gaitd .why { min-height: 30px; margin-top: 4px; padding: 5px 10px; border-radius: 6px; background: #f1f4f8; }
.gaitd table { width: 100%; margin-top: 4px; font-variant-numeric: tabular-nums; table-layout: fixed; }
.gaitd th { color: #5b6779; font-size: 11px; font-weight: 400; } .gaitd :is(th, td) + * { text-align: right; }
.gaitd.caption { padding-bottom: 0; }
</style>"""


def html(content: str, kind: str = "") -> str:
    return f'<div class="gaitd {kind}">{content}</div>'


class Display:
    """Nothing in it can send a request. `controls` is an empty place under the mode, for a scrubber."""

    def __init__(
        self, server: viser.ViserServer, header: Header, model: mujoco.MjModel | None, chain: Chain | None = None
    ) -> None:
        self._server, self._header, gui = server, header, server.gui
        server.scene.reset()
        gui.reset()
        gui.configure_theme(show_logo=False, show_share_button=False, brand_color=(37, 99, 235))
        gui.set_panel_label(f"{header.robot}, policy {Path(header.policy).name}")
        gui.main_panel.dock_right()
        gui.main_panel.set_width(PANEL_PX)
        self.figure = Figure(server, model, chain)
        gui.add_html(
            STYLE + html("<small>No model was found. Pass --model F to see the legs.</small>") * (model is None)
        )
        self._banner = gui.add_html("")
        self.controls = gui.add_folder(None)
        self._feet = gui.add_html("")
        self._attitude = _Plot(gui, "Attitude", "degrees", list(zip(ATTITUDE, COLOURS, strict=False)), 2.0)
        knee = next((name for name in header.joints if "knee" in name.lower()), header.joints[0])
        self._joint = gui.add_dropdown("Joint", header.joints, initial_value=knee)
        self._tracking = _Plot(gui, "Angle", "rad", TRACKING_KEY, 0.1)
        self._other = gui.add_dropdown("Plot", [*self._others(None)])
        self._chosen = _Plot(gui, "", "", [("", COLOURS[2])], 0.02)
        self.changed = False  # set when a dropdown does
        for dropdown in (self._joint, self._other):
            dropdown.on_update(lambda _: setattr(self, "changed", True))

    def show(self, status: Status, signals: Signals, note: str) -> None:
        """The last row of `signals` is the present."""
        self.changed = False
        joint, ago_s = self._header.joints.index(self._joint.value), signals.time_s - signals.time_s[-1]
        at_fault = named_joint(status.fault, self._header.joints)
        with self._server.atomic():
            self.figure.show(
                signals.quat_wxyz[-1], signals.pos_rad[-1], signals.position_m[-1], at_fault, status.airborne
            )
            self.figure.show_ball(signals.ball_m[-1], signals.ball_seen_m[-1])
            self._banner.content = _banner(status, held_requests(signals.time_s, signals.requested)[-1], note)
            feet = strips("Feet on the ground", self._header.feet, ago_s, signals.contacts, (-WINDOW_S, 0), PANEL_PX)
            self._feet.content = html(feet + _motion(signals))
            self._attitude.show(ago_s, signals.attitude_deg.T)
            # Without power there is no target, and its line hides under the measured one.
            target_rad, measured_rad = signals.target_rad[:, joint], signals.pos_rad[:, joint]
            self._tracking.show(ago_s, [np.where(np.isnan(target_rad), measured_rad, target_rad), measured_rad])
            self._chosen.show(ago_s, [self._others(signals, joint)[self._other.value]])

    def say(self, title: str, text: str) -> None:
        """In place of the mode, which is not known."""
        self._banner.content = html(f'<div class="mode">{escape(title)}</div><div class="why">{escape(text)}</div>')

    def _others(self, signals: Signals | None, joint: int = 0) -> dict[str, Array]:
        sources = {
            "joint torque, N m": ("torque_nm", joint),
            "joint speed, rad/s": ("vel_rad_s", joint),
            "joint temperature, °C": ("temperature_c", joint),
            "joint voltage, V": ("voltage_v", joint),
            "yaw rate, rad/s": ("gyro_rad_s", 2),
            "load on the feet, robot weights": ("load", 0),
            "estimated speed forward, m/s": ("estimated", 0),
            "estimated speed left, m/s": ("estimated", 1),
            "compute, µs": ("timing_us", 0),
            "late, µs": ("timing_us", 1),
            **{name: ("parameters", i) for i, name in enumerate(self._header.arrays["parameters"].columns)},
        }
        return {name: getattr(signals, of)[:, i] if signals else np.empty(0) for name, (of, i) in sources.items()}


class _Plot:
    def __init__(
        self, gui: viser.GuiApi, title: str, unit: str, curves: Sequence[tuple[str, str]], min_span: float
    ) -> None:
        if title:
            gui.add_html(html(f"<figcaption><b>{title}</b><small>{unit}</small>{key(curves)}</figcaption>", "caption"))
        curves = [*curves, ("", "transparent")]  # keeps the scale from zooming in on noise
        self._min_span = min_span
        self._plot = gui.add_uplot(
            (np.zeros(1),) * (1 + len(curves)),
            (uplot.Series(), *(uplot.Series(stroke=colour, width=1.5, points={"show": False}) for _, colour in curves)),
            scales={"x": uplot.Scale(time=False, range=(-WINDOW_S, 0))},
            axes=(uplot.Axis(size=24, gap=1, ticks={"size": 4}), uplot.Axis(size=46, space=22, ticks={"size": 4})),
            legend=uplot.Legend(show=False),
            height=128,
            padding=(6, 10, 0, 0),
        )

    def show(self, ago_s: Array, curves: Array | Sequence[Array]) -> None:
        filled = [_bridged(ago_s, values) for values in curves]
        spacer = np.mean(filled) + np.linspace(-0.5, 0.5, len(ago_s)) * self._min_span
        self._plot.data = (ago_s, *filled, spacer)


def _bridged(time_s: Array, values: Array) -> Array:
    """uPlot cannot scale a plot that has a NaN."""
    known = np.isfinite(values)
    return np.asarray(np.interp(time_s, time_s[known], values[known])) if known.any() else np.zeros(len(values))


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


def _banner(status: Status, requested: Array, note: str) -> str:
    swatch = f'<i style="background:{LABEL_COLOURS[label_of(status)]}"></i>'
    why, style = status.reason + ", penalized" * (status.penalized and status.reason != "penalized"), ""
    if status.fault:
        why, style = f"Fault: {status.fault}", f' style="background:{FAULT_COLOUR};color:white;font-weight:600"'
    elif label_of(status) == "Walking":
        why = "asked for {:.2f} m/s forward, {:.2f} m/s left, {:.2f} rad/s".format(*requested)
    return html(
        f'<figcaption><span class="mode">{swatch}{status.label}</span>'
        f'<span class="key">{escape(note)}</span></figcaption>'
        f'<div class="why"{style}>{escape(why[:500])}</div>'
    )
