"""Promise 11: a joint that does not follow its target is named."""

import functools

import numpy as np
import pytest
from msgspec.structs import replace

from gaitd.runtime.protocol.messages import Request
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.sim_bridge.world.mishaps import jam, slacken
from tests.support.mishaps import SENSORS, push
from tests.support.puppet import Puppet, brisk_setup

setup_of = functools.cache(load_setup)
all_sensors = pytest.mark.parametrize("sensors", SENSORS)


def risen(setup, sensors="noisy", terrain="flat"):
    sim = SENSORS[sensors](Lockstep(setup, terrain=terrain, noise=1, delay_s=0.005))
    assert sim.rise()
    return sim


def walk_into(mishap, sim, joint):
    velocity = (sim.controller.policy.velocity_ranges[0][1] / 2, 0.0, 0.0)
    sim.walk(velocity, 2)
    mishap(sim.world, list(sim.world.robot.joints).index(joint))
    sim.walk(velocity, 3)
    assert sim.controller.command.powered
    return sim.status.fault


@all_sensors
@pytest.mark.parametrize(
    ("robot", "joint"),
    [
        ("hexapod", "left_front_pitch"),
        ("hexapod", "left_middle_yaw"),
        ("t1", "Left_Knee_Pitch"),
        ("nao", "LAnklePitch"),
    ],
)
def test_promise_11_a_jam_is_named_within_3_s_and_drops_nothing(robot, joint, sensors):
    sim = risen(setup_of(robot), sensors)
    named = "frozen or jammed" if sensors == "no torque" else "jammed"
    assert walk_into(jam, sim, joint).startswith(f"{joint}: {named}")
    assert sim.run_until(lambda status: status.mode != "Walking", 8)
    assert (sim.status.mode, sim.world.fell) == ("Standing", False)


@all_sensors
@pytest.mark.parametrize("joint", ["left_front_pitch", "right_rear_knee"])
def test_promise_11_a_slack_servo_is_named_within_3_s_and_the_robot_is_lowered_if_it_strains(joint, sensors):
    sim = risen(setup_of("hexapod"), sensors)
    assert walk_into(slacken, sim, joint).startswith(f"{joint}: {'jammed, ' * (sensors == 'no torque')}slack")
    if not sim.run_until(lambda status: status.transition == "lowering", 15):
        # With no torque to read, a leg that comes to rest on its target looks sound. Five legs hold the robot.
        assert (sensors, sim.status.mode, sim.world.fell) == ("no torque", "Standing", False)
        assert np.abs(sim.controller.command.pos_rad - sim.state.joint_pos_rad).max() < 0.1


@all_sensors
def test_promise_11_a_slack_impedance_motor_is_named_too(reference, sensors):
    sim = SENSORS[sensors](Lockstep(load_setup(reference.parent / "released/0.1.0/go1/robot.toml"), noise=1))
    sim.before_step.append(lambda sim: sim.world.track(sim.state))
    assert sim.rise()
    assert walk_into(slacken, sim, "FL_calf_joint").startswith("FL_calf_joint: ")


def held(puppet, name, pos_rad, torque_nm=0.0, vel_rad_s=None):
    joint = puppet.names.index(name)

    def spoil(state):
        state.joint_pos_rad[joint], state.joint_torque_nm[joint] = pos_rad, torque_nm
        if vel_rad_s is not None:
            state.joint_vel_rad_s[joint] = vel_rad_s

    puppet.spoil = spoil


@pytest.mark.parametrize(("off_rad", "torque_nm"), [(0.2, 0), (0, 6.4)])
def test_promise_11_strain_stops_the_robot_and_lowers_it_if_that_does_not_help(off_rad, torque_nm):
    puppet = Puppet(brisk_setup("hexapod")).stand().run(50)
    standing_rad = puppet.pos_rad[1]
    held(puppet, "right_front_pitch", standing_rad + off_rad, torque_nm)
    assert puppet.ticks_until(lambda status: status.fault) == 90
    assert puppet.status.fault.startswith(f"right_front_pitch: jammed, slack or overloaded: {off_rad:.2f} rad off")
    assert "the cause remains" in puppet.step("reset")
    assert [label for label, _ in puppet.labels(300)] == ["Standing", "Standing (lowering)", "PlayDead"]


