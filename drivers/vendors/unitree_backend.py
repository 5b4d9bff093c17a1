"""A Unitree, in the bridge process.

Of its 500 states a second, only one a tick is decoded: the next to come once the tick asks. So the tick works on a
sample that has just arrived, and the rest cost only Cyclone's receiving thread.
"""

import math
import socket
import time
from collections.abc import Mapping

from cyclonedds.core import DDSException, DDSStatus, InstanceState, ReadCondition, SampleState, ViewState, WaitSet

from gaitd.drivers.vendors import unitree_dds as dds
from gaitd.drivers.vendors.backend import CONNECT_TIMEOUT_S, Backend, require_isolation
from gaitd.drivers.vendors.families import BATTERY, Unitree
from gaitd.drivers.vendors.unitree import slots_of
from gaitd.drivers.vendors.unitree_handover import Handover
from gaitd.drivers.vendors.unitree_messages import COMMANDS, HG_BATTERY, Message
from gaitd.drivers.vendors.unitree_models import G1_BUILDS, MODELS
from gaitd.drivers.vendors.unitree_state import READERS, read_torso_imu
from gaitd.kernels.bus.unitree_codec import Targets
from gaitd.kernels.control.state import JointCommand
from gaitd.kernels.schema.body import ActuatorError, Joint
from gaitd.kernels.schema.errors import RunError
from gaitd.kernels.schema.remote import FACTORY

NEXT_STATE_NS = 5_000_000  # the longest wait for one, which rides through a lost one
LISTEN_S = 0.3  # for other writers, at the start
ATTEND_EVERY_S = 0.05  # under power, to all but the state
BATTERY_EVERY_S = 0.2
LAST_COMMANDS, LAST_COMMANDS_APART_S = 5, 0.01  # nothing acknowledges a command, so the last is repeated
GO_HEAD, LOW_LEVEL = (0xFE, 0xEF), 0xFF


