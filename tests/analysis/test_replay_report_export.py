"""`gaitd replay`, `report` and `export`, as a user runs them."""

import csv
import json
import os
import re
from html.parser import HTMLParser
from pathlib import Path

import mcap.reader
import numpy as np
import pytest
from msgspec.structs import replace

from gaitd.cli.main import main
from gaitd.kernels.control.state import command_dtype, state_dtype
from gaitd.runtime.protocol.messages import Request, Status
from gaitd.runtime.recording.reader import Recording
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.sim_bridge.world.mishaps import shove_over
from tests.support import graphs
from tests.support.recordings import ROBOTS, small_setup, toured, write, write_tour

KNEE = "Left_Knee_Pitch"
AWKWARD = '=1+1 <script>"a",\n%s</script>'


@pytest.fixture
def gaitd(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        status = main([*map(str, words), "--json"])
        return status, json.loads(capsys.readouterr().out, parse_constant=pytest.fail)

    return run


@pytest.fixture
def ticks():
    """With a gap before row 60."""
    return [*toured("t1")[:60], *toured("t1")[100:]]


@pytest.fixture
def log(tmp_path, ticks):
    return write(tmp_path / "run.mcap", small_setup("t1"), ticks)


@pytest.fixture
def truth(ticks):
    states = np.frombuffer(b"".join(tick.state for tick in ticks), state_dtype(23))
    commands = np.frombuffer(b"".join(tick.command for tick in ticks), command_dtype(23))
    return states, commands, list(small_setup("t1").robot.joints).index(KNEE)


@pytest.fixture
def awkward(tmp_path):
    """Garbage in every number, and markup in every text."""
    setup, rng = small_setup("t1"), np.random.default_rng(0)
    joints = {AWKWARD if name == "Head_pitch" else name: joint for name, joint in setup.robot.joints.items()}
    setup = replace(
        setup, robot=replace(setup.robot, name=AWKWARD, joints=joints), bundle=replace(setup.bundle, name=AWKWARD)
    )

    def spoil(tick):
        state = np.frombuffer(tick.state).copy()
        spoilt = rng.random(len(state)) < 0.1
        state[spoilt] = rng.choice([np.nan, np.inf, -np.inf, 1e300, -1e300, 0], spoilt.sum())
        status = Status(fault=f"{AWKWARD}: broken", reason=AWKWARD) if tick.index > 140 else tick.status
        request = Request("walk", (np.nan, np.inf, 1e300))
        return replace(tick, state=state.tobytes(), status=status, request=request, refusal=AWKWARD, late_ns=-5)

    return write(tmp_path / "awkward.mcap", setup, map(spoil, toured("t1")[:200]))


def test_replay_reports_identity_or_the_first_difference(gaitd, log, ticks):
    status, result = gaitd("replay", log)
    assert (status, result["ticks"], result["identical"], result["first_difference"]) == (0, len(ticks), True, None)
    assert result["gaps"] == 1
    Path("other.onnx").write_bytes(graphs.constant(47, [0] * 12))
    status, result = gaitd("replay", log, "--policy", "other.onnx", "--record", "answers.mcap")
    assert (status, result["identical"], result["first_difference"]["field"]) == (1, False, "output.0")
    assert Recording("answers.mcap").setup.bundle.name == "other.onnx"
    assert gaitd("replay", "answers.mcap")[1]["ticks"] == len(ticks)


def test_a_folder_stands_for_its_newest_recording(gaitd, tmp_path):
    (folder := tmp_path / "state" / "recordings").mkdir(parents=True)
    assert gaitd("replay", folder)[0] == 2
    write(folder / "000001-20300101T000000Z-fault.mcap", small_setup("t1"), toured("t1")[:10])
    write(folder / "000002-19700101T000000Z.mcap", small_setup("t1"), toured("t1")[:20])
    assert gaitd("replay", folder)[1]["ticks"] == gaitd("replay", "--state-dir", "state")[1]["ticks"] == 20
    assert gaitd("replay", "state", "--fault")[1]["ticks"] == 10


def test_a_folder_also_offers_the_recordings_that_its_user_named(gaitd, tmp_path):
    write(tmp_path / "000001-20300101T000000Z.mcap", small_setup("t1"), toured("t1")[:10])
    write_tour(tmp_path / "fall.mcap")
    write(tmp_path / "Lab walk.MCAP", small_setup("t1"), toured("t1")[:20])
    (tmp_path / "foreign.mcap").write_text("not one of ours")
    for age, name in enumerate(["foreign.mcap", "Lab walk.MCAP", "fall.mcap", "000001-20300101T000000Z.mcap"]):
        os.utime(name, (1e9 - age, 1e9 - age))
    assert gaitd("replay", ".")[1]["ticks"] == 20
    assert gaitd("replay", ".", "--fault")[1]["ticks"] == len(toured("t1"))


def test_csv_holds_every_value_exactly(gaitd, log, ticks, truth):
    states, commands, knee = truth
    assert gaitd("export", log)[1]["out"] == "run.csv"
    with Path("run.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [int(row["tick"]) for row in rows] == [tick.index for tick in ticks]
    assert [n for n, row in enumerate(rows) if row["after_gap"] == "1"] == [60]
    assert [row["fault"] or None for row in rows] == [tick.status.fault for tick in ticks]
    assert [float(row[f"state.{KNEE}.pos_rad"]) for row in rows] == states["joints"]["pos_rad"][:, knee].tolist()
    assert [float(row[f"command.{KNEE}.kp"]) for row in rows] == commands["joints"]["kp"][:, knee].tolist()
    assert float(rows[90]["output.11"]) == np.frombuffer(ticks[90].output, "<f4")[11]
    assert [row["request.forward_m_s"] for row in rows[:2]] == ["0.08", "nan"]


def test_npz_loads_without_pickle(gaitd, log, ticks, truth):
    states, commands, knee = truth
    assert gaitd("export", log, "--out", "deep/RUN.NPZ")[0] == 0
    with np.load("deep/RUN.NPZ", allow_pickle=False) as file:
        arrays = dict(file)
    np.testing.assert_array_equal(arrays["joint_pos_rad"], states["joints"]["pos_rad"])
    np.testing.assert_array_equal(arrays["command_pos_rad"], commands["joints"]["pos_rad"])
    np.testing.assert_array_equal(arrays["quat_wxyz"], states["body"]["quat_wxyz"])
    assert arrays["observation"].tobytes() == b"".join(tick.observation for tick in ticks)
    assert arrays["mode"].tolist() == [tick.status.mode for tick in ticks]
    assert arrays["messages"][arrays["fault"]].tolist() == [tick.status.fault or "" for tick in ticks]
    assert (arrays["joint_names"][knee], np.flatnonzero(arrays["after_gap"]).tolist()) == (KNEE, [60])
    assert [path.name for path in Path("deep").iterdir()] == ["RUN.NPZ"]


def fits(value, schema):
    if schema["type"] == "object":
        fields = schema["properties"]
        return value.keys() == fields.keys() and all(fits(value[key], fields[key]) for key in fields)
    kinds = {"number": (float, int, type(None)), "integer": int, "string": str, "boolean": bool, "array": list}
    return isinstance(value, kinds[schema["type"]])


def read_foxglove(path):
    topics = {}
    with Path(path).open("rb") as file:
        for schema, channel, message in mcap.reader.make_reader(file, validate_crcs=True).iter_messages():
            assert (schema.encoding, channel.message_encoding) == ("jsonschema", "json")
            value = json.loads(message.data, parse_constant=pytest.fail)
            assert len(topics.get(channel.topic, ())) % 20 or fits(value, json.loads(schema.data))
            topics.setdefault(channel.topic, []).append(value)
    return topics


def test_foxglove_messages_are_json_that_fits_their_schemas(gaitd, log, ticks, truth):
    states, commands, knee = truth
    topics = read_foxglove(gaitd("export", log, "--format", "mcap")[1]["out"])
    assert [state[KNEE]["pos_rad"] for state in topics["/state"]] == states["joints"]["pos_rad"][:, knee].tolist()
    assert [command[KNEE]["kd"] for command in topics["/command"]] == commands["joints"]["kd"][:, knee].tolist()
    assert [pose["rotation"]["w"] for pose in topics["/tf"]] == states["body"]["quat_wxyz"][:, 0].tolist()
    assert [tick["mode"] for tick in topics["/tick"]] == [tick.status.mode for tick in ticks]
    serious = [entry["message"] for entry in topics["/log"] if entry["level"] > 2]
    assert [message.split(":")[0] for message in serious] == ["gap in the recording", "fault"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text, self.paths = set(), [], "", ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]
        self.paths += dict(attributes).get("d", "")

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("name", ROBOTS)
def test_the_report_stands_alone_and_has_every_part(gaitd, tmp_path, name):
    timed = [replace(tick, compute_ns=42_000, late_ns=7000) for tick in toured(name)]
    status, result = gaitd("report", write(tmp_path / "run.mcap", small_setup(name), timed))
    fault = next(tick for tick in timed if tick.status.fault)
    assert (status, result["faults"]) == (
        0,
        [{"tick": fault.index, "time_s": fault.index / 50, "cause": fault.status.fault}],
    )
    page = Page("run.html")
    assert (page.links, "script" in page.tags) == ([], False)
    parts = ("Timeline", fault.status.fault, "Attitude", "Joint tracking", "Hottest joints", "Gait parameters", "42 µs")
    assert [part for part in (*parts, "Delay from command to motion", "frozen") if part not in page.text] == []


def test_the_report_of_a_simulated_fall_says_that_it_fell_and_what_caught_it(gaitd, tmp_path):
    ticks = []
    sim = Lockstep(load_setup("t1"), record=ticks.append)
    sim.rise()
    sim.walk((0.3, 0, 0), 4)
    shove_over(sim.world, 0)
    sim.run(3)
    result, page = gaitd("report", write(tmp_path / "a.mcap", sim.controller.setup, ticks))[1], Page("a.html")
    assert (result["fell"], result["simulated"], result["fault_count"]) == (True, True, 1)
    assert "the robot fell: tilt of" in page.text and "a harness catches the robot" in page.text
    tracking = page.text.partition("Joint tracking")[2]
    start_s, end_s = map(float, re.search(r"Around the first fault, (\S+) s to (\S+) s", tracking).groups())
    assert start_s < result["faults"][0]["time_s"] < end_s
    assert tracking.rindex(KNEE) < tracking.index("Left_Elbow_Pitch")
    assert not gaitd("report", write_tour(tmp_path / "b.mcap"))[1]["fell"]


def test_every_fault_is_listed_and_marked_even_if_the_robot_stays_up(gaitd, tmp_path):
    def stopping(tick):
        return replace(tick, status=Status("Standing", fault="too hot" if tick.index % 20 == 10 else None))

    result = gaitd("report", write(tmp_path / "a.mcap", small_setup("t1"), map(stopping, toured("t1")[:120])))[1]
    assert (result["fault_count"], [each["tick"] for each in result["faults"]]) == (6, list(range(10, 120, 20)))
    assert re.search(r'class="onset" d="([^"]*)', Path("a.html").read_text())[1].count("M") == 6


def test_a_file_that_was_cut_short_is_not_called_clean(gaitd, tmp_path):
    log = write(tmp_path / "a.mcap", small_setup("t1"), toured("t1")[:100], chunk_ticks=10)
    log.write_bytes(log.read_bytes()[:-4000])
    assert not gaitd("report", log)[1]["closed"]
    assert "No fault in what the file holds" in Page("a.html").text


@pytest.mark.parametrize("count", [1, 2, 30])
def test_a_very_short_recording_has_a_report(gaitd, tmp_path, count):
    assert gaitd("report", write(tmp_path / "a.mcap", small_setup("t1"), toured("t1")[:count]))[1]["ticks"] == count


@pytest.mark.filterwarnings("error")
def test_garbage_values_and_markup_stay_data(gaitd, awkward):
    assert gaitd("replay", awkward)[0] == 1
    page = Page(gaitd("report", awkward)[1]["out"])
    assert "script" not in page.tags
    assert f"{AWKWARD}: broken" in page.text
    assert "nan" not in page.paths and "inf" not in page.paths
    with Path(gaitd("export", awkward)[1]["out"]).open(newline="") as file:
        last = list(csv.DictReader(file))[-1]
    assert (last["fault"], last["reason"]) == (f"'{AWKWARD}: broken", f"'{AWKWARD}")
    assert {"inf", "-inf", "nan"} <= set(last.values())
    assert AWKWARD in read_foxglove(gaitd("export", awkward, "--format", "mcap")[1]["out"])["/state"][0]
    assert gaitd("export", awkward, "--format", "npz")[0] == 0


def test_no_command_overwrites_a_recording(gaitd, log, tmp_path):
    other, before = write_tour(tmp_path / "other.mcap"), log.read_bytes()
    for words in (("export", log, "--out", log), ("report", other, "--out", log), ("replay", log, "--record", log)):
        status, result = gaitd(*words)
        assert (status, "never overwritten" in result["error"]) == (2, True)
    assert log.read_bytes() == before
    assert [gaitd("export", log, "--format", "mcap")[0] for _ in range(2)] == [0, 0]


def test_a_file_cut_before_its_first_tick_says_so(gaitd, log):
    log.write_bytes(log.read_bytes()[:9000])
    Path("run.csv").write_text("kept")
    status, result = gaitd("replay", log)
    assert (status, result["ticks"], result["identical"]) == (1, 0, False)
    for command in ("report", "export"):
        status, result = gaitd(command, log)
        assert (status, "ends before its first tick" in result["error"]) == (2, True)
    assert Path("run.csv").read_text() == "kept"
    assert sorted(path.name for path in Path().iterdir()) == ["run.csv", "run.mcap"]
