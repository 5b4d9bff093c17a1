"""What 0.1.0 wrote opens whole. The files here and in ../shared/released are never remade."""

import json
import shutil
from pathlib import Path

import msgpack
import numpy as np
import pytest
import zmq

from gaitd.cli.main import main
from gaitd.drivers.assembly import build_driver
from gaitd.policies.bundle import SHIPPED
from gaitd.runtime.control.controller import Controller
from gaitd.runtime.protocol.state_dir import short_path
from gaitd.runtime.recording.reader import Recording
from gaitd.runtime.recording.replay import TOLERANCE, replay
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.hexapod.episodes import load_episode
from tests.support.daemon import daemon
from tests.support.recordings import write

OWN = Path(__file__).parent / "0.1.0"
SHARED = Path(__file__).resolve().parents[3] / "shared" / "released" / "0.1.0"
ROBOTS = ["hexapod-damiao", "hexapod-dynamixel", "hexapod-feetech", "nao-lola", "t1-booster", "t1-robstride"]


def released(name):
    if not (path := OWN / name if (OWN / name).exists() else SHARED / name).exists():
        pytest.skip("../shared/released is absent")
    return path


@pytest.fixture(params=["hexapod.mcap", "t1.mcap", "hexapod-planks.mcap"])
def recording(request):
    return Recording(released(request.param))


def test_a_recording_replays_from_every_snapshot_as_a_rotated_file_must(recording, tmp_path):
    ticks = list(recording.ticks())
    starts = [at for at, tick in enumerate(ticks) if tick.snapshot]
    assert len(starts) >= len(ticks) // 50
    for start in starts:  # nothing comes before the snapshot, so a field that is lost or misplaced shows
        result = replay(
            Recording(write(tmp_path / "part.mcap", recording.setup, ticks[start : start + 50])), None, TOLERANCE
        )
        assert (result.first_difference, result.ticks) == (None, len(ticks[start : start + 50]))


def test_a_recording_replays_reports_and_exports_through_all_its_ticks(recording, tmp_path, capsys):
    def run(*words):
        assert main([*map(str, words), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    n_ticks = sum(1 for _ in recording.ticks())
    assert (recording.closed, recording.damaged_places) == (True, 0)
    assert run("replay", recording.path, "--tolerance", TOLERANCE)["ticks"] == n_ticks > 500
    assert run("report", recording.path, "--out", tmp_path / "a.html")["ticks"] == n_ticks
    for ending in ("csv", "npz", "mcap"):
        assert run("export", recording.path, "--out", tmp_path / f"a.{ending}")["ticks"] == n_ticks
    assert np.load(tmp_path / "a.npz")["joint_pos_rad"].shape == (n_ticks, len(recording.header.joints))


def test_a_recording_plays_in_the_viewer(recording):
    from tests.support.viewer import drawn

    with drawn(recording) as scene:
        assert scene.get_handle_by_name("/1") is not None


@pytest.mark.parametrize("name", ROBOTS)
def test_a_robot_file_gives_a_controller_and_a_driver(name):
    controller = Controller(load_setup(released(f"{name}.toml")))
    robot = controller.setup.robot
    driver = build_driver(robot, controller.policy.period_s)
    assert {joint for device in driver.devices for joint in device.joints} == set(robot.joints)


def test_a_manifest_walks(tmp_path):
    shutil.copy(SHIPPED / "t1.onnx", tmp_path)
    assert main(["sim", "t1", "--policy", shutil.copy(OWN / "t1-policy.toml", tmp_path), "--seconds", "1"]) == 0


def test_an_imported_folder_walks(capsys):
    assert main(["sim", str(released("go1/robot.toml")), "--walk", "0.5", "0", "0", "--seconds", "4", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["velocity"][0] == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(("robot", "policy"), [("t1", "policy"), ("hexapod", "policy"), ("hexapod", "tracked")])
def test_a_trainers_policy_loads(robot, policy):
    controller = Controller(load_setup(robot, released(f"runs/{robot}/{policy}.toml")))
    assert controller.policy.output.size == {"t1": 13, "hexapod": 9}[robot]


def test_an_episode_opens():
    episode, stored = load_episode(OWN / "episode.npz"), np.load(OWN / "episode.npz")
    for name, value in episode._asdict().items():
        assert np.array_equal(value, stored[name]), name


def test_the_daemon_answers_its_clients_calls_alike_and_keeps_every_key(tmp_path):
    wire = json.loads((OWN / "wire.json").read_text())
    with (
        daemon(tmp_path, "hexapod", "--sim", "--policy", "static") as running,
        short_path(running.state_dir) as folder,
        zmq.Context.instance().socket(zmq.REQ) as requests,
        zmq.Context.instance().socket(zmq.SUB) as states,
    ):
        states.subscribe(b"")
        states.connect(f"ipc://{folder}/states.sock")
        requests.connect(f"ipc://{folder}/requests.sock")

        def ask(call):
            requests.send(msgpack.packb(call))
            return msgpack.unpackb(requests.recv())

        for each in wire["calls"]:
            ticket = {"ticket": ask({"version": 1, "op": "status"})["ticket"]} if "ticket" in each["call"] else {}
            assert ask(each["call"] | ticket)["ok"] == each["ok"], each
        now = {"status": ask({"version": 1, "op": "status"})["status"], "state": msgpack.unpackb(states.recv())}
    for message, values in now.items():
        assert values.keys() >= wire[message].keys()
        typed = {key: kind for key, kind in wire[message].items() if kind and values[key] is not None}
        assert {key: type(values[key]).__name__ for key in typed} == typed
