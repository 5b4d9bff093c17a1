"""Robots with hidden values, in simulated time. `python -m benchmarks.identify` goes through the daemon."""

import itertools
import json
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.planted import hidden_values, plant
from gaitd.cli.main import main
from gaitd.kernels.control.state import RobotState
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.identification.sources import from_daemon, from_recordings
from gaitd.sim_bridge.identification.values import OF_JOINTS, values_of
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.sim_bridge.world.world import World
from tests.support.recordings import write

SETUP = load_setup("hexapod", "static", {"sweep": "sweep"})
TRUTH = hidden_values(SETUP.robot, 0, delay_s=0.035, load=0.2)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """It swings on a rope. Each recording carries the hidden model, as a simulation's does."""
    folder, ticks = tmp_path_factory.mktemp("identify"), []
    hidden = plant(SETUP.robot, TRUTH, folder / "hidden.xml")
    sim = Lockstep(SETUP, hidden, noise=1, record=ticks.append)
    sim.hang(rope=True)
    sim.rise()
    sim.do("sweep")
    sim.run(25)
    sim.stop()
    swept = len(ticks)
    sim.set_down()
    sim.run(2)
    sim.walk((0.1, 0, 0.1), 12)
    parts = {"sweep": ticks[:swept], "walk": ticks[swept:]}
    logs = {name: write(folder / f"{name}.mcap", sim.controller.setup, part, hidden) for name, part in parts.items()}
    return SimpleNamespace(folder=folder, ticks=ticks, **logs)


def identified(capsys, out, *arguments):
    assert main(["identify", *map(str, arguments), "--out", str(out), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def errors_of_determined(found, truth=TRUTH):
    return [
        found["joints"][name][key] / getattr(truth, key)[place] - 1
        for (place, name), key in itertools.product(enumerate(found["joints"]), OF_JOINTS)
        if f"joints.{name}.{key}" not in found["undetermined"]
    ]


def test_hidden_values_are_found_and_travel_with_the_model(recorded, tmp_path, capsys):
    found = identified(capsys, tmp_path, recorded.folder)
    errors = errors_of_determined(found)
    assert found["delay_s"] == pytest.approx(0.035, abs=0.003) and len(errors) > 30 and np.abs(errors).max() < 0.2
    assert found["torso"]["added_mass_kg"] == pytest.approx(1.6, rel=0.2)
    assert found["error_after"] < 0.002 and found["error_before"] > 0.012
    assert json.loads((tmp_path / "fit.json").read_text()) == found
    assert "left_rear_knee, after" in (tmp_path / "report.html").read_text()
    world = World(SETUP.robot, tmp_path / "fitted.xml")
    assert world.delay_s == pytest.approx(found["delay_s"], abs=1e-5)
    for key in OF_JOINTS:
        written = getattr(values_of(world.model), key)
        assert written == pytest.approx([joint[key] for joint in found["joints"].values()], abs=1e-5)


def test_a_sweep_alone_leaves_the_torso_as_it_was_and_says_so(recorded, tmp_path, capsys):
    found = identified(capsys, tmp_path, recorded.sweep)
    assert {"torso.added_mass_kg", "torso.centre_m.x", "joints.left_rear_yaw.armature"} <= set(found["undetermined"])
    assert found["torso"]["added_mass_kg"] == 0 and np.abs(errors_of_determined(found)).max() < 0.2


def test_a_walk_alone_gives_the_delay(recorded, tmp_path, capsys):
    found = identified(capsys, tmp_path, recorded.walk)
    assert found["delay_s"] == pytest.approx(0.035, abs=0.005) and found["error_after"] < found["error_before"] / 3


def test_values_that_backlash_spoils_are_not_called_determined(tmp_path, capsys):
    setup, ticks = load_setup("t1", None, {"sweep": "sweep"}), []
    truth = hidden_values(setup.robot, 1, delay_s=0.015)
    sim = Lockstep(setup, plant(setup.robot, truth, tmp_path / "hidden.xml", True), noise=1, record=ticks.append)
    sim.hang()
    assert sim.rise() and sim.do("sweep") is None
    sim.run(120)
    found = identified(capsys, tmp_path / "fit", write(tmp_path / "a.mcap", sim.controller.setup, ticks))
    errors = errors_of_determined(found, truth)
    assert len(errors) > 15 and np.abs(errors).max() < 0.2


def test_garbage_and_lost_ticks_break_a_run(recorded, tmp_path):
    state, ticks = RobotState(18), recorded.ticks[500:800]
    state.data[0] = np.frombuffer(ticks[100].state)
    state.joint_pos_rad[3] = np.nan
    spoilt = [*ticks[:100], replace(ticks[100], state=state.data.tobytes()), *ticks[101:200], *ticks[205:]]
    trace = from_recordings([write(tmp_path / "a.mcap", SETUP, spoilt)], None).trace
    assert np.bincount(trace.run).tolist() == [100, 99, 95] and np.isfinite(trace.pos_rad).all()


def test_a_daemons_stream_gives_the_same_trace_and_ends_in_time(recorded):
    states = (SimpleNamespace(control_pid=1, record=msgspec.msgpack.encode(tick)) for tick in recorded.ticks)
    client = SimpleNamespace(setup=lambda: SETUP, status=lambda: SimpleNamespace(period_s=0.02), states=lambda: states)
    heard, read = from_daemon(client, 30, None).trace, from_recordings([recorded.folder], None).trace
    np.testing.assert_array_equal(heard.pos_rad, read.pos_rad[:1500])


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("still", "found 0.0 s of walking or sweeping"),
        ("own model", "Give the one to start from, with --model"),
        ("two robots", "Give one robot's"),
        ("seconds", "for a running daemon"),
    ],
)
def test_bad_input_is_named(recorded, tmp_path, capsys, case, message):
    own = replace(SETUP, robot=replace(SETUP.robot, model=str(recorded.folder / "hidden.xml")))
    arguments = {
        "still": lambda: [write(tmp_path / "a.mcap", SETUP, recorded.ticks[:50])],
        "own model": lambda: [write(tmp_path / "a.mcap", own, recorded.ticks[:50])],
        "two robots": lambda: [recorded.walk, write(tmp_path / "a.mcap", load_setup("t1"), [])],
        "seconds": lambda: [recorded.walk, "--seconds", 5],
    }[case]()
    assert main(["identify", *map(str, arguments), "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err
