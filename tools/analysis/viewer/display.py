"""One browser's page, live or in playback: the figure, the mode and fault, and plots of the last seconds."""

import math
import time
from html import escape
from pathlib import Path
from typing import NamedTuple

import mujoco

from gaitd.analysis import caveats
from gaitd.analysis.report import charts
from gaitd.analysis.report.fault import named_joint
from gaitd.analysis.signals import Signals, held_requests, label_of
from gaitd.analysis.viewer import plots
from gaitd.analysis.viewer.browsers import Browser
from gaitd.analysis.viewer.figure import Figure
from gaitd.analysis.viewer.ground import Ground
from gaitd.runtime.protocol.messages import Tick
from gaitd.runtime.recording.format import Header
from gaitd.runtime.robot import Robot

FRAME_S = 1 / 30
PANEL_FRAME_S = 0.1
STYLE = f"<style>{charts.STYLE}{Path(__file__).with_name('panel.css').read_text()}</style>"
NO_MODEL = "no model was found. Pass --model F to see the legs"
STALE = ("Not live", "The viewer has stopped, or cannot be reached. This is the last that it sent.")


class Subject(NamedTuple):
    header: Header
    robot: Robot
    model: mujoco.MjModel | None
    caveats: list[str]


class Moment(NamedTuple):
    tick: Tick
    snapshot: bytes  # the last by then, if there is one
    signals: Signals  # whose last row is this tick
    note: str
    is_live: bool = False
    instead: tuple[str, str] | None = None  # of a mode that is not known: a title, and why


def html(content: str, kind: str = "") -> str:
    return f'<div class="gaitd {kind}">{content}</div>'


class Display:
    """Nothing in it can send a request. `controls` is an empty place under the mode, for a scrubber."""

    def __init__(self, subject: Subject, browser: Browser) -> None:
        self._header, self._client = header, client = subject.header, browser.client
        robot, gui = subject.robot, client.gui
        gui.set_panel_label(f"{header.robot}, policy {Path(header.policy).name}")
        self._figure = Figure(client.scene, subject.model, robot.chain)
        self._figure.aim(client.camera)
        self._ground = robot.range and Ground(client.scene, header, robot, robot.range)
        self._banner = gui.add_html("")
        notes = caveats.as_sentences(subject.caveats + [NO_MODEL] * (subject.model is None))
        gui.add_html(STYLE + (notes and html(f'<p class="caveat">{escape(notes)}</p>')))
        self.controls = gui.add_folder(None)
        self._body = gui.add_html("")
        knee = next((name for name in header.joints if "knee" in name.lower()), header.joints[0])
        self._joint, self._tracking = browser.add_choice("Joint", header.joints, knee), gui.add_html("")
        others = list(plots.others_of(header))
        self._other, self._chosen = browser.add_choice("Plot", others, others[0]), gui.add_html("")
        self._posed: Moment | None = None
        self._at_fault: int | None = None
        self._plotted: tuple[Moment | None, str, str] = None, "", ""
        self._plotted_s = -math.inf

    def show(self, moment: Moment) -> None:
        """Call it on every frame. It sends only what has changed."""
        with self._client.atomic():
            if moment is not self._posed:
                self._pose(moment)
            plotted, *chosen = self._plotted
            is_new = moment is not plotted or chosen != [self._joint.value, self._other.value]
            if is_new and time.monotonic() > self._plotted_s + PANEL_FRAME_S:
                self._plot(moment, self._joint.value, self._other.value)

    def _pose(self, moment: Moment) -> None:
        signals, status, figure = moment.signals, moment.tick.status, self._figure
        at_fault = named_joint(status.fault, self._header.joints)
        if at_fault not in (None, self._at_fault):
            self._joint.value = self._header.joints[at_fault]  # type: ignore[misc]
        self._posed, self._at_fault = moment, at_fault
        figure.show(signals.quat_wxyz[-1], signals.pos_rad[-1], signals.position_m[-1], at_fault, status.airborne)
        figure.show_ball(signals.ball_m[-1], signals.ball_seen_m[-1])
        if self._ground:
            self._ground.show(moment.tick, moment.snapshot, figure.torso_qpos)

    def _plot(self, moment: Moment, joint: str, other: str) -> None:
        self._plotted, self._plotted_s = (moment, joint, other), time.monotonic()
        self._banner.content = html(_banner(moment), "banner")
        self._body.content = html(plots.of_body(self._header, moment.signals))
        self._tracking.content = html(plots.of_joint(self._header, moment.signals, joint))
        self._chosen.content = html(plots.of_other(self._header, moment.signals, joint, other))


def _banner(moment: Moment) -> str:
    if moment.instead:
        return _message(*moment.instead)
    status, signals = moment.tick.status, moment.signals
    swatch = f'<i style="background:{charts.LABEL_COLOURS[label_of(status)]}"></i>'
    why = status.reason + ", penalized" * (status.penalized and status.reason != "penalized")
    if status.fault:
        why = f"Fault: {status.fault}"
    elif label_of(status) == "Walking":
        asked = held_requests(signals.time_s, signals.requested)[-1]
        why = "asked for {:.2f} m/s forward, {:.2f} m/s left, {:.2f} rad/s".format(*asked)
    return (
        f'<header><span class="mode">{swatch}{status.label}</span><span class="key">{escape(moment.note)}</span>'
        f'</header><div class="why{" bad" * bool(status.fault)}">{escape(why[:500])}</div>'
        + f'<div class="stale">{_message(*STALE)}</div>'
        * moment.is_live
    )


def _message(title: str, text: str) -> str:
    return f'<div class="mode">{escape(title)}</div><div class="why">{escape(text)}</div>'
