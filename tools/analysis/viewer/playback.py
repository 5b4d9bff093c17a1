"""Play a recording. Each browser has its own place in it."""

import threading
import time
from pathlib import Path

import viser

from gaitd.analysis import caveats
from gaitd.analysis.report.charts import mode_bar
from gaitd.analysis.viewer.browsers import Browser, Browsers
from gaitd.analysis.viewer.display import FRAME_S, Display, Subject, html
from gaitd.analysis.viewer.seekable import SeekableRecording
from gaitd.analysis.viewer.shapes import load_model
from gaitd.runtime.recording.reader import Recording

SPEEDS = {"0.1x": 0.1, "0.25x": 0.25, "1x": 1.0, "4x": 4.0}
LEAD_S = 2.0


class Playback:
    def __init__(self, server: viser.ViserServer, recording: Recording, model_path: Path | None) -> None:
        self._seekable, self._browsers, setup = SeekableRecording(recording), Browsers[Player](server), recording.setup
        model, notes = load_model(setup.robot, model_path, recording.model), caveats.of_file(recording)
        self._subject = Subject(recording.header, setup.robot, model, notes + caveats.of_world(setup))

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(FRAME_S):
            for player in self._browsers.pages(self._player):
                player.draw()

    def _player(self, browser: Browser) -> "Player":
        return Player(self._subject, self._seekable, browser)


class Player:
    """It opens paused a little before the first fault, or else at the start."""

    def __init__(self, subject: Subject, seekable: SeekableRecording, browser: Browser) -> None:
        self._seekable, self._period_s, gui = seekable, subject.header.period_s, browser.client.gui
        self._faults_s, self._end_s = seekable.timeline.faults_s, seekable.end_s
        self._time_s = max(self._faults_s[0] - LEAD_S, 0.0) if self._faults_s else 0.0
        self._playing, self._drawn_at, self._shown_s = False, time.monotonic(), -1.0
        self._display = Display(subject, browser)
        with self._display.controls:
            self._bar = gui.add_html("")
            self._scrubber = gui.add_slider("Time, s", 0.0, round(self._end_s, 4), self._period_s, self._time_s)
            buttons = gui.add_button_group("Move", ["Play", "Pause", "-1", "+1", *["Fault"] * bool(self._faults_s)])
            self._speed = browser.add_choice("Speed", list(SPEEDS), "1x")

        # Coroutines run in the order of the events, which callbacks in viser's thread pool do not.
        @self._scrubber.on_update
        async def _(event: viser.GuiEvent[viser.GuiSliderHandle[float]]) -> None:
            if event.client is not None:
                self._seek(self._scrubber.value)

        @buttons.on_click
        async def _(_: object) -> None:
            self._press(buttons.value)

    def draw(self) -> None:
        elapsed_s, self._drawn_at = time.monotonic() - self._drawn_at, time.monotonic()
        if self._playing:
            self._time_s = min(self._time_s + elapsed_s * SPEEDS[self._speed.value], self._end_s)
            self._playing = self._time_s < self._end_s
        if (time_s := self._time_s) != self._shown_s:
            self._shown_s, self._moment = time_s, self._seekable.at(time_s)
            self._bar.content = html(mode_bar(self._seekable.timeline, (0, self._end_s), time_s))
            if time_s == self._time_s:  # otherwise the user has dragged it on since
                self._scrubber.value = round(round(time_s / self._period_s) * self._period_s, 4)  # type: ignore[misc]
        self._display.show(self._moment)

    def _press(self, button: str) -> None:
        match button:
            case "Play":
                self._time_s *= self._time_s < self._end_s
                self._playing = True
            case "Pause":
                self._playing = False
            case "-1" | "+1":
                self._seek(self._time_s + int(button) * self._period_s)
            case "Fault" if faults_s := self._faults_s:
                self._seek(next((time_s for time_s in faults_s if time_s > self._time_s + 1e-6), faults_s[0]))

    def _seek(self, time_s: float) -> None:
        self._playing = False
        self._time_s = min(max(0.0, time_s), self._end_s)
