"""From an import, or any robot file without devices, to one that a driver accepts."""

import json

import numpy as np
import pytest
from msgspec.structs import replace

from gaitd.cli.main import main
from gaitd.hil.driver_loop import driver_for
from gaitd.kernels.control.state import JointCommand
from gaitd.onboarding.importing.holding import DROPS
from gaitd.onboarding.importing.stance import Stance
from gaitd.runtime.robot import load_robot
from gaitd.sim_bridge.world.world import World
from tests.support import graphs
from tests.support.unitree import GYM, import_g1, legs_of_h1
from tests.support.vendors import shipped


@pytest.mark.parametrize("example", ["t1-booster", "t1-robstride", "nao-lola", "hexapod-damiao", "hexapod-hebi"])
def test_an_examples_base_becomes_the_example_and_keeps_its_comments_and_line_ends(tmp_path, example):
    (path := tmp_path / "robot.toml").write_bytes(
        f'# mine\r\nversion = 1\r\nBase = "{example.split("-")[0]}"\r\n'.encode()
    )
    assert main(["init", example, "--add-to", str(path)]) == 0
    wired, wanted = load_robot(path), shipped(example)
    assert (wired.joints, wired.devices, wired.safety) == (wanted.joints, wanted.devices, wanted.safety)
    assert path.read_bytes().startswith(b"# mine\r\n") and b"\n" not in path.read_bytes().replace(b"\r\n", b"")


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        ('base = "t1"', ["g1-unitree"], "g1-unitree has no joint AAHead_yaw"),
        ('base = "t1"', [], "needs the example"),
        ('base = "t1"\n[buses.a]\nprotocol = "booster"', ["t1-booster"], "has [buses.a] already"),
    ],
)
def test_a_file_that_cannot_be_wired_is_left_as_it_was(tmp_path, capsys, text, words, message):
    (path := tmp_path / "robot.toml").write_text(text := f"version = 1\n{text}\n")
    assert main(["init", *words, "--add-to", str(path)]) == 2
    assert message in capsys.readouterr().err and path.read_text() == text


def test_an_import_without_a_model_gets_the_example_with_its_policy(tmp_path, capsys):
    (network := tmp_path / "walk.onnx").write_bytes(graphs.mlp(47, 16, 12))
    assert main(["import", str(network), "--hardware", "T1-Booster", "--out", str(tmp_path / "t1")]) == 0
    wanted = replace(shipped("t1-booster"), policy=str(tmp_path / "t1" / "policy.toml"))
    assert load_robot(tmp_path / "t1" / "robot.toml") == wanted
    assert main(["import", str(network), "--hardware", "go2-unitree", "--out", str(tmp_path / "go2")]) == 2
    assert not (tmp_path / "go2" / "robot.toml").exists()


def test_an_imported_g1_gets_the_makers_ids_and_ratings_and_keeps_its_gains(reference, tmp_path):
    robot, example = load_robot(import_g1(reference, tmp_path)), shipped("g1-unitree")
    for name, joint in robot.joints.items():
        theirs = example.joints[name]
        assert (joint.id, joint.max_torque_nm, joint.max_speed_rad_s) == (
            theirs.id,
            theirs.max_torque_nm,
            theirs.max_speed_rad_s,
        )
    assert robot.joints["left_elbow_joint"].kd == 10
    assert (robot.chain.imu.link, robot.chain.imu.position_m) == (None, (0.04525, 0, -0.08339))
    assert "no buses" not in (tmp_path / "robot.toml").read_text()
    assert driver_for(robot).safe_state == "damping"


def test_an_h1_whose_model_has_only_legs_gets_its_other_motors_and_its_imu_beyond_the_waist(
    reference, tmp_path, capsys
):
    path = legs_of_h1(reference, tmp_path)
    assert main(["init", "h1-unitree", "--add-to", str(path), "--json"]) == 0
    assert "9 motors that the file lacked" in " ".join(json.loads(capsys.readouterr().out)["changes"])
    robot = load_robot(path)
    assert {name: joint.id for name, joint in robot.joints.items()} == {
        name: joint.id for name, joint in shipped("h1-unitree").joints.items()
    }
    assert robot.chain.imu.link == "torso_joint"


@pytest.mark.parametrize(
    ("name", "model"),
    [("g1", "robots/unitree_g1.xml"), ("go2", f"{GYM}/go2/urdf/go2.urdf"), ("h1", f"{GYM}/h1/scene.xml")],
)
def test_a_unitree_examples_own_poses_and_gains_raise_hold_and_lower_the_makers_model(reference, name, model):
    robot = shipped(f"{name}-unitree")
    joints = {key: replace(joint, in_model=False) for key, joint in robot.joints.items()}  # the H1's has only legs
    world, command = World(replace(robot, joints=joints), reference / model), JointCommand(len(joints))
    command.kp, command.kd = zip(*(joint.hold_gains for joint in joints.values()), strict=True)
    command.set_powered(True)
    rest_rad, rise_rad = np.transpose([(joint.lowered_rad, joint.rise_rad) for joint in joints.values()])
    for share in np.interp(np.arange(0, 11, 0.02), (0, 2, 8, 10), (0, 1, 1, 0)):
        command.pos_rad = rest_rad + share * (rise_rad - rest_rad)
        world.apply(command)
        world.advance(0.02)
    assert not (world.fell or world.harnessed)


def test_a_go2_is_lowered_to_its_examples_lying_pose_though_its_shins_have_covers_near_the_floor(reference):
    robot = shipped("go2-unitree")
    rest_rad = Stance(robot, reference / GYM / "go2/urdf/go2.urdf").balanced(max(DROPS))
    assert rest_rad == pytest.approx([joint.rest_rad or 0 for joint in robot.joints.values()], abs=0.15)
