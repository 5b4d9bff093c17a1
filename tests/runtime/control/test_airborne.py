"""Promise 12, in MuJoCo with noise, IMU bias and delay. `python -m benchmarks.airborne` has the whole sweep."""

import functools
import math
import signal

import numpy as np
import pytest
from msgspec.structs import replace

from gaitd.onboarding.lift_check import check_lift, hold, land
from gaitd.onboarding.trials import try_in_simulation
from gaitd.runtime.client import RefusedError
from gaitd.runtime.recording.reader import Recording
from gaitd.runtime.recording.replay import replay
from gaitd.runtime.robot import SHIPPED, load_robot
from gaitd.runtime.setup import load_setup
from tests.support.lifts import imported, lifted_and_landed, noisy, sticky, top_speed
from tests.support.mishaps import push
from tests.support.recordings import write
from tests.support.waiting import wait_until
from tests.support.walks import running, stand_once_fit

shipped = functools.cache(load_setup)


@pytest.fixture(scope="module", params=["t1", "k1", "nao", "hexapod", "g1", "go1"])
def setup(request, tmp_path_factory):
    if request.param not in ("g1", "go1"):
        return shipped(request.param)
    return load_setup(imported(request.param, request.getfixturevalue("reference"), tmp_path_factory.mktemp("import")))


def changed(name, **sections):
    setup = shipped(name)
    return replace(setup, robot=replace(setup.robot, **sections))


def with_min_load(name, load):
    return changed(name, safety=replace(shipped(name).robot.safety, min_foot_load=load))


def hanging(name="nao", **options):
    sim = noisy(shipped(name), **options)
    sim.hang()
    assert sim.rise() and sim.status.airborne
    return sim


def test_promise_12_told_to_stand_on_a_rope_it_never_runs_its_policy_until_it_is_set_down(setup):
    sim, ran = noisy(setup), set()
    sim.after_step.append(lambda sim: ran.add((sim.world.hoist.holding, sim.status.label)))
    assert lifted_and_landed(sim, "before it stands", rope=True).failure is None
    assert {label for held, label in ran if held} == {"PlayDead", "Standing (rising)", "Standing (airborne)"}


@pytest.mark.parametrize(("rope", "torque", "landing"), [(False, 1, "dropped"), (True, 0, "tilted")])
def test_promise_12_picked_up_at_top_speed_it_goes_still_and_walks_again_only_when_asked(setup, rope, torque, landing):
    sim = noisy(setup, torque=torque)
    assert lifted_and_landed(sim, "at top speed", rope, landing).failure is None
    assert "lifted during this walk" in sim.controller.refusal
    assert sim.stop()
    speed_m_s = top_speed(sim).velocity[0] / 2
    assert sim.walk((speed_m_s, 0, 0), 2.5)[-50:, 0].mean() > speed_m_s / 2


def test_promise_12_toes_that_touch_are_not_enough_and_a_frozen_robot_freezes_again():
    sim = noisy(shipped("t1"))
    assert lifted_and_landed(sim, "frozen", landing="toes first").failure is None
    assert sim.run_until(lambda status: status.transition == "frozen", 5) and not sim.world.fell


def test_promise_12_holds_for_a_rise_pose_whose_straight_legs_feel_nothing():
    joints = shipped("k1").robot.joints
    straight = {name: replace(joints[name], rise_rad=0.0) for name in shipped("k1").robot.biped.left}
    straight |= {name: replace(joints[name], rise_rad=0.0) for name in shipped("k1").robot.biped.right}
    assert lifted_and_landed(noisy(changed("k1", joints=joints | straight)), "before it stands").failure is None


def test_promise_12_without_it_the_legs_thrash():
    sim = noisy(with_min_load("t1", 0))
    result = lifted_and_landed(sim, "at top speed")
    assert result.noticed_s == math.inf and result.fastest_rad_s > 5


@pytest.mark.parametrize(("cause", "named"), [("playdead", "None"), ("heat", "too hot")])
def test_promise_12_a_hanging_robot_is_lowered_without_its_policy(cause, named):
    sim = hanging()
    if cause == "heat":
        sim.before_step.append(lambda sim: sim.state.joint_temperature_c.fill(90))
    else:
        sim.request(cause)
    assert sim.run_until(lambda status: status.mode == "PlayDead", 4)
    assert named in str(sim.status.fault)
    assert not sim.controller.policy.observation.any()


def test_promise_12_a_robot_that_swings_neither_steps_nor_faults_nor_changes_its_gait():
    sim, labels = hanging("t1"), set()
    sim.hang(rope=True)
    sim.after_step.append(lambda sim: labels.add((sim.status.label, sim.status.fault)))
    for way_rad in (0, 2, 4):
        push(sim, 0.8, way_rad)
        sim.run(2)
    assert "airborne" in sim.do("default")
    assert labels == {("Standing (airborne)", None)}


@pytest.mark.parametrize("torque", [1, 0.6, 0])
def test_promise_12_neither_top_speed_nor_a_push_nor_a_flight_trips_it(setup, torque):
    sim, seen = noisy(setup, torque=torque), []
    sim.after_step.append(lambda sim: seen.append((sim.status.airborne, sim.world.hoist.ground_load == 0)))
    assert sim.rise()
    sim.run(1.5, top_speed(sim))
    seen.clear()
    for kick_m_s in ((0, 0.3, 0), (0, 0, 1.0)):
        sim.world.push(kick_m_s)
        sim.run(1, top_speed(sim))
    airborne, in_flight = np.array(seen).T
    assert in_flight.sum() >= 3 and not airborne.any() and sim.status.label == "Walking"


