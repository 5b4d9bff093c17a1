"""One try of each kind. `python -m benchmarks.skills` has the figures."""

import math

import numpy as np
import pytest

from benchmarks import skill_trials as trials
from gaitd.kernels.bus.wiring import quat_from_rpy
from gaitd.kernels.control.state import roll_pitch_yaw
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.skills.lowering import lie_down, simulation

WHOLE_BODIES = {"t1": "robots/booster_t1.xml", "k1": "published/bhuman/k1_whole_body.xml"}
each_biped = pytest.mark.parametrize("name", ["t1", "k1", "nao"])


@each_biped
def test_it_lies_down_on_a_slope_at_the_first_try_and_stands_again(name):
    sim, steps = simulation(load_setup(name), None, 501, math.radians(5)), []
    sim.after_step.append(lambda sim: steps.append(sim.status.reason == "lie_down was disturbed"))
    assert lie_down(sim, "playdead", np.random.default_rng(0)).is_gentle
    assert not any(steps)
    assert trials.get_up(sim)[:2] == ("face_down", None)


@each_biped
def test_the_ankles_take_up_a_slope_so_that_the_body_leans_as_on_level_ground(name):
    def pitch_rad(slope_deg):
        sim = simulation(load_setup(name), None, 0)
        sim.world.tilt_floor(math.radians(slope_deg), 0)
        sim.rise()
        sim.request("playdead")
        sim.run_until(lambda status: status.skill == "lie_down")
        sim.run(1)
        return roll_pitch_yaw(sim.world.torso_qpos[3:])[1]

    assert pitch_rad(3) == pytest.approx(pitch_rad(-3), abs=0.025)


@each_biped
@pytest.mark.parametrize("posture", ["face_up", "left_side", "right_side"])
def test_it_rolls_over_and_rises_within_8_s(name, posture):
    sim = simulation(load_setup(name), None, 0)
    sim.world.lay(posture)
    sim.run(0.1 if "side" in posture else 1)
    rise = trials.get_up(sim)
    assert (rise.posture, rise.failure) == (posture, None)
    assert rise.seconds <= 8


@pytest.mark.parametrize("name", WHOLE_BODIES)
def test_the_makers_model_gets_up_after_a_fall_and_lies_down_for_a_fault(reference, name):
    sim = simulation(load_setup(name), reference / WHOLE_BODIES[name], 1)
    trials.push_over(sim, np.random.default_rng(1))
    assert trials.get_up(sim).failure is None
    assert lie_down(sim, "fault in a walk", np.random.default_rng(1)).is_gentle


def test_a_lie_down_that_overloads_a_motor_has_failed_however_slow_the_head_is():
    sim = simulation(load_setup("nao"), None, 0)

    def strain(sim):
        if sim.status.skill == "lie_down":
            sim.state.joint_torque_nm[0] = 1.5

    sim.before_step.append(strain)
    down = lie_down(sim, "playdead", np.random.default_rng(0))
    assert down.head_m_s < 0.8 and "overloaded" in down.failure


def test_a_robot_too_weak_to_rise_gives_up_near_the_floor():
    sim = simulation(load_setup("t1"), None, 0)
    sim.world.model.actuator_forcerange[:] *= 0.3
    trials.lay(sim, "face_down", np.random.default_rng(0))
    rise = trials.get_up(sim)
    assert rise.failure and sim.status.mode == "PlayDead"
    assert rise.head_m_s < 1.5


@pytest.mark.parametrize(("hip_rad", "pitch_rad"), [(-1.9, 0.3), (-2.9, 1.3)])
def test_a_sitting_robot_is_not_thrown_onto_its_back(hip_rad, pitch_rad):
    sim = simulation(load_setup("t1"), None, 0)
    sim.world.lay(
        "face_down", np.array([hip_rad if "Hip_Pitch" in n else j.rise_rad for n, j in sim.world.robot.joints.items()])
    )
    sim.world.torso_qpos[2:] = 0.2, *quat_from_rpy(0.0, pitch_rad, 0.0)
    sim.run(0.1)
    assert "sitting. Lay it flat" in sim.request("stand")
