"""run, ctl, watch, keys and demo, as typed."""

import os
import signal
import subprocess
import sys

import pytest

from gaitd.cli.main import COMMANDS, main
from tests.support import graphs
from tests.support.daemon import daemon, quick_hexapod
from tests.support.waiting import wait_until

GAITD = [sys.executable, "-m", "gaitd.cli"]


def test_ctl_takes_the_robot_through_every_mode_and_says_why_it_is_refused(tmp_path, gaitd):
    with daemon(tmp_path, quick_hexapod(tmp_path), "--sim") as running:

        def ctl(*words):
            status, data = gaitd("ctl", *words, "--state-dir", running.state_dir)
            return status, data["mode"], data.get("error", "")

        status, data = gaitd("ctl", "status", "--state-dir", running.state_dir)
        assert (status, data["fault"], data["control_pid"]) == (0, None, running.process.pid)
        assert {"ticks", "missed_ticks", "realtime", "gateway_pid"} <= data.keys()
        assert data["compute_us"].keys() == data["late_us"].keys() == {"p50", "p99", "max"}
        assert ctl("walk", 0.05, 0, 0)[:2] == (1, "PlayDead")
        assert ctl("stand") == (0, "Standing", "")
        assert "outside the policy's range" in ctl("walk", 5, 0, 0, "--seconds", 1)[2]
        assert ctl("walk", "-5e-2", "-.01", "-0.1", "--seconds", 0.7) == (0, "Standing", "")
        assert "lease ended" not in running.journal

        with subprocess.Popen([*GAITD, "ctl", "walk", "0.05", "0", "0", "--state-dir", running.state_dir]) as walker:
            wait_until(lambda: running.client.status().mode == "Walking")
            assert ctl("stop") == (0, "Standing", "")
        assert walker.returncode == 1
        with subprocess.Popen([*GAITD, "ctl", "walk", "0.05", "0", "0", "--state-dir", running.state_dir]) as walker:
            wait_until(lambda: running.client.status().mode == "Walking")
            walker.send_signal(signal.SIGINT)
        assert running.client.status().reason == "stop requested"

        assert ctl("playdead") == (0, "PlayDead", "")
        assert ctl("estop")[0] == 0
        assert "emergency stop" in ctl("stand")[2]
        assert ctl("reset") == (0, "PlayDead", "")

        second = subprocess.run(
            [*GAITD, "run", "hexapod", "--sim", "--state-dir", running.state_dir], capture_output=True
        )
        assert (second.returncode, second.stderr.count(b"\n")) == (2, 1)
        assert b"another daemon" in second.stderr

        watch = [*GAITD, "watch", "--seconds", "0.01", "--state-dir", running.state_dir]
        shown = subprocess.check_output(watch, env=os.environ | {"TTY_COMPATIBLE": "1", "TERM": "xterm"}, text=True)
        assert all(
            word in shown for word in ("PlayDead", "pitch", "compute", "left_rear_knee", "left_rear_foot", "estimated")
        )


def test_ctl_without_a_daemon_fails_and_still_prints_json(tmp_path, gaitd):
    status, data = gaitd("ctl", "status", "--state-dir", tmp_path / "nowhere")
    assert (status, "no daemon" in data["error"]) == (1, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run t1", "Add --sim"),
        ("run t2 --sim", "unknown robot 't2'"),
        ("run t1 --sim --policy missing.onnx", "no such file"),
        ("run t1 --sim --policy wide.onnx", "50 inputs"),
        ("run t1 --sim --policy nan.onnx", "NaN"),
        ("run t1 --sim --policy static", "walks hexapods"),
        ("run t1 --sim --terrain lava", "lava"),
        ("run typo.toml --sim", "unknown key 'polcy'"),
        ("run joint.toml --sim", "unknown joint 'Tail'"),
        ("run t1 --sim --listen 127.0.0.1:7400", "always encrypted"),
        ("run t1 --sim --listen 127.0.0.1:7400 --keys nowhere", "not a key"),
        ("ctl walk 1 2", "takes VX VY YAW"),
        ("ctl walk nan 0 0", "must be numbers"),
        ("keys k --client ../up", "letters, digits"),
        ("dance", "invalid choice"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(tmp_path, words, message):
    (tmp_path / "wide.onnx").write_bytes(graphs.constant(50, [0] * 12))
    (tmp_path / "nan.onnx").write_bytes(graphs.constant(47, [float("nan")] * 12))
    (tmp_path / "typo.toml").write_text('version = 1\nbase = "t1"\npolcy = "t1"')
    (tmp_path / "joint.toml").write_text('version = 1\nbase = "t1"\n[joints.Tail]\nkp = 1')
    environment = os.environ | {"XDG_STATE_HOME": str(tmp_path)}
    ended = subprocess.run([*GAITD, *words.split()], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (ended.returncode, ended.stdout, ended.stderr.count("\n")) == (2, "", 1), ended.stderr
    assert message in ended.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert capsys.readouterr().out.startswith(f"usage: gaitd {command}")


def test_a_missing_extra_gives_the_line_that_installs_it():
    program = "import sys; sys.modules['mujoco'] = None; from gaitd.cli.main import main; sys.exit(main(['sim', 't1']))"
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ended.returncode, 'pip install ".[sim]"' in ended.stderr) == (2, True)


def test_the_demo_goes_through_every_mode_and_ends_by_itself(tmp_path, gaitd):
    status, data = gaitd("demo", quick_hexapod(tmp_path), "--seconds", 1)
    assert (status, data["fault"]) == (0, None)
    assert data["modes"] == ["PlayDead", "Standing", "Walking", "Standing", "PlayDead"]
    assert data["distance_m"] > 0.02


def test_without_privileges_it_runs_and_says_what_it_lacks(tmp_path):
    program = """
import os, resource
from gaitd.runtime.daemon.realtime import enter_realtime
resource.setrlimit(resource.RLIMIT_RTPRIO, (0, 0))
resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))
if os.geteuid() == 0:
    os.setuid(65534)
print(enter_realtime())
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.startswith("(False, ['not real time")
    assert "memory is not locked" in printed
