"""Makers' and third parties' libraries as clients of the emulators."""

import contextlib
import math
import struct

import can
import dynamixel_sdk
import numpy as np
import pytest
import robstride_dynamics
import rustypot
import scservo_sdk
import serial
import witmotion
from damiao_motor import DaMiaoMotor
from msgspec.structs import replace

from gaitd.hil.driver_loop import emulated
from gaitd.kernels.bus.wiring import quat_from_rpy
from gaitd.sim_bridge.emulators.plant import Bench
from tests.support.emulate import emulate
from tests.support.rigs import small_robot
from tests.support.waiting import wait_until

IDS = [1, 4]  # the hexapod's front yaw joints, which rest at 60 degrees
REST_STEPS = 2048 + 4096 / 6


@pytest.fixture(scope="module")
def port_of(tmp_path_factory):
    """These clients spin or hold the interpreter's lock, so the servos are in another process."""
    with contextlib.ExitStack() as stack:
        folders = {family: tmp_path_factory.mktemp(family) for family in ("dynamixel", "feetech")}
        for family, folder in folders.items():
            stack.enter_context(emulate(folder, f"hexapod-{family}"))
        yield lambda family: str(folders[family] / "bus0")


def patient(port):
    """The SDKs allow a reply some 35 ms, which a loaded machine may not keep to."""
    port.setPacketTimeout = lambda length: port.setPacketTimeoutMillis(5000)
    return contextlib.closing(port.ser)


def test_dynamixel_sdk(port_of):
    port, sdk = dynamixel_sdk.PortHandler(port_of("dynamixel")), dynamixel_sdk.PacketHandler(2.0)
    assert port.setBaudRate(3_000_000)
    with patient(port):
        assert sdk.ping(port, 1) == (1120, 0, 0)
        assert sdk.write4ByteTxRx(port, 1, 116, 5000) == (0, 6)  # beyond the position limit
        writer = dynamixel_sdk.GroupSyncWrite(port, sdk, 112, 4)
        for servo_id in IDS:
            writer.addParam(servo_id, list(struct.pack("<i", 100 + servo_id)))
        assert writer.txPacket() == 0
        assert sdk.read4ByteTxRx(port, 4, 112) == (104, 0, 0)
        reader = dynamixel_sdk.GroupSyncRead(port, sdk, 126, 21)
        for servo_id in IDS:
            reader.addParam(servo_id)
        for read in (reader.txRxPacket, reader.fastSyncRead):
            assert read() == 0
            assert [reader.getData(i, 132, 4) for i in IDS] == pytest.approx([REST_STEPS] * 2, abs=30)
            assert [reader.getData(i, 144, 2) for i in IDS] == [120, 120]
        assert sdk.write1ByteTxRx(port, 18, 64, 1) == (0, 0)
        assert sdk.write1ByteTxRx(port, 18, 9, 0) == (0, 7)  # locked while torque is on
        assert sdk.write1ByteTxRx(port, 18, 64, 0) == (0, 0)


@pytest.mark.parametrize("fast", [False, True])
def test_rustypot_on_dynamixel(port_of, fast):
    client = rustypot.Xl430PyController(port_of("dynamixel"), 3_000_000, 5)
    client.set_fast_sync_read(fast)
    assert client.ping(1)
    stuffed = [[0xFF, 0xFF, 0xFD, 0], [1, 2, 3, int(fast)]]
    client.sync_write_raw_data(IDS, 108, stuffed)
    assert list(map(list, client.sync_read_raw_data(IDS, 108, 4))) == stuffed
    assert client.sync_read_present_position(IDS) == pytest.approx([REST_STEPS] * 2, abs=30)


def test_feetechs_sdk(port_of):
    port = scservo_sdk.PortHandler(port_of("feetech"))
    sdk = scservo_sdk.sms_sts(port)
    assert port.setBaudRate(1_000_000)
    with patient(port):
        assert sdk.ping(1) == (777, 0, 0)
        reader = scservo_sdk.GroupSyncRead(sdk, 56, 8)
        for servo_id in IDS:
            reader.addParam(servo_id)
        assert reader.txRxPacket() == 0
        assert [reader.getData(i, 56, 2) for i in IDS] == pytest.approx([REST_STEPS] * 2, abs=30)
        assert sdk.SyncWritePosEx(7, 2200, 1000, 0)
        assert sdk.groupSyncWrite.txPacket() == 0
        wait_until(lambda: abs(sdk.ReadPos(7)[0] - 2200) < 30)


def test_rustypot_on_feetech(port_of):
    client = rustypot.Sts3215PyController(port_of("feetech"), 1_000_000, 5)
    assert client.sync_read_present_position(IDS) == pytest.approx([math.pi / 3] * 2, abs=0.05)
    client.sync_write_goal_position([10], [-0.2])
    wait_until(lambda: abs(client.sync_read_present_position([10])[0] + 0.2) < 0.05)


def slcan(rig):
    return can.Bus(rig.robot.buses["leg"].port, "slcan", bitrate=1_000_000, sleep_after_open=0, ignore_config=True)


