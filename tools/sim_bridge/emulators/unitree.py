"""A Unitree's side of DDS.

Where the real robot's behaviour is unknown, this one does the worst: it obeys the last command for ever, even while its
factory controller runs, and it drops the robot when that controller lets go.
"""

import json
import math
import random
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from gaitd.drivers.vendors import unitree_dds as dds
from gaitd.drivers.vendors.families import Unitree
from gaitd.drivers.vendors.unitree import slots_of
from gaitd.drivers.vendors.unitree_handover import CHECK, RELEASE, SELECT
from gaitd.drivers.vendors.unitree_messages import COMMANDS, HG_BATTERY, Message
from gaitd.drivers.vendors.unitree_models import MODELS
from gaitd.kernels.schema.remote import FACTORY
from gaitd.sim_bridge.emulators.emulator import Faults
from gaitd.sim_bridge.emulators.loopback import joining_loopback
from gaitd.sim_bridge.emulators.plant import Body, Shaft
from gaitd.sim_bridge.emulators.unitree_sensors import STATE_S, Sensors
from gaitd.sim_bridge.emulators.whole_robot import DatagramOutbox, WholeRobot

BATTERY_S = 0.05
OK, BUSY, UNKNOWN_API = 0, 7002, 3203


class UnitreeEmulator(WholeRobot[Unitree]):
    """It has no gait, so its factory controller only holds still. It starts with that controller released."""

    def __init__(self, name: str, config: Unitree, shafts: list[Shaft], body: Body, faults: Faults) -> None:
        super().__init__(name, config, shafts, body, faults)
        self._model = MODELS[config.model]
        for shaft in shafts:
            shaft.supply_v = 3.9 * self._model.cells or shaft.supply_v
        self._slots = slots_of(config, {shaft.name: shaft.joint for shaft in shafts})
        self.sensors = Sensors(self, self._slots)
        self.outbox: DatagramOutbox = DatagramOutbox(faults, name, len(self.sensors.message.encode()))
        self.command, self._battery = Message(COMMANDS[self._model.package]), Message(HG_BATTERY)
        self.commands_heard = self.releases_heard = 0
        self.mode = ""  # the factory controller's name
        self.release_s = 0.02  # how long it takes to let go, during which it answers that it is busy
        self.peer: dds.Participant | None = None
        self._letting_go_s: float | None = None
        self._state_s = self._battery_s = 0.0
        self._random = random.Random(f"{faults.seed} {name} requests")

    def plug(self, folder: Path) -> Unitree:
        with joining_loopback():
            self.peer = peer = dds.Participant(self._model.package, "lo", self.config.domain)
        self._commands, self._requests = peer.reader(dds.COMMAND), peer.reader(dds.REQUEST, 16)
        self._writers = {name: peer.writer(name) for name in peer.topics if name not in (dds.COMMAND, dds.REQUEST)}
        return replace(self.config, interface="lo", emulated=True)

    def unplug(self) -> None:
        if self.peer:
            self.peer.close()
        self.peer = None

    def select(self, mode: str) -> None:
        """Start the factory controller, as the robot does when it boots, or with an empty name end it."""
        self.mode, self._letting_go_s = mode, None
        for shaft in self.shafts:
            self.drive(shaft, bool(mode), shaft.pos_rad, *shaft.joint.hold_gains)

    def serve(self, now_s: float) -> float:
        if self.peer is None:
            return math.inf
        for sample in self._take(self._commands, 1):
            self._obey(sample.cdr)
        if self._letting_go_s is not None and now_s >= self._letting_go_s:
            self.select("")
        for request in self._take(self._requests, 16):
            self._answer(request, now_s)
        if now_s >= self._state_s:
            self._state_s = max(self._state_s + STATE_S, now_s)
            if not self.faults.silent_imu:
                self.outbox.post(self.sensors.sample(now_s), now_s)
        for cdr in self.outbox.take_whole(now_s):
            dds.write_bytes(self._writers[dds.STATE], cdr)
            if self.sensors.torso_imu:
                dds.write_bytes(self._writers[dds.TORSO_IMU], self.sensors.torso_imu)
        if dds.BATTERY in self._writers and now_s >= self._battery_s and (charge := self.sensors.charge()):
            self._battery_s, self._battery.fields["soc"] = now_s + BATTERY_S, charge
            dds.write_bytes(self._writers[dds.BATTERY], self._battery.encode())
        return min(self._state_s, self.outbox.next_due_s)

    def _take(self, reader: Any, count: int) -> list[Any]:
        """A network loses messages in both directions."""
        return [sample for sample in dds.take(reader, count) if self._random.random() >= self.faults.drop]

    def _obey(self, cdr: bytes) -> None:
        fields = self.command.fields
        if not (self.command.decode(cdr) and fields["crc"] == self.command.checksum()):
            return
        machine = self._model.package == "unitree_hg" and (0, int(self.sensors.message.fields["mode_machine"]))
        if machine and (int(fields["mode_pr"]), int(fields["mode_machine"])) != machine:
            return  # it has no linkages, so it takes only pitch and roll
        self.commands_heard += 1
        motors = fields["motor_cmd"][["mode", "q", "kp", "kd"]][self._slots].tolist()
        for shaft, slot, (mode, pos_rad, kp, kd) in zip(self.shafts, self._slots, motors, strict=True):
            self.drive(shaft, mode == self._model.mode(slot) and kp > 0, pos_rad, kp, kd)

    def _answer(self, request: Any, now_s: float) -> None:
        identity, code, data = request.header.identity, OK, ""
        if (running := self.measure(FACTORY)) is None:
            return
        if identity.api_id == RELEASE:
            self.releases_heard += 1
        if self._letting_go_s is not None:
            code = BUSY
        elif identity.api_id == CHECK:  # a recording's controller runs for as long as it did then
            data = json.dumps({"form": "0", "name": self.mode or ("ai" if running[0] == 1 else "")})
        elif identity.api_id == SELECT:
            self.select(json.loads(request.parameter)["name"])
        elif identity.api_id != RELEASE:
            code = UNKNOWN_API
        elif self.mode:
            self._letting_go_s = now_s + self.release_s
        self._writers[dds.RESPONSE].write(dds.response(identity.id, identity.api_id, code, data))
