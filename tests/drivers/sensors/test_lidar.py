import math
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from gaitd.drivers.sensors.lidar import Ld19Lidar
from gaitd.kernels.bus.lidar_codec import Ld19Stream, lidar_crc
from gaitd.kernels.schema.errors import InputError, RunError
from gaitd.runtime.robot import SHIPPED, load_robot
from gaitd.sim_bridge.emulators.plant import Bench
from gaitd.sim_bridge.emulators.rig import Rig
from tests.support.hexapod import with_sensor
from tests.support.waiting import wait_until

# The example in LDROBOT's development manuals: 2,152 degrees a second, from 324.27 to 334.70 degrees.
EXAMPLE = bytes.fromhex(
    "54 2C 68 08 AB 7E E0 00 E4 DC 00 E2 D9 00 E5 D5 00 E3 D3 00 E4 D0 00 E9 CD 00 E4 CA 00 E2 C7 00 E9 C5 00 E5 "
    "C2 00 E5 C0 00 E5 BE 82 3A 1A 50"
)
# Its points lie 35.7 to 25.3 degrees to the left, and these are the nearest to the beams at 25 to 35 degrees.
EXAMPLE_SCAN = [0.0] * 34 + [0.192, 0.197, 0.205, 0.213, 0.220] + [0.0] * 10


def scans_of(*pieces, ahead_rad=0.0):
    stream = Ld19Stream(ahead_rad)
    for piece in pieces:
        stream.feed(piece)
    return stream.scans


def test_the_makers_example_gives_its_distances_on_the_left():
    assert lidar_crc(EXAMPLE[:-1]) == 0x50 and [lidar_crc(bytes([byte])) for byte in (1, 2, 255)] == [0x4D, 0x9A, 0xA8]
    assert scans_of(EXAMPLE) == [] and scans_of(EXAMPLE, EXAMPLE) == [EXAMPLE_SCAN]
    assert scans_of(EXAMPLE * 2, ahead_rad=math.radians(330))[0][24] == 0.205


def test_a_packet_with_any_one_bit_wrong_is_dropped():
    for bit in range(8 * len(EXAMPLE)):
        damaged = (int.from_bytes(EXAMPLE) ^ 1 << bit).to_bytes(len(EXAMPLE))
        assert scans_of(EXAMPLE, damaged, EXAMPLE) == [EXAMPLE_SCAN]


@settings(max_examples=50, derandomize=True)
@given(st.binary(max_size=100), st.integers(0, 47))
def test_noise_and_splits_lose_nothing(noise, cut):
    assert scans_of(noise, EXAMPLE[:cut], EXAMPLE[cut:], b"\x54\x2c", EXAMPLE) == [EXAMPLE_SCAN]


@pytest.fixture
def rig(tmp_path):
    lidar = load_robot(with_sensor(tmp_path, '[sensors.lidar]\nprotocol = "ld19"\nport = "/dev/x"\nahead_rad = 1'))
    robot = load_robot(SHIPPED / "hardware/hexapod-feetech.toml")
    robot = replace(robot, range=lidar.range, sensors=lidar.sensors, channels=lidar.channels)
    bench = Bench(len(robot.joints), robot.channels)
    bench.state.channels["range"][:-1] = np.linspace(0.5, 2.9, 49)
    with Rig(robot, bench, tmp_path).running() as rig:
        yield rig


def test_the_driver_reads_the_emulator_and_comes_back_after_it_was_unplugged(rig):
    def fresh():
        driver.poll()
        return time.monotonic() - driver.channels["range"][-1] < 0.15

    driver = Ld19Lidar("sensors.lidar", rig.robot.sensors["lidar"], {}, 0.02)
    assert [found.detail for found in driver.diagnose()][-2:] == [
        "10.0 scans a second",
        "49 of 49 beams have an echo, and the middle one reads 1.70 m",
    ]
    driver.open()
    try:
        assert driver.channels["range"][:-1] == pytest.approx(np.linspace(0.5, 2.9, 49))
        rig.set_plugged(False)
        wait_until(lambda: not fresh())
        rig.set_plugged(True)
        wait_until(fresh)
    finally:
        driver.close()


def test_a_wrong_baud_rate_is_refused_with_its_fix(rig, monkeypatch):
    monkeypatch.setattr("gaitd.drivers.sensors.lidar.FIRST_SCAN_S", 0.3)
    driver = Ld19Lidar("sensors.lidar", replace(rig.robot.sensors["lidar"], baud=115_200), {}, 0.02)
    with pytest.raises((InputError, RunError), match="no scan at 115200 baud"):
        driver.open()
    driver.close()
