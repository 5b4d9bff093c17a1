"""The promises of docs/safety.md that the controller keeps by itself. The daemon's are in test_daemon_promises.py."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gaitd.kernels.schema.body import ActuatorError
from gaitd.runtime.control.controller import Controller
from gaitd.runtime.protocol.messages import Request
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.lockstep import Lockstep
from tests.support import graphs
from tests.support.limits import CommandChecker
from tests.support.puppet import Puppet, brisk_setup, tilted

both_robots = pytest.mark.parametrize("robot", ["t1", "hexapod"])
BODY_FIELDS = ["quat_wxyz", "gyro_body_rad_s", "accel_body_m_s2", "imu_age_s"]
JOINT_FIELDS = [
    f"joint_{name}" for name in ("pos_rad", "vel_rad_s", "torque_nm", "temperature_c", "voltage_v", "age_s")
]


def setting(field, value, index=...):
    def spoil(state):
        view = getattr(state, field)
        view[index if view.ndim else ...] = value

    return spoil


def faulted(status):
    return status.fault is not None


@both_robots
def test_promise_1_it_starts_in_playdead_and_the_first_powered_command_is_the_measured_pose(robot):
    puppet = Puppet(brisk_setup(robot))
    for _ in range(2):
        puppet.pos_rad = measured_rad = np.array([joint.range_rad[0] - 0.05 for joint in puppet.joints])
        for op in (None, "walk", "stop", "reset", "unpenalize", "playdead"):
            puppet.step(op)
            assert (puppet.status.mode, puppet.command.powered) == ("PlayDead", False)
        puppet.step("stand")
        assert puppet.command.powered
        assert puppet.command.pos_rad.tolist() == measured_rad.tolist()
        puppet.ticks_until(lambda status: status.transition is None)
        puppet.step("estop")
        puppet.step("reset")


def test_promise_1_nothing_moves_without_a_fresh_request():
    puppet = Puppet().walk()
    puppet.step("estop")
    puppet.step("reset")
    assert puppet.labels(50, "walk", puppet.velocity) == [("PlayDead", 50)]
    assert puppet.stand().labels(50) == [("Standing", 50)]


def test_promise_1_a_rise_does_not_start_from_a_glitch():
    puppet = Puppet().run(3)
    puppet.spoil = setting("joint_pos_rad", puppet.pos_rad[puppet.leg] - 0.5, puppet.leg)
    assert "Left_Knee_Pitch: moving fast" in puppet.step("stand")
    puppet.spoil = None
    assert puppet.run(1).step("stand") is None


def test_promise_1_a_failed_read_blocks_the_rise():
    puppet = Puppet()
    puppet.spoil = setting("joint_age_s", math.inf, 0)
    assert "AAHead_yaw: no sample" in puppet.step("stand")
    assert not puppet.command.powered


@both_robots
@pytest.mark.parametrize("field", BODY_FIELDS + JOINT_FIELDS)
@pytest.mark.parametrize("value", [math.nan, math.inf, -1e30])
def test_promise_2_a_broken_sensor_value_never_reaches_a_driver_and_latches(robot, field, value):
    puppet = Puppet(brisk_setup(robot)).walk(5)
    puppet.spoil = setting(field, value, puppet.leg if field in JOINT_FIELDS else 0)
    for _ in range(7):
        puppet.step("walk", puppet.velocity)
        assert np.isfinite(puppet.command.data).all()
    assert not puppet.command.powered
    assert puppet.status.fault.startswith(puppet.names[puppet.leg] if field in JOINT_FIELDS else "IMU")


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_promise_2_a_broken_network_latches_on_its_first_bad_output(value):
    puppet = Puppet(brisk_setup("t1", graphs.constant(47, [0, 0, 0, value] + [0] * 8)))
    puppet.step("stand")
    assert puppet.ticks_until(lambda status: status.transition is None) == 30
    assert puppet.status.fault.startswith("the policy gave an invalid target")
    assert not puppet.command.powered
    assert np.isfinite(puppet.command.data).all()


def test_promise_2_an_exception_is_a_fault(monkeypatch):
    puppet = Puppet().walk()
    monkeypatch.setattr(puppet.controller.policy, "step", lambda: 1 / 0)
    puppet.step()
    assert "ZeroDivisionError" in puppet.status.fault
    assert not puppet.command.powered


@both_robots
@pytest.mark.parametrize("second_sample", [None, setting("quat_wxyz", math.nan)])
@pytest.mark.parametrize(("before_rad", "after_rad"), [(0.999, 1.001), (0, 3)])
def test_promise_3_excess_tilt_cuts_power_within_two_ticks(robot, second_sample, before_rad, after_rad):
    puppet = Puppet(brisk_setup(robot)).walk()
    limit_rad = puppet.setup.robot.safety.max_tilt_rad
    for puppet.tilt_rad in np.linspace(0, before_rad * limit_rad, 30):
        puppet.step()
    assert puppet.run(5).command.powered
    puppet.tilt_rad = after_rad * limit_rad
    puppet.step()
    puppet.spoil = second_sample
    puppet.step()
    assert not puppet.command.powered
    assert puppet.status.fault.startswith("tilt")


@pytest.mark.parametrize(
    "glitch",
    [
        *(setting(field, math.nan) for field in [*BODY_FIELDS, *JOINT_FIELDS, "time_s", "joint_error"]),
        setting("quat_wxyz", tilted(2.0)),
        setting("quat_wxyz", 0),
        setting("joint_pos_rad", 1.9, 14),
        setting("joint_age_s", 0.3),
        setting("imu_age_s", 0.3),
        setting("joint_temperature_c", 200),
        setting("joint_voltage_v", 3),
        setting("missed_ticks", 4),
    ],
)
def test_promise_4_one_bad_or_late_sample_is_ridden_through(glitch):
    puppet, calm = Puppet().walk(), Puppet().walk()
    for tick in range(60):
        puppet.spoil = glitch if tick % 20 == 0 else None
        puppet.step("walk", puppet.velocity)
        calm.step("walk", calm.velocity)
        np.testing.assert_allclose(puppet.command.pos_rad, calm.command.pos_rad, atol=0.02)
    assert (puppet.status.label, puppet.status.fault) == ("Walking", None)


def test_promise_4_a_silent_sensor_latches_within_its_bound():
    puppet = Puppet().walk()
    since = puppet.ticks - 1
    puppet.spoil = lambda state: setting("imu_age_s", (puppet.ticks - since) * 0.02)(state)
    assert puppet.ticks_until(faulted) == 7
    assert puppet.status.fault == "IMU: no sample within 0.1 s"


def test_promise_4_a_silent_bus_is_not_blamed_on_one_motor():
    puppet = Puppet().walk()
    puppet.spoil = setting("joint_age_s", math.inf, slice(11, None))
    puppet.ticks_until(faulted)
    assert puppet.status.fault == "Left_Hip_Pitch: no sample within 0.1 s, like 11 more: check the bus"


def test_promise_4_an_encoder_that_jumps_and_stays_latches():
    puppet = Puppet().walk()
    puppet.spoil = setting("joint_pos_rad", 1.9, puppet.leg)
    assert puppet.ticks_until(faulted) == 7
    assert puppet.status.fault == "Left_Knee_Pitch: implausible samples (position 1.90 rad)"


def test_promise_4_isolated_repeats_of_the_imu_pass_and_25_in_a_row_trip():
    puppet, frozen = Puppet().stand(), setting("gyro_body_rad_s", 0.01)
    for tick in range(200):
        puppet.spoil = frozen if tick % 25 < 24 else None
        puppet.step()
    puppet.spoil = frozen
    assert puppet.ticks_until(faulted) == 25
    assert puppet.status.fault.startswith("IMU: frozen")


def test_promise_4_an_encoder_is_frozen_only_if_its_target_moves():
    puppet = Puppet(brisk_setup("hexapod")).stand().run(20)
    joint = puppet.names.index("left_front_pitch")
    stuck_rad = puppet.pos_rad[joint]

    def freeze(state):
        state.joint_pos_rad[joint], state.joint_vel_rad_s[joint] = stuck_rad, 0

    puppet.spoil = freeze
    assert puppet.run(200).status.fault is None
    assert puppet.ticks_until(faulted, "walk", (0.08, 0.0, 0.0)) < 125
    assert puppet.status.fault.startswith("left_front_pitch: frozen")


def test_promise_4_a_frozen_encoder_is_found_on_a_stiff_joint_too():
    puppet = Puppet().stand().run(60)
    ankle = puppet.names.index("Left_Ankle_Pitch")
    stuck_rad = puppet.pos_rad[ankle]

    def freeze(state):
        state.joint_pos_rad[ankle], state.joint_vel_rad_s[ankle] = stuck_rad, 0

    puppet.spoil = freeze
    puppet.ticks_until(faulted, "playdead")
    assert puppet.status.fault.startswith("Left_Ankle_Pitch: frozen")


@pytest.mark.parametrize("op", ["playdead", "penalize"])
def test_promise_4_a_humanoid_that_was_just_pushed_is_not_dropped(op):
    sim = Lockstep(load_setup("t1"), noise=1)
    sim.rise()
    sim.run(3)
    sim.request("penalize")
    sim.run(1.7)
    sim.world.push((-0.4, 0, 0))
    sim.run(0.1)
    sim.request(op)
    sim.run(20)
    assert (sim.world.fell, sim.status.label) == (False, "PlayDead" if op == "playdead" else "Standing (frozen)")


def test_promise_4_an_actuator_error_names_the_joint_and_the_cause():
    puppet = Puppet().walk()
    puppet.spoil = setting("joint_error", ActuatorError.OVERLOADED | ActuatorError.DISABLED, puppet.leg)
    puppet.step()
    assert puppet.status.fault == "Left_Knee_Pitch: actuator error: overloaded, disabled"
    assert not puppet.command.powered


@pytest.mark.parametrize(
    ("spoil", "ticks"),
    [(setting("missed_ticks", 1), 6), (setting("joint_error", 1, 0), 1), (setting("joint_age_s", math.inf, 0), 7)],
)
def test_promise_4_overruns_or_a_lost_head_stop_a_humanoid_and_do_not_drop_it(spoil, ticks):
    puppet = Puppet().walk()
    puppet.spoil = spoil
    assert puppet.ticks_until(faulted, "walk", puppet.velocity) == ticks
    assert [label for label, _ in puppet.labels(500)] == ["Walking (walking in place)", "Standing"]


@both_robots
@pytest.mark.parametrize(("field", "value", "ticks"), [("joint_temperature_c", 90, 25), ("joint_voltage_v", 19, 50)])
def test_promise_4_heat_and_low_voltage_stop_then_lower_then_power_down(robot, field, value, ticks):
    puppet = Puppet(brisk_setup(robot)).walk()
    puppet.spoil = setting(field, value, puppet.leg)
    assert puppet.ticks_until(faulted, "walk", puppet.velocity) == ticks
    labels = [label for label, _ in puppet.labels(400)]
    assert labels == ["Walking (walking in place)", "Standing", "Standing (lowering)", "PlayDead"]
    np.testing.assert_allclose(puppet.pos_rad, [joint.lowered_rad for joint in puppet.joints], atol=1e-9)
    puppet.step("reset")
    assert puppet.names[puppet.leg] in puppet.step("stand")


@both_robots
def test_promise_5_a_silent_client_gives_a_controlled_stop_and_the_robot_stays_up(robot):
    labels = Puppet(brisk_setup(robot)).walk().labels(300)
    assert [label for label, _ in labels] == ["Walking", "Walking (walking in place)", "Standing"]
    assert labels[0][1] == 24


@both_robots
def test_promise_6_estop_acts_on_its_tick_and_only_reset_clears_it(robot):
    puppet = Puppet(brisk_setup(robot)).walk()
    for op in ("estop", "stand", "walk", "stop", "playdead", "penalize", "unpenalize", None):
        puppet.step(op)
        assert (puppet.command.powered, puppet.status.estop, puppet.status.fault) == (False, True, "emergency stop")
    puppet.step("reset")
    assert puppet.stand().command.powered


@both_robots
def test_walking_after_a_fall_equals_a_fresh_start(robot):
    fallen, fresh = Puppet(brisk_setup(robot)).walk(77), Puppet(brisk_setup(robot))
    fallen.tilt_rad = 2
    assert fallen.run(2).status.fault
    fallen.tilt_rad, fallen.pos_rad, fallen.ticks = 0, fresh.pos_rad.copy(), 0
    fallen.step("reset")
    fresh.step()
    for puppet in (fallen, fresh):
        puppet.walk(0)
    for _ in range(40):
        assert fallen.command.data.tolist() == fresh.command.data.tolist()
        assert fallen.controller.policy.observation.tolist() == fresh.controller.policy.observation.tolist()
        for puppet in (fallen, fresh):
            puppet.step("walk", puppet.velocity)


any_float = st.floats() | st.sampled_from([0.0, 0.1, 1.0, 100.0, math.nan])
requests = st.builds(
    Request,
    st.sampled_from(["stand", "stand", "walk", "walk", "stop", "playdead", "estop", "reset", "penalize", "unpenalize"]),
    st.tuples(st.floats(-0.1, 0.1), st.floats(-0.1, 0.1), st.floats(-0.1, 0.1) | any_float),
)
spoilers = st.builds(
    setting,
    st.sampled_from([*BODY_FIELDS, *JOINT_FIELDS, "joint_error", "time_s", "missed_ticks", "position_world_m"]),
    any_float,
    st.just(...) | st.integers(0, 2),
)
stretches = st.tuples(st.none() | requests, st.none() | st.none() | spoilers, st.sampled_from([1, 1, 2, 8, 40]))


@both_robots
@settings(max_examples=120)
@given(stretches=st.lists(stretches, min_size=3, max_size=15))
def test_the_promises_hold_under_any_requests_times_and_sensor_values(robot, stretches):
    """A twin that rehearses each tick and is restored from each snapshot must also send the very same commands."""
    puppet = Puppet(brisk_setup(robot, graphs.mlp(47, 16, 12, gain=3) if robot == "t1" else None))
    controller, checker = puppet.controller, CommandChecker(puppet.joints, 0.02)
    since_walk = math.inf
    for request, puppet.spoil, ticks in [(Request("stand"), None, 35), *stretches]:
        twin = Controller(puppet.setup)
        twin.restore(controller.snapshot())
        for _ in range(ticks):
            before, was_powered, op = puppet.status, puppet.command.powered, request and request.op
            twin.rehearse(puppet.state, request)
            refusal = puppet.step(op, request and request.velocity)
            status = puppet.status
            assert twin.step(puppet.state, request).data.tobytes() == puppet.command.data.tobytes()
            assert twin.status == status
            assert checker.check(puppet.command, controller.ports.state.joint_pos_rad) is None
            assert puppet.command.powered == (status.mode != "PlayDead")
            assert was_powered or not puppet.command.powered or (op == "stand" and not before.fault)
            assert not (status.estop and puppet.command.powered)
            assert status.estop or op != "estop"
            assert before.fault is None or op == "reset" or status.fault == before.fault
            assert "internal error" not in (status.fault or "")
            since_walk = 0 if op == "walk" and refusal is None else since_walk + 1
            assert status.label != "Walking" or (since_walk < 25 and not status.fault and not status.penalized)