@pytest.mark.parametrize(("name", "terrain", "seconds"), [("t1", "stairs:6", 8), ("hexapod", "stairs", 12)])
def test_promise_12_stairs_do_not_trip_it(name, terrain, seconds):
    sim, heights_m = noisy(shipped(name), terrain=terrain), []
    assert sim.rise()
    sim.after_step.append(lambda sim: heights_m.append(sim.world.position_m[2]))
    sim.walk((top_speed(sim).velocity[0] * 0.7, 0, 0), seconds)  # a trip would refuse the walk
    assert sim.status.label == "Walking" and max(heights_m) > heights_m[0] + 0.01


def test_promise_12_a_network_that_stands_on_straight_splayed_legs_does_not_trip_it(reference):
    sim = noisy(load_setup("t1", reference / "nets/booster_t1.onnx"))
    assert sim.rise()
    sim.walk((0.5, 0, 0), 2)
    assert sim.stop() and not sim.run_until(lambda status: status.airborne, 3)
    assert sim.controller.lift.borne > 0.5 > sim.controller.estimate.load


@pytest.mark.parametrize(("name", "friction", "fitted"), [("t1", 0.06, False), ("k1", 0.03, False), ("k1", 0.08, True)])
def test_promise_12_friction_that_holds_up_the_knees_does_not_trip_it(name, friction, fitted):
    sim, seen = sticky(shipped(name), friction, fitted=fitted), []
    assert sim.rise()
    sim.after_step.append(lambda sim: seen.append((sim.controller.lift.borne, sim.status.airborne)))
    sim.run(3)
    borne, airborne = np.array(seen).T
    assert np.sum(borne < 0.25) > 3, "the torques alone would have tripped it"
    assert not airborne.any() and not sim.world.fell


@pytest.mark.parametrize(("name", "friction"), [("t1", 0.02), ("t1", 0.05), ("nao", 0.02)])
def test_promise_12_a_sticky_robot_that_rises_on_a_gantry_still_finds_that_it_hangs(name, friction):
    assert lifted_and_landed(sticky(shipped(name), friction), "before it stands").failure is None


def test_promise_12_one_wild_sample_of_torque_does_not_trip_it():
    sim = noisy(shipped("t1"))
    assert sim.rise()
    for scale in (-100, 100):
        sim.before_step.append(lambda sim, scale=scale: setattr(sim.state, "joint_torque_nm", scale))
        sim.step()
        sim.before_step.pop()
        assert not sim.run_until(lambda status: status.airborne, 1)


def test_promise_12_a_lift_replays_bit_for_bit_from_every_snapshot(tmp_path):
    ticks = []
    sim = noisy(shipped("nao"), record=ticks.append)
    assert sim.rise()
    sim.run(1.8, top_speed(sim))  # so that a snapshot falls between the lift and the trip
    sim.hang()
    result = hold(sim, top_speed(sim))
    sim.set_down()
    assert land(sim, result, top_speed(sim)).failure is None
    for start in range(200, len(ticks), 50):
        part = Recording(write(tmp_path / "part.mcap", sim.controller.setup, ticks[start : start + 50]))
        assert replay(part).identical


def test_promise_12_the_daemon_says_so_refuses_a_walk_and_shuts_down_while_it_hangs(tmp_path):
    robot = load_robot(SHIPPED / "hardware/hexapod-dynamixel.toml")
    robot = replace(robot, policy="static", motion=replace(robot.motion, rise_s=0.8, settle_s=0.1, lower_s=0.6))
    with running(robot, tmp_path) as (rig, gaitd):
        with rig.lock:
            rig.body.plant.hang()
        stand_once_fit(gaitd.client)
        assert gaitd.client.status().airborne and next(gaitd.client.states()).airborne
        with pytest.raises(RefusedError, match="airborne"):
            gaitd.client.walk(0.05, 0, 0)
        wait_until(lambda: "Standing (airborne): its feet carry no load" in gaitd.journal)
        gaitd.process.send_signal(signal.SIGTERM)
        assert gaitd.process.wait(30) == 0


def test_promise_12_a_dry_run_runs_the_policy_of_a_robot_that_hangs(tmp_path):
    robot = load_robot(SHIPPED / "hardware/t1-robstride.toml")
    robot = replace(robot, motion=replace(robot.motion, rise_s=0.5, settle_s=0.1))
    with running(robot, tmp_path, "--dry-run") as (_, gaitd):
        stand_once_fit(gaitd.client)
        gaitd.client.walk(0.2, 0, 0)
        states = gaitd.client.states()
        assert not any(next(states).airborne for _ in range(25))
        assert gaitd.client.status().mode == "Walking"


def test_promise_12_doctor_tries_it():
    *_, finding = try_in_simulation(shipped("nao"), "default", None)
    assert (finding.check, finding.ok) == ("airborne", True)
    assert "no kinematic chain" in check_lift(changed("nao", chain=None)).detail
    joints = {name: replace(joint, rise_rad=0.0, rest_rad=None) for name, joint in shipped("k1").robot.joints.items()}
    legs = {name: joints[name] for name in (*shipped("k1").robot.biped.left, *shipped("k1").robot.biped.right)}
    assert not check_lift(changed("k1", joints=shipped("k1").robot.joints | legs)).ok
