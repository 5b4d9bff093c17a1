"""Buses of motors under the faults that other people's robots have met."""

import gc
import math
import time

import numpy as np
import pytest
from msgspec.structs import replace

from gaitd.hil.driver_loop import Loop, driver_for, emulated
from gaitd.kernels.schema.body import ActuatorError
from gaitd.kernels.schema.errors import RunError
from gaitd.sim_bridge.emulators.emulator import Faults
from tests.support.rigs import small_robot
from tests.support.waiting import wait_until

SERVOS, CAN = ["dynamixel", "feetech"], ["damiao", "robstride"]
GUARDED = ["dynamixel", *CAN]
POSE_RAD = np.array([0.3, -0.4, 0.5])
HIP, KNEE, ANKLE = 7, 2, 5


@pytest.fixture(params=SERVOS + CAN)
def rig(request):
    with emulated(small_robot(request.param)) as rig:
        yield rig


def only(protocols):
    return pytest.mark.parametrize("rig", protocols, indirect=True)


def motors(rig):
    return rig.buses["leg"].motors


def enabled(rig):
    return [motor.enabled for motor in motors(rig).values()]


def hold(loop, pos_rad=POSE_RAD):
    loop.power(pos_rad)
    loop.until(
        lambda: loop.driver.devices[0].stream.armed and np.allclose(loop.state.joint_pos_rad, pos_rad, atol=0.004)
    )


def reset(loop):
    loop.command.set_powered(False)
    loop.tick()
    loop.driver.recover()
    loop.until(lambda: loop.fresh() and not loop.state.joint_error.any())


@pytest.mark.parametrize("protocol", CAN)
def test_each_motor_gets_its_own_joints_gains(protocol):
    """On two buses, so that a motor's place on its bus differs from its joint's place in the robot."""
    robot = small_robot(protocol)
    joints = {name: replace(joint, bus="leg" if name == "knee" else "rest") for name, joint in robot.joints.items()}
    robot = replace(robot, joints=joints, buses=dict.fromkeys(("leg", "rest"), robot.buses["leg"]))
    with emulated(robot) as rig, Loop(rig.robot) as loop:
        hold(loop)
        received = rig.body.plant.command
        assert received.kp == pytest.approx([20, 30, 40], abs=0.5)
        assert received.kd == pytest.approx([0.5, 1.0, 1.5], abs=0.005)


def test_velocity_torque_and_temperature_arrive_in_si_units(rig):
    truth = rig.body.plant.state
    truth.joint_vel_rad_s, truth.joint_torque_nm, truth.joint_temperature_c = (2, -3, 1), (-1, 2, 0.5), (40, 50, 60)
    with Loop(rig.robot) as loop:
        assert loop.state.joint_vel_rad_s == pytest.approx([2, -3, 1], abs=0.02)
        assert loop.state.joint_torque_nm == pytest.approx([-1, 2, 0.5], abs=0.01)
        assert loop.state.joint_temperature_c == pytest.approx([40, 50, 60])


def test_bad_replies_give_no_wrong_sample_and_no_error(rig):
    with Loop(rig.robot) as loop:
        vars(rig.faults).update(drop=0.03, corrupt=0.05, delay=0.02, split=0.5, duplicate=0.2)
        hold(loop)
        ages_s = []
        for _ in range(60):
            loop.tick()
            assert loop.state.joint_pos_rad == pytest.approx(POSE_RAD, abs=0.004)
            ages_s.append(loop.state.joint_age_s.max())
        assert not loop.state.joint_error.any()
        assert np.median(ages_s) < 0.05


def test_a_repeated_reply_is_not_taken_for_the_next_ticks(rig):
    rig.faults.duplicate = 1.0
    with Loop(rig.robot) as loop:
        for pos_rad in (0.1, 0.2, 0.3):
            rig.body.plant.state.joint_pos_rad = pos_rad
            wait_until(lambda pos_rad=pos_rad: rig.body.state.joint_pos_rad[0] == pos_rad)
            asked_s = time.monotonic()
            loop.tick()
            new = loop.state.joint_age_s < time.monotonic() - asked_s
            assert loop.state.joint_pos_rad[new] == pytest.approx(pos_rad, abs=0.004)


@pytest.mark.parametrize("spreads", [True, False])
def test_only_the_silent_motor_goes_stale_and_the_rest_are_still_driven(rig, spreads):
    with Loop(rig.robot) as loop:
        hold(loop)
        rig.faults.silence_spreads, rig.faults.silent = spreads, {"hip"}
        loop.command.pos_rad = -POSE_RAD
        loop.until(lambda: loop.state.joint_age_s[0] > 0.1 and loop.state.joint_age_s[1:].max() < 0.03)
        loop.until(lambda: np.allclose(loop.state.joint_pos_rad[1:], -POSE_RAD[1:], atol=0.004))


