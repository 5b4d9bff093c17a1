import os
import threading

import msgspec
import pytest
from msgspec.structs import replace

from gaitd.analysis.summary import Summary
from gaitd.runtime.control.controller import Controller
from gaitd.runtime.protocol.messages import Status
from gaitd.runtime.recording import recorder as recorder_module
from gaitd.runtime.recording.folder import list_recordings, prune
from gaitd.runtime.recording.format import Gap
from gaitd.runtime.recording.reader import Recording
from gaitd.runtime.recording.recorder import Recorder
from gaitd.runtime.recording.testing import assert_replays
from gaitd.runtime.recording.writer import Writer
from gaitd.runtime.setup import encode_setup
from tests.support.recordings import small_setup, toured
from tests.support.waiting import wait_until


def described(setup):
    return encode_setup(setup), Controller(setup).describe()


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder_module, "CLOSE_TIMEOUT_S", 60)
    return lambda **options: Recorder(tmp_path, *described(small_setup("t1")), **options)


@pytest.fixture
def flush_each_tick(monkeypatch):
    monkeypatch.setattr(recorder_module, "FLUSH_S", 1e-4)


def feed(recorder, ticks):
    for tick in ticks:
        recorder.append(msgspec.msgpack.encode(tick), tick)


def events_in(folder):
    return [list(Recording(entry.path).events()) for entry in list_recordings(folder)]


def wait_for_ticks(recorder, count):
    wait_until(lambda: recorder.path and len(list(Recording(recorder.path).ticks())) == count)


def test_ticks_reach_the_file_without_a_close(start):
    recorder = start()
    feed(recorder, toured("t1")[:7])
    wait_for_ticks(recorder, 7)
    recorder.close()


def test_rotated_files_lose_nothing_and_each_replays_alone(start, tmp_path, monkeypatch, flush_each_tick):
    monkeypatch.setattr(recorder_module, "MAX_FILE_BYTES", 20_000)
    recorder = start()
    feed(recorder, toured("t1"))
    recorder.close()
    files = events_in(tmp_path)
    assert len(files) > 4
    assert tuple(tick for ticks in files for tick in ticks) == toured("t1")
    for entry, ticks in zip(list_recordings(tmp_path), files, strict=True):
        result = assert_replays(entry.path)
        assert (result.ticks, result.tolerance, result.closed) == (len(ticks), 0, True)


