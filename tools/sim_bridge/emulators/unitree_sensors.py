"""What a simulated or emulated Unitree says of itself."""

import math
import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from gaitd.drivers.vendors.families import BATTERY, FOOT_FORCE, TORSO_GRAVITY, TORSO_GYRO, Unitree
from gaitd.drivers.vendors.unitree_messages import HG_IMU, STATES, Message
from gaitd.drivers.vendors.unitree_models import CALF_SLOTS, G1_WAIST_SLOTS, MODELS
from gaitd.kernels.bus.wiring import quat_from_rpy
from gaitd.kernels.control.rotation import in_body_frame
from gaitd.kernels.control.state import roll_pitch_yaw
from gaitd.kernels.schema import remote
from gaitd.kernels.schema.chain import SWITCHES
from gaitd.sim_bridge.emulators.whole_robot import WholeRobot

if TYPE_CHECKING:
    from gaitd.sim_bridge.world.world import World

STATE_S = 0.002
MACHINES = {23: 4, 29: 5, 27: 6}  # a G1's `mode_machine`, by its number of joints
KEYS = ("R1", "L1", "start", "select", "R2", "L2", "F1", "F2", "A", "B", "X", "Y", "up", "right", "down", "left")
KEY_OF = {"estop": "B", "stand": "A", "playdead": "select", "reset": "start", "walk": "L1"}
OVERCURRENT, WINDING_HOT, HOST_LOST_MOTOR = 1 << 0, 1 << 9, 1 << 31
UNLOADED_COUNT, COUNTS_PER_N = 10, 1  # made up: the maker gives no scale


def simulate(config: Unitree, world: "World") -> dict[str, Sequence[float]]:
    """The battery stays full, and nobody holds the remote."""
    channels: dict[str, Sequence[float]] = {BATTERY: (100,), remote.FACTORY: (0,)}
    names = {joint.id: name for name, joint in world.robot.joints.items()}
    if MODELS[config.model].has_foot_force and names.keys() >= set(CALF_SLOTS):
        forces_n = world.foot_forces_n([names[slot] for slot in CALF_SLOTS])
        channels[FOOT_FORCE] = counts = np.minimum(UNLOADED_COUNT + COUNTS_PER_N * forces_n, 4095).round().tolist()
        if config.contact_force:
            channels[SWITCHES] = [count >= config.contact_force for count in counts]
    if MODELS[config.model].has_second_imu:
        waist = [row for row, joint in enumerate(world.robot.joints.values()) if joint.id in G1_WAIST_SLOTS]
        torso = world.model.jnt_bodyid[world.model.actuator_trnid[waist, 0]].max(initial=world.torso_id)
        for name, vector in ((TORSO_GRAVITY, (0, 0, -1)), (TORSO_GYRO, world.data.cvel[torso, :3])):
            channels[name] = in_body_frame(world.data.xquat[torso], vector).tolist()
    return channels


class Sensors:
    """Fields that it does not fill in keep what a test has put in `message`."""

    def __init__(self, robot: WholeRobot[Unitree], slots: Sequence[int]) -> None:
        self._robot, self._slots = robot, list(slots)
        self._model = MODELS[robot.config.model]
        self.message = Message(STATES[self._model.package])
        self.error_bits = np.zeros(len(slots), np.uint32)  # beside those of the faults
        if self._model.package == "unitree_hg":
            self.message.fields["mode_machine"] = MACHINES[len(slots)]
        self.torso_imu: bytes | None = None  # the message of a G1's second IMU, unless that is silent
        self._torso_imu = Message(HG_IMU)
        self._sampled_s: float | None = None
        self._measured_at: float | None = None

    def charge(self) -> int:
        return round((self._robot.measure(BATTERY) or [0])[0])

    def sample(self, now_s: float) -> bytes:
        fields, robot = self.message.fields, self._robot
        heard = [row for row, shaft in enumerate(robot.shafts) if shaft.name not in robot.faults.silent]
        silent = [slot for row, slot in enumerate(self._slots) if row not in heard]
        if self._measured_at != robot.body.time_s:  # the plant steps less often
            self._measured_at = robot.body.time_s
            self._measure(heard)
            self.torso_imu = self._measure_torso() if self._model.has_second_imu else None
        if self._model.package == "unitree_go":
            fields["motor_state"]["lost"][silent] += max(round((now_s - (self._sampled_s or now_s)) / STATE_S), 1)
        else:
            fields["motor_state"]["motorstate"][silent] |= HOST_LOST_MOTOR
        fields["tick"], self._sampled_s = int(now_s * 1000) % 2**32, now_s
        self.message.seal()
        return self.message.encode()

    def _measure(self, rows: list[int]) -> None:
        fields, robot = self.message.fields, self._robot
        motors, slots, faults = fields["motor_state"], [self._slots[row] for row in rows], robot.faults
        shafts = [robot.shafts[row] for row in rows]
        values = [(s.pos_rad, s.vel_rad_s, s.torque_nm, robot.temperature_c(s), s.voltage_v) for s in shafts]
        pos_rad, vel_rad_s, torque_nm, celsius, volts = np.reshape(values, (-1, 5)).T
        motors["q"][slots], motors["dq"][slots], motors["tau_est"][slots] = pos_rad, vel_rad_s, torque_nm
        bits = [
            WINDING_HOT * (s.name in faults.overheated) | OVERCURRENT * (s.name in faults.overloaded) for s in shafts
        ]
        errors = self.error_bits[rows] | np.array(bits, np.uint32)
        imu, sample = fields["imu_state"], robot.imu()
        imu["quaternion"], imu["gyroscope"], imu["accelerometer"] = sample
        imu["rpy"] = roll_pitch_yaw(sample.quat_wxyz)
        fields["wireless_remote"] = np.frombuffer(self._remote(), np.uint8)
        if self._model.package == "unitree_hg":
            motors["temperature"][slots], motors["vol"][slots] = celsius[:, None], volts
            motors["motorstate"][slots] = errors
            return
        motors["temperature"][slots], motors["reserve"][slots, 0] = celsius.clip(-128, 127).astype(np.int8), errors
        fields["power_v"], fields["bms_state"]["soc"] = robot.shafts[0].voltage_v, self.charge()
        if self._model.has_foot_force:
            fields["foot_force"] = np.round(robot.measure(FOOT_FORCE) or 0)

    def _measure_torso(self) -> bytes | None:
        """It has no heading and no acceleration."""
        gravity, gyro_rad_s = self._robot.measure(TORSO_GRAVITY), self._robot.measure(TORSO_GYRO)
        if gravity is None or gyro_rad_s is None:
            return None
        (x, y, z), fields = gravity, self._torso_imu.fields
        fields["rpy"] = rpy_rad = math.atan2(-y, -z), math.atan2(x, math.hypot(y, z)), 0.0
        fields["quaternion"] = np.multiply(quat_from_rpy(*rpy_rad), math.hypot(x, y, z) ** 0.5)
        fields["gyroscope"] = gyro_rad_s
        return self._torso_imu.encode()

    def _remote(self) -> bytes:
        buttons, sticks = self._robot.measure(remote.BUTTONS), self._robot.measure(remote.STICKS)
        if buttons is None or sticks is None:
            return bytes(40)
        keys = sum(
            1 << KEYS.index(KEY_OF[role]) for role, held in zip(remote.ROLES, buttons, strict=True) if held > 0.5
        )
        forward, left, turn = sticks
        return struct.pack("<2sHfffff16x", b"\x55\x51", keys, -left, -turn, 0, 0, forward)