class UnitreeBackend(Backend[Unitree]):
    """Ankles and waist are commanded as pitch and roll (`mode_pr` 0), which the robot converts for its linkages."""

    poll_s = 0.03  # longer than a tick, whose messages wake it anyway

    def __init__(self, config: Unitree, joints: Mapping[str, Joint], dry_run: bool) -> None:
        super().__init__(config, joints, dry_run)
        if config.emulated:
            require_isolation()
        self._model, slots = MODELS[config.model], slots_of(config, joints)
        self._slots = set(slots)
        self._state, self._handover = READERS[self._model.package](self, slots), Handover()
        self._command, self._battery = Message(COMMANDS[self._model.package]), Message(HG_BATTERY)
        fields = self._command.fields
        fields["motor_cmd"]["mode"][slots] = [self._model.mode(slot) for slot in slots]
        self._targets = Targets(fields, slots)
        if self._model.package == "unitree_go":
            fields["head"], fields["level_flag"] = GO_HEAD, LOW_LEVEL
        self._damping = JointCommand(len(slots))
        self._damping.kd = [joint.kd / joint.gear_ratio**2 for joint in joints.values()]
        self._writers: set[int] = set()  # the others that have sent a command, until `open` ends
        self._taken_s = self._attended_s = self._battery_s = -math.inf

    @property
    def identity(self) -> str:
        return f"unitree {self.config.interface} {self.config.domain}"

    def open(self) -> None:
        self._join()
        self._await_robot()
        if self._model.package == "unitree_hg":
            self._adopt_machine(int(self._state.message.fields["mode_machine"]))
        if self.dry_run:
            return
        end_s = time.monotonic() + LISTEN_S
        while time.monotonic() < end_s:
            self._listen()
        # The factory controller may be one of the writers.
        if len(self._writers) > bool(self._handover.mode):
            raise RunError(
                f"the robot is in use by another program, which is writing {dds.COMMAND}. Stop that one first."
            )

    def _join(self) -> None:
        interface, names = self.config.interface, [name for _, name in socket.if_nameindex()]
        if interface not in names:
            raise RunError(
                f"this computer has no interface {interface}. Set `interface` to the one that is cabled to the robot, "
                f"out of: {', '.join(names)}."
            )
        try:
            self._peer = peer = dds.Participant(self._model.package, interface, self.config.domain)
        except DDSException:
            raise RunError(
                f"DDS cannot use {interface}. Connect it, and give it an address on the robot's network, "
                "such as 192.168.123.222/24."
            ) from None
        self._states, self._rivals = peer.reader(dds.STATE), peer.reader(dds.COMMAND, 4)
        self._responses, self._requests = peer.reader(dds.RESPONSE, 16), peer.writer(dds.REQUEST)
        self._batteries = peer.reader(dds.BATTERY) if dds.BATTERY in peer.topics else None
        self._torso = peer.reader(dds.TORSO_IMU) if self._model.has_second_imu else None
        self._commands = None if self.dry_run else peer.writer(dds.COMMAND)
        self._arrival = WaitSet(peer.participant)
        self._arrival.attach(ReadCondition(self._states, SampleState.Any | ViewState.Any | InstanceState.Any))

    def _listen(self) -> None:
        self._attend(time.monotonic())
        self.await_next()

    def _await_robot(self) -> None:
        deadline_s, config = time.monotonic() + CONNECT_TIMEOUT_S, self.config
        while True:
            self._listen()
            if self.readings.imu_time_s == -math.inf:
                problem = (
                    f"no state from a {config.model.upper()} on DDS domain {config.domain} at {config.interface}. "
                    "Check `model` and `interface`, that the robot has booted, and that no firewall drops UDP."
                )
            elif self._handover.mode is None:
                problem = "the robot does not say which controller is running. Let it boot, or update its firmware."
            elif self._commands and not self._commands.read_status(DDSStatus.PublicationMatched):
                problem = f"the robot does not listen on {dds.COMMAND}. Only the EDU versions take joint commands."
            else:
                return
            if time.monotonic() > deadline_s:
                raise RunError(problem)

    def _adopt_machine(self, machine: int) -> None:
        """The robot obeys only commands that carry its own `mode_machine`."""
        build = G1_BUILDS.get(machine) if self.config.model == "g1" else None
        if build and build != self._slots:
            odd = ", ".join(map(str, sorted(build ^ self._slots)))
            raise RunError(
                f"this G1 (mode_machine {machine}) has {len(build)} joints, and the robot file {len(self._slots)}. "
                f"{'Add' if len(build) > len(self._slots) else 'Remove'} the joints with ids {odd}."
            )
        self._command.fields["mode_machine"] = machine

    def await_next(self) -> bool:
        """If none comes, the one that was waiting will do. It is dated to when it had not yet come."""
        for sample in dds.take(self._torso) if self._torso else ():  # first, so that it does not age the state
            read_torso_imu(self, sample.cdr, self._taken_s)
        before_s, waiting = self._taken_s, dds.take(self._states)
        self._arrival.wait(NEXT_STATE_NS)
        self._taken_s, engaged = time.monotonic(), self._handover.engaged
        for samples, time_s in ((dds.take(self._states), self._taken_s), (waiting, before_s)):
            if samples and self._state.read(samples[0].cdr, time_s, engaged):
                return True
        return False

    def receive(self, now_s: float) -> bool:
        if not self._handover.engaged or now_s >= self._attended_s + ATTEND_EVERY_S:
            self._attend(now_s)
        return False

    def _attend(self, now_s: float) -> None:
        """To everything but the state."""
        handover, self._attended_s = self._handover, now_s
        for sample in dds.take(self._rivals, 4):
            handover.rival_s = now_s
            self._writers.add(sample.sample_info.publication_handle)
        for answer in dds.take(self._responses, 16):
            handover.hear(answer.header.identity.id, answer.header.status.code, answer.data)
        if call := handover.next_call(now_s):
            self._requests.write(dds.request(*call))
        if handover.waiting:
            self.report(FACTORY, (1,), now_s)
        else:  # a dry run's rise has nothing to wait for
            self.report(FACTORY, (bool(handover.mode) and not self.dry_run,), handover.answered_s)
        if self._batteries and now_s >= self._battery_s + BATTERY_EVERY_S:
            for sample in dds.take(self._batteries):
                if self._battery.decode(sample.cdr):
                    self.report(BATTERY, (int(self._battery.fields["soc"]),), now_s)
            self._battery_s = now_s

    def send(self, targets: JointCommand, now_s: float) -> None:
        if self._commands is None:
            return
        handover, was_engaged = self._handover, self._handover.engaged
        if not handover.update(targets.powered, now_s):
            self.latched |= ActuatorError.UNDER_ANOTHER_CONTROLLER.value
            handover.update(False, now_s)
        if handover.engaged:
            self._targets.write(targets)
        elif was_engaged or handover.is_free(now_s):  # whoever else writes, gaitd's last command is not a stiff one
            self._targets.write(self._damping)
        else:
            return
        self._command.seal()
        dds.write_bytes(self._commands, self._command.encode())

    def close(self) -> None:
        if self._commands is None:
            return
        start_s = time.monotonic()
        for _ in range(LAST_COMMANDS):
            self._listen()
            self.send(self._damping, time.monotonic())
            time.sleep(LAST_COMMANDS_APART_S)
        reached = self.readings.imu_time_s >= start_s
        self._peer.close()
        if not reached:
            raise RunError("the Unitree is silent, so it may not have been told to damp. Press its emergency stop.")
