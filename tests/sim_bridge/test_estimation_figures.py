"""Short forms of benchmarks/estimation.py."""

import itertools
import json
import time

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks import estimation_trials as trials
from benchmarks import icub
from gaitd.cli.main import main
from gaitd.onboarding.importing.import_policy import import_policy
from gaitd.runtime.robot import SHIPPED, load_robot
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.sim_bridge.world.mounted_imu import TYPICAL
from tests.support.walks import running


@pytest.fixture
def go1(reference):
    """Playground's, as 0.1.0 imported it."""
    return reference.parent / "released/0.1.0/go1/robot.toml"


@pytest.mark.parametrize("robot", ["t1", "k1", "nao", "hexapod", "go1"])
def test_velocity_and_contacts_over_the_range_of_commands(request, robot):
    setup = load_setup(request.getfixturevalue("go1") if robot == "go1" else robot)
    imu = TYPICAL._replace(delay_s=0.0) if robot == "hexapod" else TYPICAL
    sim = trials.stood_up(setup, imu=imu, idle_s=0.5)
    errors = trials.tour(sim, 1.5)
    assert trials.is_up(sim) and errors.contacts_right[0] > 0.95
    assert errors.velocity_rms_m_s.max() < (0.01 if robot == "hexapod" else 0.04)
    assert sim.controller.estimate.imu_delay_s == pytest.approx(imu.delay_s, abs=0.004)


def test_odometry_drifts_under_2_percent_because_the_gyros_bias_is_learned_at_rest():
    imu = TYPICAL._replace(gyro_bias_rad_s=0.005)  # which alone would make it 6%
    errors = trials.bend(trials.stood_up(load_setup("k1"), imu=imu), 12)
    assert errors.path_m >= 12 and errors.drift_m < 0.02 * errors.path_m


@pytest.mark.parametrize("log", icub.LOGS)
def test_on_a_real_icub_it_is_no_worse_than_gtsams_invariant_ekf(reference, log):
    errors = {label: np.linalg.norm(each) for label, each in icub.errors_m_s(reference / "icub", log).items()}
    assert errors["gaitd"] <= errors["GTSAM"] < errors["always zero"]
    assert errors["gaitd, no foot sensors"] < 1.1 * errors["GTSAM"]


def test_playgrounds_go1_walks_and_takes_a_push_on_the_estimate_as_on_the_truth(go1):
    setup = load_setup(go1)
    true, found = (trials.speed_m_s(trials.stood_up(setup, idle_s=0.5, truth=t), (1, 0, 0), 4) for t in (True, False))
    assert true > 0.8 and found == pytest.approx(true, rel=0.1) and found != true
    assert trials.survives_push(setup, 1.5, 4, truth=False)


def test_playgrounds_go1_walks_under_the_daemon_on_emulated_buses_with_nothing_streamed(go1, tmp_path):
    true_m_s, found_m_s = trials.on_can_buses(go1, tmp_path, 0.5, 4)
    assert true_m_s == pytest.approx(0.5, abs=0.07) and found_m_s == pytest.approx(true_m_s, abs=0.04)


def test_a_biped_that_strides_on_straight_knees_is_not_taken_to_be_lifted(reference, tmp_path):
    source = reference / "published/berkeley_humanoid_lite"
    import_policy(source / "configs/policy_humanoid.yaml", tmp_path, source / "scene.xml", ["lie_down=false"], False)
    sim = Lockstep(load_setup(tmp_path / "robot.toml"), noise=1, delay_s=0.01, imu_errors=TYPICAL._replace(delay_s=0))
    sim.run(1)
    sim.rise()
    errors = trials.tour(sim, 1.5, 0.8)  # a walk is refused while it seems airborne
    assert trials.is_up(sim) and errors.velocity_rms_m_s[:2].max() < 0.04


def test_goto_over_3_m_by_odometry_ends_within_10_cm():
    assert trials.goto_miss_m(trials.stood_up(load_setup("t1")), 2.4 + 1.8j, 1.0) < 0.1


def test_the_daemon_publishes_the_estimate_and_walks_to_a_pose_on_it(tmp_path, capsys):
    robot = load_robot(SHIPPED / "hardware/hexapod-damiao.toml")
    robot = replace(robot, policy="tracked", motion=replace(robot.motion, rise_s=0.8, settle_s=0.1, lower_s=0.6))
    with running(robot, tmp_path) as (rig, gaitd):
        gaitd.client.stand()
        time.sleep(0.3)
        assert main(["ctl", "status", "--state-dir", str(gaitd.state_dir), "--json"]) == 0
        status, world = json.loads(capsys.readouterr().out), rig.body.plant
        assert status["contacts"] == [True] * 6 and status["feet"][0] == "right_front_foot"
        assert len(status["estimate"]["loads"]) == 6 and status["estimate"]["lost"] is None
        weights = [sum(state.estimate.loads) for state in itertools.islice(gaitd.client.states(), 25)]
        assert np.mean(weights) == pytest.approx(1, abs=0.05)  # one tick's is noisy
        state = gaitd.client.walk_to(0.15, 0, 0)
        assert state.position_world_m is None and state.velocity_body_m_s is None
        assert state.estimate.position_m[:2] == pytest.approx(world.position_m[:2], abs=0.03)
        assert world.position_m[:2] == pytest.approx([0.15, 0], abs=0.06)
