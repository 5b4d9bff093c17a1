"""The age of the oldest sensor sample when the command is written, on emulated buses with wire time.

The drivers' own stamps are not used. Each emulated sensor reports the time at which it was read, in place of a torque
or a turn rate, and the loop compares that with its clock.
"""

import contextlib
import gc
import os
import time

import numpy as np
from msgspec.structs import replace

from benchmarks.emulated import emulated, example
from gaitd.drivers.assembly import build_driver
from gaitd.kernels.control.state import RobotState
from gaitd.kernels.control.syscalls import sleep_until
from gaitd.runtime.control.controller import Controller
from gaitd.runtime.daemon.loop import READ_SHARE
from gaitd.runtime.protocol.messages import Request
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.emulators.plant import ImuSample, Shaft
from gaitd.sim_bridge.emulators.rig import Rig

ROBOTS = ("hexapod-dynamixel", "hexapod-feetech", "hexapod-damiao", "t1-robstride")
DIAL_S = 0.043  # the clocks wrap round in this time, which is no multiple of a period
DIAL_NM, DIAL_RAD_S = 6.0, 0.2
RISE_TICKS, TICKS = 200, 350
MARGIN_S = 0.0005


def dial() -> float:
    """From -1 to 1."""
    return 2 * (time.monotonic() % DIAL_S) / DIAL_S - 1


class ClockShaft(Shaft):
    @property
    def torque_nm(self) -> float:
        return DIAL_NM * dial()


def fit_clocks(rig: Rig) -> None:
    for shaft in rig.body.shafts.values():
        shaft.__class__ = ClockShaft
    level, up = np.array([1.0, 0, 0, 0]), np.array([0, 0, 1.0])
    rig.body.imu = lambda: ImuSample(level, up * DIAL_RAD_S * dial(), up * 9.81)


def measure(name: str) -> str:
    setup = load_setup(name.partition("-")[0])
    with emulated(example(name), True, fit_clocks) as robot:
        controller = Controller(replace(setup, robot=robot))
        period_s = controller.policy.period_s
        driver, state = build_driver(robot, period_s), RobotState(len(robot.joints))
        ages_s = []
        with contextlib.closing(driver):
            driver.open()
            start_ns = time.monotonic_ns()
            for tick in range(RISE_TICKS + TICKS):
                start_ns = max(start_ns + int(period_s * 1.001e9), time.monotonic_ns())  # through the IMU's phases
                sleep_until(start_ns)
                request = Request("stand") if tick == 5 else None
                state.time_s = start_ns / 1e9
                driver.begin_read()
                controller.rehearse(state, request)
                driver.read(state, start_ns + int(period_s * READ_SHARE * 1e9))
                command = controller.step(state, request)
                written = dial()
                driver.write(command)
                sampled = np.append(state.joint_torque_nm / DIAL_NM, state.gyro_body_rad_s[2] / DIAL_RAD_S)
                ages_s.append(((written - sampled + 0.01) % 2 - 0.01).max() * DIAL_S / 2)
        assert controller.status.mode == "Standing", controller.status
    wire_s = max(bus.cycle_s()[0] for bus in driver.devices[:-1])
    target_s = wire_s + 1 / robot.imu.rate_hz + MARGIN_S
    figures_ms = np.array([*np.percentile(ages_s[RISE_TICKS:], (50, 99, 100)), wire_s, target_s]) * 1000
    return f"{name:<20}{''.join(f'{figure:8.2f}' for figure in figures_ms)}"


def main() -> None:
    gc.disable()
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(50))
    print(f"{'age in ms':<20}{'p50':>8}{'p99':>8}{'max':>8}{'wire':>8}{'target':>8}")
    for name in ROBOTS:
        print(measure(name), flush=True)


if __name__ == "__main__":
    main()