def test_a_fault_just_after_a_rotation_keeps_its_lead_up(start, tmp_path, monkeypatch, flush_each_tick):
    monkeypatch.setattr(recorder_module, "MAX_FILE_BYTES", 1)
    recorder = start()
    feed(recorder, toured("t1"))
    recorder.close()
    entries = list_recordings(tmp_path)
    onset = next(tick.index for tick in toured("t1") if tick.status.fault)
    assert [entry.number for entry in entries if entry.has_fault] == [onset // 50, onset // 50 + 1]
    (incident,) = Summary(Recording(entries[onset // 50].path)).incidents
    assert incident.signals.time_s[0] == pytest.approx(-1)


def test_the_folder_stays_within_its_budget_and_keeps_the_fault(start, tmp_path):
    budget_bytes, calm = 1_500_000, toured("t1")[:500]
    (tmp_path / "mine.mcap").write_bytes(b"kept")
    recorder = start(budget_bytes=budget_bytes)
    for lap in range(16):
        status = {"status": Status(fault="fell")} if lap == 0 else {}
        feed(recorder, [replace(tick, index=lap * 500 + tick.index, **status) for tick in calm])
        wait_until(lambda: not recorder._queue)
    recorder.close()
    entries = list_recordings(tmp_path)
    assert budget_bytes / 2 < sum(entry.path.stat().st_size for entry in entries) <= budget_bytes
    assert (entries[0].number, entries[0].has_fault) == (1, True)
    assert entries[1].number > 2
    assert (tmp_path / "mine.mcap").exists()


def test_recordings_go_oldest_first_and_those_with_a_fault_after_the_rest_but_for_the_newest(tmp_path):
    for number, mark in enumerate(["-fault", "", "-fault", ""], 1):
        (tmp_path / f"{number:06}-{2030 - number}0101T000000Z{mark}.mcap").write_bytes(bytes(10))
    for keep_bytes, left in ((30, [1, 3, 4]), (25, [3, 4]), (10, [3])):
        prune(tmp_path, keep_bytes)
        assert [entry.number for entry in list_recordings(tmp_path)] == left


def test_a_restart_keeps_the_last_run_even_if_old_faults_fill_the_budget(start, tmp_path):
    for number, mark in enumerate([*["-fault"] * 19, ""], 1):
        (last_run := tmp_path / f"{number:06}-20300101T000000Z{mark}.mcap").write_bytes(bytes(100_000))
    recorder = start(budget_bytes=2_000_000)
    feed(recorder, toured("t1")[:7])
    recorder.close()
    assert list_recordings(tmp_path)[0].number > 1
    assert last_run.exists()


def test_a_model_that_cannot_be_packed_does_not_stop_the_recording(start, tmp_path):
    (model := tmp_path / "robot.xml").write_text('<?xml version="1.0" encoding="ANSI"?><mujoco/>')  # MuJoCo takes it
    recorder = start(model=model)
    feed(recorder, toured("t1")[:7])
    recorder.close()
    assert (recorder.problem, list(map(len, events_in(tmp_path)))) == (None, [7])


def test_a_reader_follows_the_open_file_when_a_fault_renames_it(start):
    recorder = start()
    feed(recorder, toured("t1")[:7])
    wait_for_ticks(recorder, 7)
    recording = Recording(recorder.path)
    feed(recorder, toured("t1")[7:])
    recorder.close()
    assert tuple(recording.ticks()) == toured("t1")
    assert recording.path.name.endswith("-fault.mcap")


def test_gaps_and_a_restart_are_marked(start, tmp_path):
    ticks = toured("t1")
    for run in ([*ticks[:20], *ticks[50:60]], ticks[100:110]):
        recorder = start()
        feed(recorder, run)
        recorder.close()
    assert events_in(tmp_path) == [
        [*ticks[:20], Gap(50, 30, "the gateway fell behind"), *ticks[50:60]],
        [Gap(100, None, "the recorder started in the middle of a run"), *ticks[100:110]],
    ]


def test_a_new_policy_starts_a_new_file(start, tmp_path):
    setup, ticks = small_setup("t1"), toured("t1")
    recorder = start()
    feed(recorder, ticks[:50])
    recorder.switch(*described(replace(setup, bundle=replace(setup.bundle, name="other"))))
    feed(recorder, ticks[50:60])
    recorder.close()
    assert [Recording(entry.path).setup.bundle.name for entry in list_recordings(tmp_path)] == ["small.onnx", "other"]
    assert events_in(tmp_path) == [list(ticks[:50]), list(ticks[50:60])]


def test_a_full_disk_is_reported_and_recording_resumes(start, tmp_path):
    recorder, ticks = start(), toured("t1")
    feed(recorder, ticks[:10])
    wait_for_ticks(recorder, 10)
    wait_until(lambda: recorder._disk._saved_index == 10)
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        os.dup2(full.fileno(), recorder._disk._writer.file.fileno())
    feed(recorder, ticks[10:20])
    wait_until(lambda: recorder.problem)
    assert "No space left on device" in recorder.problem
    feed(recorder, ticks[20:60])
    recorder.close()
    assert events_in(tmp_path) == [list(ticks[:10]), [Gap(50, 40, "No space left on device"), *ticks[50:60]]]


def test_a_folder_that_cannot_be_made_is_reported(tmp_path):
    (tmp_path / "file").touch()
    recorder = Recorder(tmp_path / "file" / "recordings", *described(small_setup("t1")))
    feed(recorder, toured("t1")[:5])
    wait_until(lambda: recorder.problem)
    recorder.close()
    assert "Not a directory" in recorder.problem


def test_a_stalled_disk_blocks_nobody_and_leaves_a_marked_gap(start, tmp_path, monkeypatch):
    stalled, freed, append = threading.Event(), threading.Event(), Writer.append

    def slow_append(*args):
        stalled.set()
        freed.wait()
        append(*args)

    monkeypatch.setattr(Writer, "append", slow_append)
    monkeypatch.setattr(recorder_module, "MAX_QUEUED_TICKS", 20)
    recorder, ticks = start(), toured("t1")
    feed(recorder, ticks[:1])
    stalled.wait()
    feed(recorder, ticks[1:45])
    assert "too slow" in recorder.problem
    freed.set()
    wait_for_ticks(recorder, 20)
    feed(recorder, ticks[45:60])
    recorder.close()
    assert events_in(tmp_path) == [[*ticks[:20], Gap(45, 25, "the disk is too slow"), *ticks[45:60]]]
    result = assert_replays(list_recordings(tmp_path)[0].path)
    assert (result.ticks, result.skipped_ticks, result.gaps) == (30, 5, 1)