@pytest.mark.parametrize(("play_rad", "named"), [(0.02, True), (0.04, False)])
def test_promise_11_a_joint_that_moves_more_than_a_jam_allows_is_not_named_however_its_target_swings(play_rad, named):
    puppet = Puppet().walk()
    knee = puppet.names.index("Left_Knee_Pitch")

    def spoil(state):
        state.joint_pos_rad[knee] = 0.8 + play_rad * (puppet.ticks // 10 % 2)
        puppet.command.pos_rad[knee] = 0.8 + 0.55 * np.sin(puppet.ticks / 3)

    puppet.pos_rad[knee], puppet.spoil = 0.8, spoil
    puppet.run(150, "walk", puppet.velocity)
    assert puppet.status.fault is None or puppet.status.fault.startswith("Left_Knee_Pitch: jammed at")
    assert bool(puppet.status.fault) == named


def test_promise_11_strain_that_ends_leaves_the_robot_standing():
    puppet = Puppet(brisk_setup("hexapod")).stand().run(50)
    held(puppet, "right_front_pitch", puppet.pos_rad[1] + 0.2)
    puppet.run(150).spoil = None
    assert puppet.status.fault and puppet.labels(400) == [("Standing", 400)]
    assert puppet.step("reset") is None


def test_promise_11_a_head_that_is_held_does_not_lower_the_robot():
    puppet = Puppet().stand()
    held(puppet, "Head_pitch", 0.5)
    assert puppet.labels(500) == [("Standing", 500)]
    assert puppet.status.fault.startswith("Head_pitch: jammed")


@pytest.mark.parametrize(
    ("torque_nm", "vel_rad_s", "above_rad", "cut"),
    [(1.0, 0, -0.1, True), (0, 0.5, -0.1, True), (7.0, 0, 0.15, True), (7.0, 0, -0.1, False), (0, 0, -0.1, False)],
)
def test_promise_4_identical_samples_cut_power_only_if_no_jam_could_give_them(torque_nm, vel_rad_s, above_rad, cut):
    puppet = Puppet(brisk_setup("hexapod")).stand().run(20)
    held(puppet, "left_front_pitch", puppet.pos_rad[4] + above_rad, torque_nm, vel_rad_s)
    puppet.ticks_until(lambda status: status.fault, "walk", (0.08, 0.0, 0.0))
    assert puppet.command.powered != cut
    assert puppet.status.fault.startswith("left_front_pitch: frozen,") == cut


def test_promise_11_a_dry_run_in_which_no_joint_moves_does_not_trip_it():
    setup = brisk_setup("hexapod")
    safety = replace(setup.robot.safety, frozen_travel_rad=1000)
    puppet = Puppet(replace(setup, robot=replace(setup.robot, safety=safety)))
    resting_rad = puppet.pos_rad.copy()
    puppet.spoil = lambda state: np.copyto(state.joint_pos_rad, resting_rad)
    assert puppet.walk(400).status.label == "Walking"


@all_sensors
def test_promise_11_climbing_an_11_cm_plank_does_not_trip_it(sensors):
    sim = risen(setup_of("hexapod"), sensors, "planks:11")
    sim.walk((0.08, 0, 0), 25)
    assert sim.status.fault is None
    assert sim.world.position_m[0] > (0.5 if sensors == "no torque" else 1.0)  # its network feels the plank by torque


@pytest.mark.parametrize("network", ["bhuman_t1", "booster_t1", "bhuman_k1", "bhuman_nao"])
def test_promise_11_nor_do_published_networks_under_pushes(reference, network):
    sim = risen(load_setup(network.partition("_")[2], reference / "nets" / f"{network}.onnx"), "no torque")
    for direction_rad, velocity in enumerate([(0.3, 0.0, 0.0), (0.0, 0.2, 0.0), (0.0, 0.0, 1.0)]):
        sim.run(4, Request("walk", velocity))
        push(sim, 0.3, 2 * direction_rad)
    assert (sim.stop(), sim.status.fault) == (True, None)


def test_promise_11_noise_in_the_speed_of_a_weak_damped_joint_is_not_taken_for_torque_that_it_lacks():
    setup = brisk_setup()
    weak = replace(setup.robot.joints["AAHead_yaw"], max_torque_nm=1.0, kp=10.0, kd=10.0, max_implied_torque_nm=None)
    puppet = Puppet(replace(setup, robot=replace(setup.robot, joints=setup.robot.joints | {"AAHead_yaw": weak})))

    def creep(state):  # toward its target, at the speed at which kd takes all that kp gives
        state.joint_pos_rad[0], state.joint_vel_rad_s[0] = -0.06, 0.06 + 0.05 * (-1) ** puppet.ticks
        state.joint_torque_nm[0] = 0.1 * (puppet.ticks % 100 == 0)

    puppet.stand().spoil = creep
    assert puppet.run(300).status.fault is None