def test_a_failed_read_blocks_enabling(rig):
    with Loop(rig.robot) as loop:
        rig.faults.silent = {"knee"}
        loop.until(lambda: loop.state.joint_age_s[1] > 0.1)
        loop.power()
        loop.tick(8)
        assert not any(enabled(rig))


@pytest.mark.parametrize("cause", ["overheated", "overloaded"])
def test_a_shutdown_names_the_joint_and_the_cause_until_a_reset(rig, cause):
    with Loop(rig.robot) as loop:
        hold(loop)
        setattr(rig.faults, cause, {"knee"})
        loop.until(lambda: int(loop.state.joint_error[1]) & ActuatorError[cause.upper()])
        setattr(rig.faults, cause, set())
        loop.tick(3)
        assert (loop.state.joint_error > 0).tolist() == [False, True, False]
        reset(loop)
        hold(loop, -POSE_RAD)


def test_a_motor_that_restarts_under_load_is_reported(rig):
    with Loop(rig.robot) as loop:
        hold(loop)
        with rig.lock:
            motors(rig)[ANKLE].power_cycle()
        loop.until(lambda: loop.state.joint_error.any())
        assert loop.state.joint_error.tolist() == [0, 0, ActuatorError.DISABLED]


@only(["feetech"])
def test_a_feetech_servo_that_refuses_torque_is_reported(rig):
    with Loop(rig.robot) as loop:
        hold(loop)
        with rig.lock:
            motors(rig)[ANKLE].write = lambda address, data: 0
            motors(rig)[ANKLE].switch_off()
        loop.until(lambda: loop.state.joint_error.any())
        assert loop.state.joint_error.tolist() == [0, 0, ActuatorError.DISABLED]


@only(GUARDED)
def test_timeouts_lost_in_a_power_cycle_are_set_again_before_torque(rig):
    with Loop(rig.robot) as loop:
        with rig.lock:
            for motor in motors(rig).values():
                motor.power_cycle()
        loop.power()
        loop.until(lambda: any(enabled(rig)))
        assert [motor.timeout_s for motor in motors(rig).values()] == pytest.approx([0.1] * 3)


@only(GUARDED)
def test_an_expired_watchdog_is_reported_and_a_reset_arms_it_again(rig):
    with Loop(rig.robot) as loop:
        hold(loop)
        wait_until(lambda: all(motor.timed_out_s for motor in motors(rig).values()))
        loop.until(lambda: loop.state.joint_error.all())
        reset(loop)
        hold(loop, -POSE_RAD)
        assert all(motor.timeout_s < math.inf for motor in motors(rig).values())


def test_a_reset_of_a_healthy_bus_loses_no_sample(rig):
    with Loop(rig.robot) as loop:
        loop.driver.recover()
        loop.tick()
        assert loop.state.joint_age_s.max() < 0.5


def test_no_call_outlasts_the_deadline_or_leaves_garbage_even_while_reconnecting(rig):
    def tick():
        start_s = time.thread_time()
        loop.driver.begin_read()
        loop.driver.read(loop.state, 0)  # long past
        loop.driver.write(loop.command)
        assert time.thread_time() - start_s < 0.01
        sleep(0.005)

    def no_wait(*args):
        raise AssertionError("the tick waited")

    sleep = time.sleep
    with Loop(rig.robot) as loop, pytest.MonkeyPatch.context() as patch:
        gc.collect()
        gc.disable()
        try:
            patch.setattr("gaitd.drivers.sequencer.Sequencer.run", no_wait)
            patch.setattr("time.sleep", no_wait)
            loop.tick = tick
            hold(loop)
            rig.set_plugged(False)
            loop.command.set_powered(False)
            loop.until(lambda: loop.state.joint_age_s.min() > 0.1)
            loop.driver.recover()
            sleep(0.12)
            rig.set_plugged(True)
            loop.until(loop.fresh)
            hold(loop, -POSE_RAD)
            assert gc.collect() == 0
        finally:
            gc.enable()


def test_make_safe_reaches_the_motors_behind_a_silent_one_without_the_imu(rig):
    with rig.lock:
        rig.imu.unplug()
        for motor in motors(rig).values():
            motor.enabled = True
    rig.faults.silent = {"hip"}
    with pytest.raises(RunError, match=r"off in hip \(id 7\)\. Cut"):
        driver_for(rig.robot).make_safe()
    assert enabled(rig) == [True, False, False]


