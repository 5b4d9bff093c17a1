"""Other people's repositories, as they are. `python -m benchmarks.imports` has them all."""

import pytest
from msgspec.structs import replace

from benchmarks.imports import ROWS, measure
from gaitd.onboarding.importing.model_facts import read_model
from gaitd.onboarding.policy_check import check_in_simulation, walk_each_way
from gaitd.runtime.robot import load_robot
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.sim_bridge.world.scene import model_file
from tests.support.exports import gaitd, write_onnx


def row(word):
    return next(row for row in ROWS if word in row.source)


@pytest.mark.parametrize("word", ["himloco", "playground/t1", "berkeley"])
def test_one_command_passes_every_check_at_the_authors_speed(reference, tmp_path, word):
    is_right, *said = measure(row(word), tmp_path, searches=False)
    assert is_right, said


def test_a_recurrent_g1_walks_on_the_model_that_it_names_and_is_frozen_and_lowered_from_its_march(reference, tmp_path):
    _, speed, checks = measure(row("deploy_real/configs/g1"), tmp_path, searches=False)
    assert float(speed) == pytest.approx(0.48, abs=0.05)
    assert checks == "all pass"


def test_a_fall_before_the_policy_starts_is_not_blamed_on_it():
    setup = load_setup("t1")
    joints = {name: replace(joint, hold_kp=5.0, max_torque_nm=2.0) for name, joint in setup.robot.joints.items()}
    walk = next(check_in_simulation(replace(setup, robot=replace(setup.robot, joints=joints))))
    assert "before the policy had started" in walk.detail
    assert "hold_kp" in walk.fix and "order" not in walk.fix


def test_a_lift_in_a_trial_is_named_and_does_not_end_the_import():
    sim = Lockstep(load_setup("t1"))
    sim.after_step.append(lambda sim: sim.ticks == 225 and sim.hang())
    assert walk_each_way(sim, 0.5).failure.startswith("the robot was taken to be lifted while walking")


def test_a_heavier_robot_with_a_t1s_joints_does_not_get_its_gains(tmp_path, capsys):
    text = model_file(load_robot("t1")).read_text()
    (tmp_path / "big.xml").write_text(text.replace("<freejoint", '<body><geom size=".1" mass="40"/></body><freejoint'))
    words = (write_onnx(tmp_path, widths=(47, 12)), "--model", tmp_path / "big.xml", "--out", tmp_path / "out")
    status, result = gaitd(capsys, "import", *words)
    assert (status, "not of a shipped robot" in result["error"]) == (2, True)


def test_a_models_sensors_and_limbs_are_read(reference):
    model = read_model(reference / "published/playground/g1.xml").joints
    assert model.gyros["gyro_pelvis"].position_m == (0.04525, 0, -0.08339)
    assert [(hinge.joint, hinge.axis) for hinge in model.gyros["gyro_torso"].hinges] == [
        ("waist_yaw_joint", (0, 0, 1)),
        ("waist_roll_joint", (1, 0, 0)),
        ("waist_pitch_joint", (0, 1, 0)),
    ]
    assert (model.parents["left_knee_joint"], model.gains["left_ankle_pitch_joint"]) == ("left_hip_yaw_joint", (20, 0))
