"""Contacts, the estimate and airborne, as the report, the viewer and `watch` show them."""

import functools
import re

import numpy as np
import pytest

from gaitd.analysis.report.page import render
from gaitd.analysis.summary import Summary
from gaitd.analysis.viewer import plots
from gaitd.analysis.viewer.seekable import SeekableRecording
from gaitd.runtime.recording.reader import Recording
from gaitd.runtime.setup import load_setup
from tests.support.lifts import lifted_and_landed, noisy
from tests.support.recordings import COMMITTED, write


@functools.cache
def lifted(truth):
    ticks = []
    sim = noisy(load_setup("t1"), record=ticks.append, truth=truth)
    lifted_and_landed(sim, "at top speed")
    return sim.controller.setup, ticks


@pytest.mark.parametrize("truth", [False, True])
def test_the_report_keeps_estimated_and_streamed_curves_apart_and_marks_the_time_airborne(tmp_path, truth):
    setup, ticks = lifted(truth)
    summary = Summary(Recording(write(tmp_path / "a.mcap", setup, ticks)))
    section = re.search("<h2>Feet and motion.*?</section>", page := render(summary))[0]
    assert (section.count("</i>estimated"), section.count("</i>streamed")) == (4, 4 * truth)
    assert f"airborne for {sum(tick.status.airborne for tick in ticks) / 50:.1f} s" in section
    assert "<title>airborne</title>" in page and "left_foot" in section
    assert [event.detail for event in summary.timeline.events[-3:] if event.label != "refused"][-1] == "set down"


def test_the_report_of_an_old_recording_claims_no_estimate():
    page = render(Summary(Recording(COMMITTED / "t1.mcap")))
    assert "Nothing was estimated" in page and "</i>estimated" not in page


def test_the_viewer_shows_the_feet_taking_turns_and_then_the_lift(tmp_path):
    setup, ticks = lifted(True)
    recording = Recording(write(tmp_path / "a.mcap", setup, ticks))
    seekable, trip_s = SeekableRecording(recording), [tick.status.airborne for tick in ticks].index(True) / 50
    walking, held = seekable.at(trip_s - 0.5), seekable.at(trip_s + 1.5)
    text = plots.of_body(recording.header, walking.signals)
    assert np.corrcoef(walking.signals.contacts[-40:].T)[0, 1] < -0.3
    estimated, streamed = (re.search(f"{row}</b></td><td>(.*?)<", text)[1] for row in ("estimated", "streamed"))
    assert float(estimated) == pytest.approx(float(streamed), abs=0.1) and float(streamed) > 0.1
    assert "lost: no foot" in plots.of_body(recording.header, held.signals) and not held.signals.contacts[-40:].any()
