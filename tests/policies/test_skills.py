"""Keyframes and skill networks on their own ports, and the manifests that are refused."""

import math

import numpy as np
import pytest

from gaitd.kernels.bus.wiring import quat_from_rpy
from gaitd.kernels.schema.errors import InputError
from gaitd.policies.bundle import load_bundle, parse_manifest
from gaitd.policies.manifest_text import document, to_toml
from gaitd.runtime.robot import load_robot
from tests.support import graphs
from tests.support.policies import load_policy, small_anatomy, small_table, write_policy

BOW = [{"seconds": 1, "pose_rad": [1, -1]}, {"seconds": 0.5, "pose_rad": [0.5, 0], "pitch_rad": 0.2}]


def keyframes(folder, *moves, **keys):
    table = {"kind": "keyframes", "version": 1, "joints": [{"name": "HIP", "kp": 90}, {"name": "ankle"}]}
    (path := folder / "skill.toml").write_text(document(table | {"moves": moves or [{"keyframes": BOW}]} | keys))
    return path


def play(policy, ports, ticks):
    for _ in range(ticks):
        policy.step()
    return ports.command.pos_rad.tolist()


def test_keyframes_ease_from_the_measured_pose_and_hold_the_joints_that_they_leave_out(tmp_path):
    policy, ports = load_policy(keyframes(tmp_path), small_anatomy())
    ports.state.joint_pos_rad = (0.2, 0.7, 0)
    policy.reset()
    ports.state.joint_pos_rad = 2
    assert play(policy, ports, 1) == [0.2, 0.7, 0]
    assert play(policy, ports, 1)[0] < 0.2 + 0.8 / 50 / 10  # far slower than a straight line would start
    assert play(policy, ports, 24) == pytest.approx([0.6, 0.7, -0.5])
    assert play(policy, ports, 25) == pytest.approx([1, 0.7, -1]) and not policy.finished()
    assert play(policy, ports, 30) == pytest.approx([0.5, 0.7, 0]) and policy.finished()
    assert ports.command.kp.tolist() == [90, 30, 30]


@pytest.mark.parametrize(("pitch_rad", "ankle_rad"), [(0.2, 0), (0.3, 0.2), (0.1, -0.2), (1.5, 0.6)])
def test_balance_answers_a_pitch_error_up_to_a_limit_and_only_where_a_pitch_is_given(tmp_path, pitch_rad, ankle_rad):
    policy, ports = load_policy(keyframes(tmp_path, balance={"Ankle": 2}), small_anatomy())
    ports.state.quat_wxyz = quat_from_rpy(0, pitch_rad, 2.0)
    assert play(policy, ports, 51)[2] == pytest.approx(-1)
    assert play(policy, ports, 30)[2] == pytest.approx(ankle_rad)


def test_on_the_way_to_a_pitch_from_a_keyframe_with_none_a_body_at_that_pitch_is_left_alone(tmp_path):
    policy, ports = load_policy(keyframes(tmp_path, balance={"Ankle": 2}), small_anatomy())
    ports.state.quat_wxyz = quat_from_rpy(0, 0.2, 0)
    assert play(policy, ports, 63)[2] == pytest.approx(-0.53, abs=0.01)


def test_keyframes_with_no_kind_are_told_to_add_it():
    with pytest.raises(InputError, match='add kind = "keyframes"'):
        parse_manifest(document({"version": 1, "joints": [{"name": "hip"}], "moves": [{"keyframes": BOW}]}), "bow")


def test_the_corridor_moves_between_its_gates_and_pitch_goes_past_the_vertical(tmp_path):
    gates = [{"at_s": 0, "pitch_rad": [1.7, 2.1]}, {"at_s": 1, "pitch_rad": [-0.1, 0.1], "roll_rad": [-0.2, 0.2]}]
    move = {"starts": "face_down", "keyframes": BOW, "corridor": gates}
    policy, ports = load_policy(keyframes(tmp_path, move), small_anatomy())
    ports.state.quat_wxyz = quat_from_rpy(0, 2.0, -1.0)
    assert policy.strays() is None
    play(policy, ports, 25)
    assert policy.strays() == "a pitch of 115 degrees, outside its corridor of 46 to 63"
    play(policy, ports, 50)
    ports.state.quat_wxyz = quat_from_rpy(math.radians(-20), 0, 0)
    assert policy.strays() == "a roll of -20 degrees, outside its corridor of -11 to 11"


