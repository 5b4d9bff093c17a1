"""The real drivers and reader processes, on emulated chips that misbehave."""

import os
import signal
import statistics
import time
from pathlib import Path

import pytest
from msgspec.structs import replace

from gaitd.hil.contract import assert_keeps
from gaitd.hil.driver_loop import Loop, driver_for, emulated
from gaitd.runtime.robot import Safety
from gaitd.sim_bridge.emulators.emulator import Faults
from tests.support.chips import each_chip, is_true, move, small
from tests.support.rigs import failures, refuses_to_open

IMU = -1  # among a driver's devices


def says(capfd, words):
    heard = []
    return lambda: heard.append(capfd.readouterr().err) or words in "".join(heard)


@each_chip
def test_flipped_bits_are_ridden_through_and_told_and_a_brown_out_always_shows_as_a_stale_imu(chip, capfd):
    with emulated(small(chip)) as rig:
        move(rig)
        with Loop(rig.robot) as loop:
            loop.until(lambda: is_true(loop.state))
            rig.faults.flip, ages_s, wrong = 0.1, [], 0
            for _ in range(120):
                loop.tick()
                ages_s.append(float(loop.state.imu_age_s))
                wrong += not is_true(loop.state)
            assert wrong <= 1  # two of three readings can be hit in one value
            assert statistics.median(ages_s) < 0.03
            loop.until(says(capfd, "reads failed or were damaged"))
            rig.faults.flip, rig.faults.brown_out = 0.0, True
            loop.until(lambda: loop.state.imu_age_s > 0.1)
            oldest_s = 0.0
            while not loop.fresh():
                assert is_true(loop.state) and (oldest_s := max(oldest_s, float(loop.state.imu_age_s))) < 20
                loop.tick()
            assert oldest_s > 0.5 + 0.1  # the longest max_sample_age_s, and the ticks that confirm it
            assert is_true(loop.state)
            loop.until(says(capfd, "imu: it has been set up again"))


def test_no_robot_file_allows_an_older_sample_than_a_brown_out_leaves():
    assert Safety.__annotations__["max_sample_age_s"].__metadata__[0].le == 0.5


@pytest.mark.parametrize("chip", ["bno055-i2c", "bno08x-i2c"])
def test_a_stretched_clock_ages_the_sample_and_never_holds_up_the_tick(chip):
    with emulated(small(chip)) as rig, Loop(rig.robot) as loop:
        imu, took_s = loop.driver.devices[IMU], []
        rig.faults.delay, rig.faults.delay_s = 1.0, 0.15
        rig.buses["leg"].outbox.faults = Faults()
        loop.until(lambda: loop.state.imu_age_s > 0.1)
        for _ in range(20):
            start_s = time.monotonic()
            assert imu.poll()
            took_s.append(time.monotonic() - start_s)
            loop.tick()
            assert loop.state.imu_age_s > 0.1
        assert statistics.median(took_s) < 0.001
        rig.faults.delay = 0.0
        loop.until(loop.fresh)


@pytest.mark.parametrize("chip", ["bno055-i2c", "bno08x-interrupt"])
def test_a_bus_slowed_to_10_khz_is_refused_and_100_khz_is_enough(chip):
    with emulated(small(chip)) as rig:
        rig.imu.clock_hz = 10_000
        refuses_to_open(rig.robot, "ms is allowed. Run the I2C bus at 100 kHz")
        rig.imu.clock_hz = 100_000
        assert not failures(rig.robot, IMU)


def test_with_its_interrupt_wired_a_bno08x_is_never_read_while_it_has_nothing_to_say():
    with emulated(small("bno08x-interrupt")) as rig, Loop(rig.robot) as loop:
        loop.tick(20)
        assert loop.fresh() and rig.imu.idle_reads == 0


def test_doctor_fails_a_bus_that_flips_bits_and_names_the_cure():
    with emulated(small("bno055-i2c")) as rig:
        rig.faults.flip = 0.15
        assert "i2c-gpio" in failures(rig.robot, IMU)["damage"]


def test_a_wrong_address_and_a_missing_bus_are_named(tmp_path):
    with emulated(small("bno055-i2c")) as rig:
        refuses_to_open(replace(rig.robot, imu=replace(rig.robot.imu, address=0x29)), "0x29, and the chip's is 0x28")
        absent = replace(rig.robot.imu, port=str(tmp_path / "i2c-9"), emulated=False)
        refuses_to_open(replace(rig.robot, imu=absent), "i2c-9 does not exist. Turn I2C on")
        (tmp_path / "i2c-9").touch()
        refuses_to_open(replace(rig.robot, imu=absent), 'cannot be opened as an I2C bus .* link = "uart"')


def test_a_bno055_that_another_program_left_in_other_units_is_set_right():
    with emulated(small("bno055-i2c")) as rig:
        move(rig)
        with rig.lock:
            rig.imu.chip.write(0x3B, bytes([0x03, 0, 0x0C]))  # mg and rad/s, with the compass
            rig.imu.chip.write(0x07, b"\x01")
        with Loop(rig.robot) as loop:
            loop.until(lambda: is_true(loop.state))
            assert rig.imu.chip.pages[0][0x3D] == 0x08


def test_a_killed_reader_is_replaced_and_none_outlives_the_driver():
    with emulated(small("bno08x-uart")) as rig:
        with Loop(rig.robot) as loop:
            restarter = loop.driver.devices[IMU].restarter_pid
            children = Path(f"/proc/{restarter}/task/{restarter}/children")
            os.kill(int(children.read_text()), signal.SIGKILL)
            loop.until(lambda: loop.state.imu_age_s > 0.5)
            loop.until(loop.fresh)
        assert not children.exists()
        (driver := driver_for(rig.robot)).open()  # so nothing holds its port
        driver.close()


@pytest.mark.parametrize(
    ("chip", "promise"),
    [
        ("bno055-i2c", "a_second_program_cannot_open_it"),
        ("bno055-i2c", "channels_follow_their_devices_and_go_stale_without_them"),
        ("bno055-uart", "damaged_and_missing_replies_neither_raise_nor_hold_up_the_tick"),
        ("bno08x-i2c", "damaged_and_missing_replies_neither_raise_nor_hold_up_the_tick"),
        ("bno08x-uart", "damaged_and_missing_replies_neither_raise_nor_hold_up_the_tick"),
        ("bno08x-uart", "doctor_passes_it_without_powering_it"),
    ],
)
def test_the_promises_of_the_contract_that_concern_sensors(chip, promise):
    assert_keeps(promise, small(chip, lines=(22, 27)))
