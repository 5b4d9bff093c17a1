"""CPU time of one read and one write of 18 Dynamixel servos: gaitd's driver beside two libraries, on the same pty.

All read the same 21 bytes from each servo and write its goal. The libraries only move raw bytes. gaitd also converts
to and from the robot's frame, and checks one servo's health in every fifth cycle.
"""

import contextlib
import os
import select
import statistics
import struct
import time
from collections.abc import Callable, Iterator

import dynamixel_sdk
import rustypot
import serial
from msgspec.structs import replace

from benchmarks.emulated import emulated, example
from gaitd.drivers.assembly import build_driver
from gaitd.kernels.bus.dynamixel_codec import DynamixelStream
from gaitd.kernels.bus.wiring import Readings
from gaitd.kernels.control.state import JointCommand, RobotState
from gaitd.runtime.robot import Robot

PERIOD_S = 0.02
IDS = list(range(1, 19))
GOALS = [list(struct.pack("<i", 2048 + servo_id)) for servo_id in IDS]
ROUNDS = 8
Cycle = Callable[[], None]


@contextlib.contextmanager
def gaitd(robot: Robot, fast: bool) -> Iterator[Cycle]:
    buses = {"legs": replace(robot.buses["legs"], fast_read=fast)}
    driver = build_driver(replace(robot, buses=buses, imu=None), PERIOD_S)
    state, command = RobotState(len(IDS)), JointCommand(len(IDS))
    command.set_powered(True)

    def cycle() -> None:
        driver.begin_read()
        driver.read(state, time.monotonic_ns() + 12_000_000)
        driver.write(command)

    with contextlib.closing(driver):
        driver.devices[0].open()  # the assembly would insist on an IMU
        for _ in range(10):
            cycle()
            time.sleep(PERIOD_S / 2)
        yield cycle
        time.sleep(PERIOD_S)  # or the last health check's answer would go to the next client
        assert driver.devices[0].stream.armed and state.joint_age_s.max() < 0.1


@contextlib.contextmanager
def rustypot_client(robot: Robot, fast: bool) -> Iterator[Cycle]:
    bus = robot.buses["legs"]
    clients = [rustypot.Xl430PyController(bus.port, bus.baud, 1.0)]
    clients[0].set_fast_sync_read(fast)

    def cycle() -> None:
        clients[0].sync_read_raw_data(IDS, 126, 21)
        clients[0].sync_write_raw_data(IDS, 116, GOALS)

    yield cycle
    clients.clear()  # which closes the port


@contextlib.contextmanager
def sdk_client(robot: Robot, fast: bool) -> Iterator[Cycle]:
    port, sdk = dynamixel_sdk.PortHandler(robot.buses["legs"].port), dynamixel_sdk.PacketHandler(2.0)
    port.setBaudRate(robot.buses["legs"].baud)
    reader, writer = dynamixel_sdk.GroupSyncRead(port, sdk, 126, 21), dynamixel_sdk.GroupSyncWrite(port, sdk, 116, 4)
    for servo_id, goal in zip(IDS, GOALS, strict=True):
        reader.addParam(servo_id)
        writer.addParam(servo_id, goal)

    def cycle() -> None:
        reader.fastSyncRead() if fast else reader.txRxPacket()
        writer.txPacket()

    yield cycle
    port.closePort()


@contextlib.contextmanager
def system_calls(robot: Robot, fast: bool) -> Iterator[Cycle]:
    """The floor: ready-made packets out, and the replies in unread."""
    stream = DynamixelStream(IDS, Readings(len(IDS)))
    stream.read_fast(fast)
    request, goals = stream.request(0), stream.goals(JointCommand(len(IDS)))
    with serial.Serial(robot.buses["legs"].port, robot.buses["legs"].baud) as port:
        fd, reply_bytes = port.fileno(), 8 + 25 * len(IDS) if fast else 32 * len(IDS)

        def cycle() -> None:
            os.write(fd, request)
            left = reply_bytes
            while left > 0 and select.select([fd], (), (), 1)[0]:
                left -= len(os.read(fd, 4096))
            os.write(fd, goals)

        yield cycle


def cpu_us(cycle: Cycle, count: int, pause_s: float) -> list[float]:
    times_us = []
    for _ in range(count):
        start_ns = time.process_time_ns()
        cycle()
        times_us.append((time.process_time_ns() - start_ns) / 1000)
        if pause_s:
            time.sleep(pause_s)
    return times_us


def mean_us(times_us: list[float]) -> float:
    """Without the slowest 2%, which interrupts inflate. A median would hide the health checks."""
    return statistics.mean(sorted(times_us)[: round(0.98 * len(times_us))])


def main() -> None:
    clients = {"gaitd": gaitd, "rustypot": rustypot_client, "dynamixel-sdk": sdk_client, "system calls": system_calls}
    print(f"{'mean CPU time, us':<46}{''.join(f'{name:>15}' for name in clients)}  gaitd / rustypot (target 0.5)")
    for title, wire_time, count, pause_s in (("back to back", False, 400, 0), ("50 Hz at 3 Mbaud", True, 50, PERIOD_S)):
        with emulated(replace(example("hexapod-dynamixel"), imu=None), wire_time) as robot:
            for fast in (False, True):
                times_us: dict[str, list[float]] = {name: [] for name in clients}
                for _ in range(ROUNDS):  # in turns, so that all meet the same load
                    for name, client in clients.items():
                        with client(robot, fast) as cycle:
                            times_us[name] += cpu_us(cycle, count, pause_s)
                means = [mean_us(times) for times in times_us.values()]
                label = f"{'fast sync read' if fast else 'sync read'}, {title}"
                print(f"{label:<46}{''.join(f'{value:15.0f}' for value in means)}  {means[0] / means[1]:.2f}")


if __name__ == "__main__":
    main()
