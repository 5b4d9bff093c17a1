"""Healthy habits of published networks that once tripped promises 11 and 12. `benchmarks.false_trips` has the sweep."""

import numpy as np
import pytest
from msgspec.structs import replace

from gaitd.cli.main import main
from gaitd.runtime.setup import load_setup
from tests.support.lifts import lifted_and_landed, noisy


@pytest.fixture(scope="module")
def berkeley(reference, tmp_path_factory):
    """Its motors are weak, it runs at 25 Hz, and it presses its elbows against their stops."""
    source, out = reference / "published/berkeley_humanoid_lite", tmp_path_factory.mktemp("berkeley")
    words = (
        source / "configs/policy_humanoid.yaml",
        "--model",
        source / "scene.xml",
        "--set",
        "lie_down=false",
        "--out",
        out,
    )
    assert main(["import", *map(str, words)]) == 0
    return load_setup(out / "robot.toml")


def share_at_full_torque(sim, name, velocity, seconds):
    joint, torques_nm = list(sim.world.robot.joints).index(name), []
    assert sim.rise()
    sim.after_step.append(lambda sim: torques_nm.append(sim.world.data.actuator_force[joint]))
    sim.walk(velocity, seconds)
    assert (sim.status.label, sim.status.fault, sim.world.fell) == ("Walking", None, False)
    return np.mean(np.abs(torques_nm) > 0.9 * sim.world.robot.joints[name].max_torque_nm)


def test_promise_11_a_weak_joint_that_chases_its_target_is_not_strained(berkeley):
    assert share_at_full_torque(noisy(berkeley), "leg_right_knee_pitch_joint", (0.8, 0, 0), 8) > 0.4


def test_promise_11_nor_is_one_that_is_aimed_past_the_stop_that_it_rests_on(berkeley):
    name = "arm_left_elbow_pitch_joint"
    joints = berkeley.robot.joints | {name: replace(berkeley.robot.joints[name], max_overshoot_rad=0.5)}  # the default
    sim = noisy(replace(berkeley, robot=replace(berkeley.robot, joints=joints)))
    assert share_at_full_torque(sim, name, (0.3, 0, 0), 6) > 0.8


@pytest.mark.parametrize(("seed", "torque", "speed_m_s"), [(15, 1, -0.6), (24, 0, 0.5)])
def test_promise_12_a_few_wild_samples_at_25_hz_are_no_lift(berkeley, seed, torque, speed_m_s):
    sim = noisy(berkeley, seed, torque)
    assert sim.rise()
    sim.walk((speed_m_s, 0, 0), 6)
    assert (sim.status.label, sim.world.fell) == ("Walking", False)


def test_promise_12_and_that_robot_still_feels_a_lift(berkeley):
    assert lifted_and_landed(noisy(berkeley), "standing").failure is None