def test_damiao_motor_over_python_cans_slcan():
    with emulated(small_robot("damiao")) as rig, slcan(rig) as bus:
        truth, motor = rig.body.plant, DaMiaoMotor(7, 0x17, bus, motor_type="4310")
        truth.state.joint_vel_rad_s, truth.state.joint_torque_nm = -2, 0.5
        motor.send_raw(motor.encode_enable_msg())
        bus.recv(5)
        motor.send_raw(motor.encode_cmd_msg(pos=0.7, vel=0, torq=0, kp=20, kd=1))
        bus.recv(5)
        wait_until(lambda: rig.body.state.joint_pos_rad[0] > 0.5)
        assert (truth.command.kp[0], truth.command.kd[0]) == pytest.approx((20, 1), rel=0.01)
        motor.request_motor_feedback()
        state = motor.decode_sensor_feedback(bytes(bus.recv(5).data))
        assert [state[key] for key in ("status_code", "pos", "vel", "torq")] == pytest.approx(
            [1, 0.7, -2, 0.5], abs=0.01
        )
        motor.request_register_reading(22)
        motor.process_feedback_frame(bytes(bus.recv(5).data))
        assert motor.registers[22] == 30


def test_robstrides_sdk_over_python_cans_slcan():
    with emulated(small_robot("robstride")) as rig:
        truth = rig.body.plant
        truth.state.joint_vel_rad_s, truth.state.joint_torque_nm = -2, 0.5
        sdk = robstride_dynamics.RobstrideBus("unused", {"hip": robstride_dynamics.Motor(7, "rs-02")})
        sdk.channel_handler = slcan(rig)
        try:
            sdk.write("hip", robstride_dynamics.ParameterType.CAN_TIMEOUT, 200_000)
            assert sdk.read("hip", robstride_dynamics.ParameterType.CAN_TIMEOUT) == 200_000
            assert rig.buses["leg"].motors[7].timeout_s == pytest.approx(10)
            sdk.enable("hip")
            sdk.write_operation_frame("hip", position=0.7, kp=20, kd=1)
            sdk.read_operation_frame("hip")
            wait_until(lambda: rig.body.state.joint_pos_rad[0] > 0.5)
            assert (truth.command.kp[0], truth.command.kd[0]) == pytest.approx((20, 1), rel=0.01)
            sdk.write_operation_frame("hip", position=0.7, kp=20, kd=1)
            assert sdk.read_operation_frame("hip") == pytest.approx((0.7, -2, 0.5, 30), abs=0.003)
        finally:
            sdk.disconnect()


def test_the_witmotion_package():
    robot = small_robot("feetech", "witmotion")
    with emulated(robot) as rig:
        with rig.lock:
            rig.body = rig.imu.body = type(rig.body)(rig.body.plant, robot.joints, (0, 0, 0))
            rig.body.plant.state.quat_wxyz = quat_from_rpy(0.2, -0.4, 1.0)
            rig.body.plant.state.gyro_body_rad_s = (1, -2, 0.5)
            rig.body.step(0)
            # Its reader starts before its fields exist and dies on an early packet, so the IMU is held silent.
            imu = witmotion.IMU(rig.robot.imu.port, 230_400)
        try:
            wait_until(lambda: imu.get_angular_velocity() and imu.get_angular_velocity()[0] and imu.get_angle()[0])
            wait_until(lambda: np.allclose(np.radians(imu.get_angle()), (0.2, -0.4, 1.0), atol=0.001))
            assert np.radians(imu.get_angular_velocity()) == pytest.approx((1, -2, 0.5), abs=0.001)
        finally:
            imu.close()


@pytest.mark.parametrize(
    ("protocol", "exchanges"),
    [
        (
            "dynamixel",
            [
                ("FF FF FD 00 01 07 00 02 84 00 04 00 1D 15", "FF FF FD 00 01 08 00 55 00 A6 00 00 00 8C C0"),
                (
                    "FF FF FD 00 FE 0A 00 8A 84 00 04 00 03 07 04 20 F2",
                    "FF FF FD 00 FE 19 00 55 00 03 A6 00 00 00 84 08 00 07 1F 08 00 00 16 CA 00 04 FF 03 00 00 D1 9E",
                ),
                ("FF FF FD 00 01 09 00 03 74 00 00 02 00 00 CA 89", "FF FF FD 00 01 04 00 55 00 A1 0C"),
            ],
        ),
        (
            "feetech",
            [("FF FF 01 02 01 FB", "FF FF 01 02 00 FC"), ("FF FF 01 04 02 38 02 BE", "FF FF 01 04 00 18 05 DD")],
        ),
    ],
)
def test_the_manuals_requests_get_the_manuals_replies(protocol, exchanges):
    robot = small_robot(protocol)
    steps = {1: 166 if protocol == "dynamixel" else 1304, 3: 166, 7: 2079, 4: 1023}
    robot = replace(robot, joints={f"j{i}": replace(robot.joints["hip"], id=i) for i in steps})
    bench = Bench(len(steps))
    bench.state.joint_pos_rad = [(step - 2048) * math.tau / 4096 for step in steps.values()]
    with emulated(robot, bench) as rig, serial.Serial(rig.robot.buses["leg"].port, 1_000_000, timeout=5) as port:
        for request, reply in exchanges:
            port.write(bytes.fromhex(request))
            assert port.read(len(bytes.fromhex(reply))) == bytes.fromhex(reply)
