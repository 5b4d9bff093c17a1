import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from gaitd.analysis.statistics import Envelope, Histogram
from gaitd.analysis.summary import Summary
from gaitd.analysis.timeline import MAX_EVENTS
from gaitd.runtime.protocol.messages import Status
from gaitd.runtime.recording import blocks
from gaitd.runtime.recording.reader import Recording
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.lockstep import Lockstep
from tests.support.recordings import small_setup, toured, write, write_tour


def test_the_measured_delay_follows_the_simulated_one(tmp_path):
    setup, delays = load_setup("hexapod", "static"), []
    for delay_s in (0.01, 0.05):
        ticks = []
        sim = Lockstep(setup, noise=1, delay_s=delay_s, record=ticks.append)
        sim.rise()
        sim.walk((0.08, 0, 0), 6)
        delays.append(Summary(Recording(write(tmp_path / "a.mcap", setup, ticks))).delay.result())
    assert delays[1].median_s - delays[0].median_s == pytest.approx(0.04, abs=0.004)
    assert [delay.torque_ticks for delay in delays] == [1, 3]


def test_no_delay_is_claimed_for_a_robot_that_never_moved(tmp_path):
    summary = Summary(Recording(write(tmp_path / "a.mcap", small_setup("t1"), toured("t1")[:20])))
    assert np.isnan(summary.delay.result().median_s)


def test_figures_do_not_depend_on_how_ticks_are_grouped(tmp_path, monkeypatch):
    recording = Recording(write_tour(tmp_path / "a.mcap"))
    whole = Summary(recording)
    monkeypatch.setattr(blocks, "MAX_BLOCK_TICKS", 7)
    pieces = Summary(recording)
    assert pieces.timeline.events == whole.timeline.events
    np.testing.assert_allclose(pieces.rms_error_rad, whole.rms_error_rad)
    np.testing.assert_allclose(pieces.delay.result().joint_s, whole.delay.result().joint_s)
    np.testing.assert_array_equal(pieces.incidents[0].signals.pos_rad, whole.incidents[0].signals.pos_rad)
    assert whole.incidents[0].signals.time_s[0] == pytest.approx(whole.incidents[0].time_s - 5, abs=0.021)


def test_many_faults_keep_the_first_and_the_latest(tmp_path):
    ticks = [replace(t, status=Status(fault=f"cause {t.index}" if t.index % 2 else None)) for t in toured("t1")[:500]]
    summary = Summary(Recording(write(tmp_path / "a.mcap", small_setup("t1"), ticks)))
    assert [incident.tick for incident in summary.incidents if incident.signals] == [1, 495, 497, 499]
    assert (len(summary.timeline.faults_s), len(summary.timeline.events)) == (250, MAX_EVENTS)


@given(st.integers(0, 49_999))
def test_an_envelope_keeps_a_spike_of_one_tick(at):
    time_s, values = np.arange(50_000) * 0.02, np.zeros((50_000, 1))
    values[at] = 7
    envelope = Envelope(1, 0.04)
    for start in range(0, 50_000, 5000):
        envelope.add(time_s[start : start + 5000], values[start : start + 5000])
    assert np.nanmax(envelope.high) == 7
    assert abs(envelope.time_s[np.nanargmax(envelope.high)] - time_s[at]) <= envelope.span_s


def test_percentiles_agree_with_numpy():
    values_us, histogram = np.random.default_rng(0).lognormal(4, 1, 20_000), Histogram()
    histogram.add(values_us)
    for percent in (50, 99):
        assert histogram.percentile_us(percent) == pytest.approx(np.percentile(values_us, percent), rel=0.015)
