"""The real daemon on emulated chips and switches, with a MuJoCo robot or a recording behind them."""

import contextlib
import time

import numpy as np
import pytest
from msgspec.structs import replace

from gaitd.hil import assert_plays
from gaitd.runtime.protocol.messages import Request
from gaitd.runtime.robot import SHIPPED, load_robot
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.emulators.emulator import Faults
from gaitd.sim_bridge.emulators.rig import Rig
from gaitd.sim_bridge.emulators.rig_folder import write_robot
from gaitd.sim_bridge.world.simulated_sensors import WithSensors
from gaitd.sim_bridge.world.world import World
from tests.support.chips import fitted
from tests.support.daemon import daemon
from tests.support.recordings import small_sim, write
from tests.support.waiting import wait_until
from tests.support.walks import stand_once_fit, walk

LINES = (5, 6, 13, 16, 19, 26)


def hexapod(chip, lines=()):
    robot = load_robot(SHIPPED / "hardware/hexapod-feetech.toml")
    motion = replace(robot.motion, rise_s=0.8, settle_s=0.1, lower_s=0.6)
    return fitted(replace(robot, motion=motion, policy="static"), chip, lines)  # a network's lean would count as speed


@contextlib.contextmanager
def running(robot, folder):
    world = World(robot, noise=1)
    with (
        Rig(robot, WithSensors(world), folder).running() as rig,
        daemon(folder, write_robot(rig.robot, folder)) as gaitd,
    ):
        for bus in rig.buses.values():
            bus.outbox.faults = Faults()  # the motors' wires stay sound
        yield rig, world, gaitd


@pytest.mark.parametrize("chip", ["bno055-i2c", "bno055-uart", "bno08x-i2c", "bno08x-uart"])
def test_it_walks_through_flipped_bits_and_stretched_clocks_and_a_brown_out_is_a_fault(tmp_path, chip):
    with running(hexapod(chip), tmp_path) as (rig, world, gaitd):
        rig.faults.flip, rig.faults.delay = 0.05, 0.01
        gaitd.client.stand()
        walk(rig, gaitd.client, 0.05, 1, world)
        assert walk(rig, gaitd.client, 0.05, 2, world) == pytest.approx(0.05, abs=0.02)
        assert gaitd.client.status().fault is None
        assert "reads failed or were damaged" in gaitd.journal
        rig.faults.brown_out = True
        assert wait_until(lambda: gaitd.client.status().fault).startswith("IMU: no sample")
        wait_until(lambda: "imu: it has been set up again" in gaitd.journal)
        gaitd.client.reset()
        stand_once_fit(gaitd.client, wait=False)


def test_a_biped_balances_on_the_slowest_of_them(tmp_path):
    robot = fitted(load_robot(SHIPPED / "hardware/t1-robstride.toml"), "bno055-uart", LINES[:2])
    with running(robot, tmp_path) as (rig, world, gaitd):
        rig.faults.flip, rig.faults.delay = 0.05, 0.01
        gaitd.client.stand()
        walk(rig, gaitd.client, 0.5, 1.5, world)
        assert walk(rig, gaitd.client, 0.5, 3, world) == pytest.approx(0.5, abs=0.1)
        assert gaitd.client.status().fault is None and not (world.fell or world.harnessed)
        assert "stayed" not in gaitd.journal


def test_switches_decide_the_contacts_until_one_is_found_broken(tmp_path):
    def first_foot(seconds):
        seen, end_s = [], world.time_s + seconds
        while world.time_s < end_s:
            gaitd.client.walk(0.05, 0, 0)
            seen.append(gaitd.client.status().contacts[0])
            time.sleep(0.02)
        return np.mean(seen)

    with running(hexapod("bno055-i2c", LINES), tmp_path) as (rig, world, gaitd):
        gaitd.client.stand()
        wait_until(lambda: all(gaitd.client.status().contacts))
        assert 0.2 < first_foot(2) < 0.95
        assert "stayed" not in gaitd.journal
        rig.sensors["feet"].broken = {LINES[0]}
        first_foot(0.2)
        assert first_foot(0.8) == 0
        wait_until(lambda: first_foot(0.1) and "line 5 stayed open" in gaitd.journal)
        assert 0.3 < first_foot(2) < 0.95
        assert gaitd.client.status().fault is None and not world.fell


@pytest.mark.parametrize("chip", ["bno055-i2c", "bno08x-uart"])
def test_a_recording_plays_through_them(tmp_path, chip):
    setup, ticks = load_setup(hexapod(chip, LINES), "static"), []
    sim = small_sim(setup, ticks.append, noise=1)
    sim.rise()
    sim.run(1.5, Request("walk", (0.08, 0.0, 0.1)))
    assert assert_plays(write(tmp_path / "a.mcap", setup, ticks)).ticks > 60
