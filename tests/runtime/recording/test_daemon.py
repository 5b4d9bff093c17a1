"""Recording in the real daemon."""

import json
import os
import resource
import signal
import subprocess

import pytest

from gaitd.cli.main import main
from gaitd.runtime.recording.ending import CUT_OFF, DIED
from gaitd.runtime.recording.folder import list_recordings
from gaitd.runtime.recording.format import Gap
from gaitd.runtime.recording.reader import Recording
from gaitd.runtime.recording.testing import assert_replays
from tests.support.daemon import daemon, quick_hexapod
from tests.support.waiting import wait_until


def files_of(running):
    return [entry.path for entry in list_recordings(running.state_dir / "recordings")]


def walk_until(client, condition):
    def renewed():
        client.walk(0.05, 0, 0)
        return condition()

    wait_until(renewed)


def test_killing_everything_loses_less_than_a_second(tmp_path):
    with daemon(tmp_path, quick_hexapod(tmp_path), "--sim") as running:
        running.client.stand()
        walk_until(running.client, lambda: running.client.status().ticks > 120)
        status = running.client.status()
        for pid in (status.gateway_pid, status.control_pid):
            os.kill(pid, signal.SIGKILL)
    result = assert_replays(files_of(running)[0])
    assert (result.closed, result.tolerance) == (False, 0)
    assert result.ticks + result.skipped_ticks >= status.ticks - 50


def reported_faults(running, capsys, *options):
    capsys.readouterr()
    folder = running.state_dir
    main(["report", "--state-dir", str(folder), "--out", str(folder / "page.html"), "--json", *options])
    answer = json.loads(capsys.readouterr().out)
    return answer.get("error") or [fault["cause"] for fault in answer["faults"]]


@pytest.mark.parametrize("cause", [DIED, CUT_OFF], ids=["the control process", "everything"])
def test_a_kill_with_the_motors_powered_is_a_fault_and_a_running_daemon_is_not(tmp_path, capsys, cause):
    with daemon(tmp_path, quick_hexapod(tmp_path), "--sim") as running:
        running.client.stand()
        wait_until(lambda: any(tick.status.mode == "Standing" for tick in Recording(files_of(running)[0]).ticks()))
        assert reported_faults(running, capsys) == []
        assert "there is no recording with a fault" in reported_faults(running, capsys, "--fault")
        if cause == CUT_OFF:
            os.killpg(os.getpgid(running.client.status().gateway_pid), signal.SIGKILL)
    wait_until(lambda: reported_faults(running, capsys, "--fault") == [cause])
    assert "No fault" not in (running.state_dir / "page.html").read_text()
    assert assert_replays(files_of(running)[0]).closed == (cause == DIED)

    with daemon(tmp_path, quick_hexapod(tmp_path), "--sim") as running:  # killed too, but in PlayDead
        wait_until(lambda: len(files_of(running)) == 2)
    wait_until(lambda: reported_faults(running, capsys) == [])
    assert [entry.has_fault for entry in list_recordings(running.state_dir / "recordings")] == [True, False]


def test_a_restarted_gateway_marks_its_gap_and_both_files_replay(tmp_path):
    def ticks_since_restart():
        return len(files := files_of(running)) == 2 and len(list(Recording(files[1]).ticks()))

    with daemon(tmp_path, quick_hexapod(tmp_path), "--sim") as running:
        running.client.stand()
        wait_until(lambda: files_of(running) and any(Recording(files_of(running)[0]).ticks()))
        os.kill(running.client.status().gateway_pid, signal.SIGKILL)
        wait_until(lambda: ticks_since_restart() > 10)
    before, after = files_of(running)[:2]
    assert isinstance(next(Recording(after).events()), Gap)
    assert_replays(before)
    assert assert_replays(after).skipped_ticks == 0


def walks_on_and_reports(running, cause):
    client = running.client
    walk_until(client, lambda: client.status().recording_problem)
    reported = client.status()
    walk_until(client, lambda: client.status().ticks > reported.ticks + 60)
    status = client.status()
    assert cause in reported.recording_problem
    assert (status.mode, status.fault, status.gateway_pid) == ("Walking", None, reported.gateway_pid)
    wait_until(lambda: cause in running.journal)


def test_failing_writes_do_not_disturb_the_walk(tmp_path):
    with daemon(tmp_path, quick_hexapod(tmp_path), "--sim") as running:
        running.client.stand()
        resource.prlimit(running.client.status().gateway_pid, resource.RLIMIT_FSIZE, (4000, 4000))
        walks_on_and_reports(running, "File too large")
    assert_replays(files_of(running)[0])


@pytest.mark.system
def test_a_full_disk_does_not_disturb_the_walk(tmp_path):
    (disk := tmp_path / "state" / "recordings").mkdir(parents=True)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=160k", "tmpfs", disk], check=False).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        with daemon(tmp_path, quick_hexapod(tmp_path), "--sim") as running:
            running.client.stand()
            walks_on_and_reports(running, "No space left on device")
        assert assert_replays(files_of(running)[0]).ticks > 50
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