def test_a_network_follows_the_keyframes_and_is_told_its_progress(tmp_path):
    move = {"keyframes": [{"seconds": 0.2, "pose_rad": [1, 1, 1]}], "network_s": 2}
    table = small_table("progress", "elapsed", moves=[move], action={"scale": 1, "offset_rad": 0})
    del table["commands"]
    policy, ports = load_policy(write_policy(tmp_path, table, graphs.linear(np.eye(2, 3))), small_anatomy())
    assert play(policy, ports, 10)[2] > 0.9
    assert play(policy, ports, 1) == [0, 0, 0]
    assert play(policy, ports, 25) == pytest.approx([0.25, 0.5, 0])


def test_a_skill_is_written_as_it_is_read(tmp_path):
    manifest = load_bundle(keyframes(tmp_path, balance={"ankle": 1}), small_anatomy()).manifest
    assert parse_manifest(to_toml(manifest), "again") == manifest


@pytest.mark.parametrize(
    ("moves", "keys", "named"),
    [
        ([{"keyframes": [{"seconds": 1, "pose_rad": [0]}]}], {}, "needs 2 angles"),
        ([{"keyframes": [{"seconds": 1, "pose_rad": [90, 0]}]}], {}, "pose_rad"),
        ([{"keyframes": [{"seconds": 1, "pose_rad": [math.nan, 0]}]}], {}, "pose_rad"),
        ([{"keyframes": BOW, "then": "power_off"}], {}, "Add a corridor"),
        ([{"keyframes": BOW, "network_s": 1}], {}, "no network"),
        ([{"keyframes": BOW * 6, "abortable_s": 0.5}], {}, "could not be stopped"),
        ([{"keyframes": BOW, "corridor": [{"at_s": 1}, {"at_s": 0}]}], {}, "in order"),
        ([{"keyframes": BOW, "corridor": [{"at_s": 0, "roll_rad": [1, -1]}]}], {}, "lowest, highest"),
        ([{"keyframes": BOW, "corridor": [{"at_s": 0, "pitch_rad": [-1, 1]}]}], {}, "go on after a fall"),
        ([{"keyframes": BOW * 6, "then": "power_off", "abortable_s": 5, "corridor": [{"at_s": 0}]}], {}, "to 8 s"),
        ([{"keyframes": BOW}] * 2, {}, "start alike"),
        ([{"starts": "standing"}], {}, "takes 0 s"),
        ([], {"balance": {"knee": 1}}, "balance"),
        ([], {"joints": [{"name": "hip"}] * 2}, "twice"),
        ([], {"network": "a.onnx"}, "take no network"),
    ],
)
def test_a_bad_skill_is_refused_with_the_cause(tmp_path, moves, keys, named):
    with pytest.raises(InputError, match=named):
        load_policy(keyframes(tmp_path, *moves, **keys), small_anatomy())


def test_a_gait_needs_commands_and_has_no_progress(tmp_path):
    table = small_table("progress")
    with pytest.raises(InputError, match="for a skill"):
        load_policy(write_policy(tmp_path, table, graphs.constant(1, [0] * 3)), small_anatomy())
    del table["commands"]
    with pytest.raises(InputError, match="missing commands"):
        load_policy(write_policy(tmp_path, table, graphs.constant(1, [0] * 3)), small_anatomy())


def test_a_get_up_network_for_another_robot_is_refused(tmp_path):
    (path := tmp_path / "up.onnx").write_bytes(graphs.constant(76, [0] * 23))
    assert load_bundle(path, load_robot("t1").anatomy).is_skill
    with pytest.raises(InputError, match="23 joints, which k1 is not"):
        load_bundle(path, load_robot("k1").anatomy)