def test_buses_are_read_in_parallel_and_one_that_is_gone_does_not_stop_make_safe():
    robot = small_robot("feetech", bus_keys="baud = 57600")
    joints = {name: replace(joint, bus=name.upper()) for name, joint in robot.joints.items()}
    with emulated(
        replace(robot, joints=joints, buses=dict.fromkeys(joints, robot.buses["leg"])), faults=Faults()
    ) as rig:
        with Loop(rig.robot) as loop:
            ages_s = []
            for _ in range(20):
                loop.tick()
                ages_s.append(loop.state.joint_age_s.max())
            assert 0.004 < np.percentile(ages_s, 25) < 0.008  # each bus takes 4 ms, and a stall skews a few ticks
        with rig.lock:
            rig.buses["hip"].unplug()
            rig.buses["ankle"].motors[ANKLE].enabled = True
        with pytest.raises(RunError, match=r"buses\.hip: .* does not exist"):
            driver_for(rig.robot).make_safe()
        assert not rig.buses["ankle"].motors[ANKLE].enabled


def test_a_replugged_imu_comes_back_after_a_reset():
    with emulated(small_robot("feetech")) as rig, Loop(rig.robot) as loop:
        with rig.lock:
            rig.imu.unplug()
        loop.until(lambda: loop.state.imu_age_s > 0.1)
        with rig.lock:
            rig.imu.plug(rig.folder)
        reset(loop)
        assert loop.state.imu_age_s < 0.03


@only(["feetech"])
def test_feetech_with_coarse_speeds_where_zero_means_stop(rig):
    rig.body.plant.state.joint_vel_rad_s = 2
    for servo in motors(rig).values():
        servo.table[18] = 0
    with Loop(rig.robot) as loop:
        assert loop.state.joint_vel_rad_s == pytest.approx([2, 2, 2], abs=0.04)
        hold(loop)


@only(["dynamixel"])
def test_old_firmware_and_a_servo_that_was_told_to_keep_quiet(rig):
    motors(rig)[KNEE].table[6], motors(rig)[HIP].table[68] = 44, 0
    with Loop(rig.robot) as loop:
        hold(loop)
        assert not loop.driver.devices[0].fast


@only(["damiao"])
def test_damiao_ranges_come_from_each_motor(rig):
    motors(rig)[KNEE].registers |= {21: 3.2, 22: 8, 7: 0}
    with Loop(rig.robot) as loop:
        hold(loop)
        assert rig.body.plant.state.joint_pos_rad == pytest.approx(POSE_RAD, abs=0.004)


@only(SERVOS)
@pytest.mark.parametrize("then", ["tick", "close"])
def test_servos_cut_off_while_powered_go_limp_when_the_cable_is_back(rig, then):
    with Loop(rig.robot) as loop:
        hold(loop)
        rig.set_plugged(False)
        loop.tick(2)
        rig.set_plugged(True)
        assert all(enabled(rig))
        if then == "tick":
            loop.command.set_powered(False)
            loop.until(lambda: not any(enabled(rig)))
    assert not any(enabled(rig))


@only(["dynamixel"])
def test_a_restarted_servo_that_a_goal_powers_without_its_watchdog_is_reported(rig):
    motors(rig)[ANKLE].table[10] = 8
    with Loop(rig.robot) as loop:
        hold(loop)
        with rig.lock:
            motors(rig)[ANKLE].power_cycle()
            motors(rig)[ANKLE].write(116, (2048).to_bytes(4, "little"))
        loop.until(lambda: loop.state.joint_error[2])
        assert all(enabled(rig))


@only(CAN)
def test_a_limp_motor_holds_no_old_target(rig):
    with Loop(rig.robot) as loop:
        hold(loop)
        loop.command.set_powered(False)
        loop.until(lambda: not any(enabled(rig)))
        with rig.lock:
            motors(rig)[HIP].switch_on(time.monotonic())
            assert rig.body.command.kp[0] == 0


@only(["dynamixel"])
def test_a_profile_left_by_another_program_is_cleared(rig):
    motors(rig)[KNEE].table[108:116] = bytes([1, 0, 0, 0, 1, 0, 0, 0])  # 0.024 rad/s
    with Loop(rig.robot) as loop:
        hold(loop)
        assert motors(rig)[KNEE].profile.max_speed_rad_s == math.inf
