"""LDROBOT's LD06 and LD19 lidars, which spin and send from the moment that they have power."""

import math
import time
from collections.abc import Iterator, Mapping

from gaitd.drivers import checks
from gaitd.drivers.device import Device, Finding
from gaitd.drivers.sensors.families import Ld19
from gaitd.drivers.transport.link import SerialLink
from gaitd.kernels.bus.lidar_codec import Ld19Stream
from gaitd.kernels.schema.body import Joint
from gaitd.kernels.schema.range_sensor import BEAM_ANGLES_RAD, SCAN

FIRST_SCAN_S = 2.0  # one that was powered with the computer is still spinning up
SILENT_S = 1.0
FAN_TURNS = (BEAM_ANGLES_RAD[-1] - BEAM_ANGLES_RAD[0]) / math.tau
SLOWEST_TURNS_PER_S = 4.0


class Ld19Lidar(Device[Ld19]):
    def __init__(self, name: str, config: Ld19, joints: Mapping[str, Joint], period_s: float) -> None:
        super().__init__(name, config, joints, period_s)
        self.link, self.stream = SerialLink(name, config.port, config.baud), Ld19Stream(config.ahead_rad)
        self._polled_s = self._heard_s = time.monotonic()

    def open(self) -> None:
        checks.require(self._preflight())

    def diagnose(self) -> Iterator[Finding]:
        try:
            yield from self._preflight()
            if (scan := self.channels[SCAN])[-1] > -math.inf:
                echoes = scan[:-1][scan[:-1] > 0]
                detail = f"{len(echoes)} of {len(scan) - 1} beams have an echo, and the middle one reads "
                fix = "" if len(echoes) else "Uncover it, and aim it at the floor."
                yield Finding("scan", self.name, f"{detail}{scan[len(BEAM_ANGLES_RAD) // 2]:.2f} m", fix)
        finally:
            self.close()

    def _preflight(self) -> Iterator[Finding]:
        yield from self.link.try_open()
        if self.link.fd < 0:
            return
        self._heard_s = start_s = time.monotonic()
        scans = 0
        while scans < 2 and time.monotonic() < start_s + FIRST_SCAN_S:  # the first may be part of a sweep
            time.sleep(self.period_s)
            scans += self._receive()
        if scans < 2:
            fix = "Check its 5 V supply, `port` and `baud`, and join its PWM pin to ground."
            yield Finding("lidar", self.name, f"no scan at {self.config.baud} baud", fix)
        else:
            yield Finding("lidar", self.name, f"{self.stream.turns_per_s:.1f} scans a second")

    def poll(self) -> bool:
        self._receive()
        if self._polled_s > self._heard_s + SILENT_S:  # no fault follows from its loss, so no reset would come
            self._heard_s = self._polled_s
            self.link.reopen()
        return True

    def _receive(self) -> bool:
        """Whether a scan has come. It is dated from the middle of its sweep, which ended since the last poll."""
        before_s, self._polled_s = self._polled_s, time.monotonic()
        if data := self.link.receive():
            self._heard_s = self._polled_s
            self.stream.feed(data)
        if not (scans := self.stream.scans):
            return False
        self.report(SCAN, scans[-1], before_s - FAN_TURNS / 2 / max(self.stream.turns_per_s, SLOWEST_TURNS_PER_S))
        scans.clear()
        return True

    def close(self) -> None:
        self.link.close()
