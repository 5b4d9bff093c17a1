import json

import pytest
from msgspec.structs import replace

from gaitd.cli.main import main
from gaitd.runtime.recording.reader import Recording
from tests.support import graphs
from tests.support.recordings import small_setup, toured, write


def sim(capsys, *words):
    status = main(["sim", *map(str, words), "--json"])
    return status, json.loads(capsys.readouterr().out)


def test_the_published_t1_walk_on_the_makers_model(capsys, reference):
    files = ["--policy", reference / "nets/bhuman_t1.onnx", "--model", reference / "robots/booster_t1.xml"]
    status, result = sim(capsys, "t1", *files, "--walk", 0.5, 0, 0, "--seconds", 10)
    assert (status, result["fell"], result["fault"]) == (0, False, None)
    assert result["modes"] == ["PlayDead", "Standing", "Walking", "Standing"]
    assert result["velocity"] == pytest.approx([0.43, 0, 0], abs=0.05)
    assert result["distance_m"] == pytest.approx(4.2, abs=0.3)


def test_a_backwards_walk_is_recorded_whole(capsys, tmp_path):
    path = tmp_path / "walk.mcap"
    words = ["hexapod", "--policy", "static", "--walk", "-8e-2", 0, 0, "--seconds", 8, "--record", path]
    status, result = sim(capsys, *words)
    assert status == 0 and result["velocity"][0] == pytest.approx(-0.08, abs=0.02)
    ticks = list(Recording(path).ticks())
    assert [tick.index for tick in ticks] == list(range(round(result["simulated_s"] / 0.02)))
    assert ticks[0].snapshot and ticks[50].snapshot


def test_a_fall_exits_with_1_and_still_prints_its_result(capsys, tmp_path):
    path = tmp_path / "lean.onnx"
    path.write_bytes(graphs.constant(47, [0, 0, 0, 0, -0.6, 0] * 2))
    status, result = sim(capsys, "t1", "--policy", path)
    assert (status, result["fell"], result["modes"][-1]) == (1, True, "PlayDead")
    assert "tilt" in result["fault"]


def test_a_robot_that_never_leaves_the_harness_is_no_success(capsys, tmp_path):
    slow_arm = 'Left_Shoulder_Roll = { rise_rad = 0, rest_rad = -1.3, control = "position", max_speed_rad_s = 0.2 }'
    (tmp_path / "weak.toml").write_text(f'version = 1\nbase = "t1"\n[joints]\n{slow_arm}')
    (tmp_path / "still.onnx").write_bytes(graphs.constant(47, [0] * 12))
    status, result = sim(capsys, tmp_path / "weak.toml", "--policy", tmp_path / "still.onnx")
    assert status == 1 and "harness never let go" in result["error"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--walk", 9, 0, 0], "VX of 9 is beyond the policy's range"),
        (["--walk", "nan", 0, 0], "not a finite number"),
        (["--seconds", 0], "not above zero"),
        (["--seconds", 1e9], "above the limit"),
        (["--terrain", "plank"], "planks"),
        (["--seed", -1], "whole number"),
        (["--model", "gone.xml"], "gone.xml: no such file"),
        (["--record", "gone/walk.mcap"], "gone"),
    ],
)
def test_bad_input_exits_with_2(capsys, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gone").touch()
    status, result = sim(capsys, "hexapod", "--policy", "static", *words)
    assert status == 2 and message in result["error"]


def test_record_replaces_only_an_earlier_simulation(capsys, tmp_path):
    def record(path):
        return sim(capsys, "hexapod", "--policy", "static", "--seconds", 0.1, "--record", path)

    (path := tmp_path / "walk.mcap").touch()
    assert record(path)[0] == record(path)[0] == 0
    (trained := tmp_path / "policy.onnx").write_bytes(b"a week of training")
    renamed = write(tmp_path / "the-fall.mcap", small_setup("t1"), [replace(toured("t1")[0], compute_ns=40_000)])
    for kept in (trained, renamed, path.rename(tmp_path / "000001-20300101T000000Z-fault.mcap")):
        before = kept.read_bytes()
        status, result = record(kept)
        assert (status, kept.read_bytes()) == (2, before)
        assert "Choose another path" in result["error"]
