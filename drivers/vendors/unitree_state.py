"""From a Unitree's state message to readings, errors and channels."""

import math
import struct
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gaitd.drivers.vendors.backend import Backend
from gaitd.drivers.vendors.families import BATTERY, FOOT_FORCE, TORSO_GRAVITY, TORSO_GYRO
from gaitd.drivers.vendors.unitree_messages import CDR_HEADER, GO_STATE, HG_STATE, Message
from gaitd.kernels.bus.unitree_codec import GoMotors, HgMotors
from gaitd.kernels.schema import remote
from gaitd.kernels.schema.body import ActuatorError
from gaitd.kernels.schema.chain import SWITCHES

ERROR_S = 0.03  # an error counts once it has lasted this long, which is three ticks' samples
REMOTE = struct.Struct("<2xH5f")  # buttons; left x, right x, right y, L2, left y
IMU = struct.Struct("<4x7f")  # the header; w, x, y and z; the gyro
NO_REMOTE = bytes(40)
BUTTON_BITS = {"estop": 9, "stand": 8, "playdead": 3, "reset": 2, "walk": 1}  # B, A, select, start and L1

MOTORS_SILENT, REMOTE_SILENT, BATTERY_SILENT, BOARD_CURRENT = 0x80, 0x20, 0x10, 0x02  # in `bit_flag`

LOST_ITS_HOST = 1 << 30  # in `motorstate`, as are these
ERROR_BITS = {
    ActuatorError.OVERLOADED: (0, 15),
    ActuatorError.VOLTAGE: (1, 2, 3),
    ActuatorError.OVERHEATED: (4, 5, 6, 7, 8, 9),
    ActuatorError.ENCODER: (10, 11, 12),
    ActuatorError.ELECTRICAL: (14, 16),
    ActuatorError.OTHER: (13, 17, 18, 19),
    ActuatorError.TIMED_OUT: (30,),
}


class StateReader(ABC):
    """Fills in its backend. A part of the message that is all zeros is taken to be absent."""

    layout: np.dtype[Any]

    def __init__(self, backend: Backend[Any], slots: Sequence[int]) -> None:
        self.message, self._backend, self._slots = Message(self.layout), backend, list(slots)
        self._remote = self.message.fields["wireless_remote"].data
        self._remote_said = NO_REMOTE
        self._buttons, self._sticks = backend.channels[remote.BUTTONS], backend.channels[remote.STICKS]
        self._error_since_s: NDArray[np.float64] | None = None

    @abstractmethod
    def read(self, cdr: bytes, time_s: float, commanded: bool) -> bool:
        """False for a damaged message. `commanded` says that the motors are being sent commands."""

    def _confirm(self, errors: NDArray[np.int64] | None, time_s: float) -> None:
        """`errors` has each motor's ActuatorError bits, unless none has any."""
        if errors is not None:
            since_s = time_s if self._error_since_s is None else np.minimum(self._error_since_s, time_s)
            self._error_since_s = np.where(errors, since_s, math.inf)
            self._backend.errors[:] = errors * (time_s >= self._error_since_s + ERROR_S)
        elif self._error_since_s is not None:
            self._error_since_s = None
            self._backend.errors[:] = 0

    def _read_remote(self, time_s: float, silent: bool = False) -> None:
        said = self._remote.tobytes()
        # The stop is believed even from a remote that the robot has given up on.
        if said == NO_REMOTE or (silent and not REMOTE.unpack_from(said)[0] >> BUTTON_BITS["estop"] & 1):
            return
        if said == self._remote_said:
            self._buttons[-1] = self._sticks[-1] = time_s
            return
        self._remote_said = said
        bits, left_x, right_x, _, _, left_y = REMOTE.unpack_from(said)
        self._backend.report(remote.BUTTONS, [bits >> BUTTON_BITS[role] & 1 for role in remote.ROLES], time_s)
        sticks = [min(max(push, -1), 1) if math.isfinite(push) else 0 for push in (left_y, -left_x, -right_x)]
        self._backend.report(remote.STICKS, sticks, time_s)


class GoStateReader(StateReader):
    """The checksum is not checked, since it is not known that these robots fill it in."""

    layout = GO_STATE

    def __init__(self, backend: Backend[Any], slots: Sequence[int]) -> None:
        super().__init__(backend, slots)
        fields = self.message.fields
        self._motors = GoMotors(fields, slots, backend.readings)
        self._flags, self._charge = fields["bit_flag"], fields["bms_state"]["soc"]
        self._forces = fields["foot_force"] if FOOT_FORCE in backend.channels else np.zeros(0)

    def read(self, cdr: bytes, time_s: float, commanded: bool) -> bool:
        if not self.message.decode(cdr):
            return False
        flags, errors = int(self._flags), None
        self._motors.all_silent = bool(flags & MOTORS_SILENT)
        if self._motors.read(time_s) or flags & BOARD_CURRENT:
            failing = self.message.fields["motor_state"]["reserve"][self._slots, 0]  # the maker does not list its bits
            errors = np.where(failing, ActuatorError.OTHER.value, 0)
            errors |= ActuatorError.ELECTRICAL.value if flags & BOARD_CURRENT else 0
        self._confirm(errors, time_s)
        self._read_remote(time_s, bool(flags & REMOTE_SILENT))
        if (charge := int(self._charge)) and not flags & BATTERY_SILENT:
            self._backend.report(BATTERY, (charge,), time_s)
        if any(forces := self._forces.tolist()):
            self._backend.report(FOOT_FORCE, [max(force, 0) for force in forces], time_s)
            if least := self._backend.config.contact_force:
                self._backend.report(SWITCHES, [force >= least for force in forces], time_s)
        return True


class HgStateReader(StateReader):
    layout = HG_STATE

    def __init__(self, backend: Backend[Any], slots: Sequence[int]) -> None:
        super().__init__(backend, slots)
        self._motors = HgMotors(self.message.fields, slots, backend.readings)

    def read(self, cdr: bytes, time_s: float, commanded: bool) -> bool:
        if not (self.message.decode(cdr) and self.message.is_sealed()):
            return False
        self._confirm(self._errors(commanded) if self._motors.read(time_s) else None, time_s)
        self._read_remote(time_s)
        return True

    def _errors(self, commanded: bool) -> NDArray[np.int64]:
        flags = self.message.fields["motor_state"]["motorstate"][self._slots]
        if not commanded:  # a timeout is then no news, and must not keep the robot from standing
            flags &= LOST_ITS_HOST - 1
        errors = np.zeros(len(flags), np.int64)
        for error, bits in ERROR_BITS.items():
            errors[flags & sum(1 << bit for bit in bits) > 0] |= error.value
        return errors


def read_torso_imu(backend: Backend[Any], cdr: bytes, time_s: float) -> None:
    if len(cdr) < IMU.size or cdr[:2] != CDR_HEADER[:2]:
        return
    w, x, y, z, *gyro_rad_s = IMU.unpack_from(cdr)
    if w or x or y or z:
        backend.report(
            TORSO_GRAVITY, (2 * (w * y - x * z), -2 * (w * x + y * z), x * x + y * y - w * w - z * z), time_s
        )
        backend.report(TORSO_GYRO, gyro_rad_s, time_s)


READERS: dict[str, type[GoStateReader | HgStateReader]] = {"unitree_go": GoStateReader, "unitree_hg": HgStateReader}
