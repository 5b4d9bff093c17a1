"""An LD19 lidar. Within the fan it measures what the nearest simulated beam does, and elsewhere it hears no echo."""

import math
import struct

from gaitd.drivers.sensors.families import Ld19
from gaitd.kernels.bus.lidar_codec import lidar_crc
from gaitd.kernels.schema.range_sensor import BEAM_STEP_RAD, SCAN
from gaitd.sim_bridge.emulators.serial_line import PtyEmulator

POINTS = 12
POINTS_PER_S = 4500
DEGREES_PER_S = 3600
INTENSITY = 200
MAX_RANGE_M = 12.0
CLOCK_WRAP_MS = 30_000
MAX_CATCH_UP_S = 0.05
WAKE_S = 0.008  # it sends three packets at a time, to spare the host


class Ld19Emulator(PtyEmulator[Ld19]):
    _packet_s = _degrees = 0.0

    def as_heard(self, data: bytes) -> bytes:
        return data if self.bauds_match() else self.outbox.random.randbytes(len(data))

    def serve(self, now_s: float) -> float:
        self.receive()  # it has no input
        self._packet_s = max(self._packet_s, now_s - MAX_CATCH_UP_S)
        while self._packet_s <= now_s:
            if (scan := self.measure(SCAN)) is not None:
                self.outbox.post(self._packet(scan), now_s)
            self._degrees = (self._degrees + POINTS * DEGREES_PER_S / POINTS_PER_S) % 360
            self._packet_s += POINTS / POINTS_PER_S
        self.flush(now_s)
        return min(now_s + WAKE_S, self.outbox.next_due_s)

    def _packet(self, scan: list[float]) -> bytes:
        angles_deg = [(self._degrees + point * DEGREES_PER_S / POINTS_PER_S) % 360 for point in range(POINTS)]
        packet = struct.pack("<BBHH", 0x54, 0x2C, DEGREES_PER_S, round(100 * angles_deg[0]) % 36_000)
        for angle_deg in angles_deg:  # which grow clockwise
            left_rad = math.remainder(self.config.ahead_rad - math.radians(angle_deg), math.tau)
            beam = round(left_rad / BEAM_STEP_RAD) + len(scan) // 2
            range_mm = round(1000 * scan[beam]) if 0 <= beam < len(scan) and scan[beam] <= MAX_RANGE_M else 0
            packet += struct.pack("<HB", range_mm, INTENSITY if range_mm else 0)
        packet += struct.pack("<HH", round(100 * angles_deg[-1]) % 36_000, int(1000 * self._packet_s) % CLOCK_WRAP_MS)
        return packet + bytes([lidar_crc(packet)])
