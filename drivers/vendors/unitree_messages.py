"""Unitree's messages of fixed size, as C structs and as the CDR bytes that DDS carries.

Cyclone's own serializer takes most of a millisecond for each, so here a table moves every byte at once. The checksum
covers the C struct, whose padding differs from CDR's.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.bus.unitree_codec import Packer

CDR_HEADER = b"\x00\x01\x00\x00"  # little-endian, version 1


def _struct(name: str, fields: str, **nested: np.dtype[Any]) -> np.dtype[Any]:
    """A field is NAME:TYPE or NAME:TYPE*COUNT. The names are the maker's, since DDS compares them."""
    members: list[Any] = []
    for field in fields.split():
        key, _, kind = field.partition(":")
        kind, _, count = kind.partition("*")
        members.append((key, nested.get(kind, f"<{kind}"), (int(count),) if count else ()))
    return np.dtype(members, align=True, metadata={"name": name})


_MOTOR_COMMAND = "mode:u1 q:f4 dq:f4 tau:f4 kp:f4 kd:f4"
_MOTOR_STATE = "mode:u1 q:f4 dq:f4 ddq:f4 tau_est:f4"
_IMU = "quaternion:f4*4 gyroscope:f4*3 accelerometer:f4*3 rpy:f4*3"
_GO_HEAD = "head:u1*2 level_flag:u1 frame_reserve:u1 sn:u4*2 version:u4*2 bandwidth:u2"

GO_COMMAND = _struct(
    "LowCmd",
    f"{_GO_HEAD} motor_cmd:motor*20 bms_cmd:bms wireless_remote:u1*40 led:u1*12 fan:u1*2 gpio:u1 reserve:u4 crc:u4",
    motor=_struct("MotorCmd", f"{_MOTOR_COMMAND} reserve:u4*3"),
    bms=_struct("BmsCmd", "off:u1 reserve:u1*3"),
)
GO_STATE = _struct(
    "LowState",
    f"""{_GO_HEAD} imu_state:imu motor_state:motor*20 bms_state:bms foot_force:i2*4 foot_force_est:i2*4 tick:u4
    wireless_remote:u1*40 bit_flag:u1 adc_reel:f4 temperature_ntc1:u1 temperature_ntc2:u1 power_v:f4 power_a:f4
    fan_frequency:u2*4 reserve:u4 crc:u4""",
    imu=_struct("IMUState", f"{_IMU} temperature:u1"),
    motor=_struct("MotorState", f"{_MOTOR_STATE} q_raw:f4 dq_raw:f4 ddq_raw:f4 temperature:u1 lost:u4 reserve:u4*2"),
    bms=_struct(
        "BmsState",
        "version_high:u1 version_low:u1 status:u1 soc:u1 current:i4 cycle:u2 bq_ntc:u1*2 mcu_ntc:u1*2 cell_vol:u2*15",
    ),
)
HG_COMMAND = _struct(
    "LowCmd",
    "mode_pr:u1 mode_machine:u1 motor_cmd:motor*35 reserve:u4*4 crc:u4",
    motor=_struct("MotorCmd", f"{_MOTOR_COMMAND} reserve:u4"),
)
HG_IMU = _struct("IMUState", f"{_IMU} temperature:i2")
HG_STATE = _struct(
    "LowState",
    """version:u4*2 mode_pr:u1 mode_machine:u1 tick:u4 imu_state:imu motor_state:motor*35 wireless_remote:u1*40
    reserve:u4*4 crc:u4""",
    imu=HG_IMU,
    motor=_struct("MotorState", f"{_MOTOR_STATE} temperature:i2*2 vol:f4 sensor:u4*2 motorstate:u4 reserve:u4*4"),
)
HG_BATTERY = _struct(
    "BmsState",
    """version_high:u1 version_low:u1 fn:u1 cell_vol:u2*40 bmsvoltage:u4*3 current:i4 soc:u1 soh:u1 temperature:i2*12
    cycle:u2 manufacturer_date:u2 bmsstate:u4*5 reserve:u4*3""",
)
COMMANDS = {"unitree_go": GO_COMMAND, "unitree_hg": HG_COMMAND}
STATES = {"unitree_go": GO_STATE, "unitree_hg": HG_STATE}


def _numbers(layout: Any, start: int = 0) -> Iterator[tuple[int, int]]:
    """Where each number is in the C struct, and its size."""
    if layout.names:
        for name in layout.names:
            yield from _numbers(layout[name], start + layout.fields[name][1])
    elif layout.shape:
        for index in range(layout.shape[0]):
            yield from _numbers(layout.base, start + index * layout.base.itemsize)
    else:
        yield start, layout.itemsize


class Message(Packer):
    """One struct, which is reused: `fields[name]` is a view that stays valid."""

    def __init__(self, layout: np.dtype[Any]) -> None:
        self.struct = np.zeros(layout.itemsize, np.uint8)
        self.fields: NDArray[Any] = self.struct.view(layout).reshape(())
        places, end = [0] * layout.itemsize, len(CDR_HEADER)
        for start, size in _numbers(layout):
            end += -end % size + size
            places[start : start + size] = range(end - size, end)
        super().__init__(self.struct, places, CDR_HEADER.ljust(end, b"\0"))
