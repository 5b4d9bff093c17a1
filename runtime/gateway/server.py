"""The gateway's event loop: ticks from the control process out to clients and the recorder, and calls back in."""

import itertools
import mmap
import os
import select
import socket
import time
from pathlib import Path

import msgspec
import zmq

from gaitd.drivers.transport.restarter import Heart
from gaitd.kernels.schema.errors import InputError
from gaitd.runtime.control.battery import describe_limits
from gaitd.runtime.control.streams import checked
from gaitd.runtime.gateway.admission import Admission
from gaitd.runtime.gateway.calls import read_call
from gaitd.runtime.gateway.journal import Journal, legible
from gaitd.runtime.gateway.options import Options
from gaitd.runtime.gateway.orders import Orders, Respond
from gaitd.runtime.gateway.publisher import Publisher
from gaitd.runtime.gateway.relay import Relay
from gaitd.runtime.gateway.sockets import Socket, Sockets, waiting_calls
from gaitd.runtime.gateway.swaps import Swaps
from gaitd.runtime.protocol import ipc
from gaitd.runtime.protocol.messages import DEFAULT, IS_ACTIVE, NO_MOTION, Request, Tick
from gaitd.runtime.protocol.state_dir import RECORDINGS
from gaitd.runtime.protocol.wire import VERSION, Call, Reply
from gaitd.runtime.recording.recorder import Recorder
from gaitd.runtime.setup import decode_setup

CALLS_PER_TURN = 32  # then ticks get their turn, so a flood cannot starve them
WRITES_PERIOD_S = 0.004
HEARTBEAT_S = 0.25
HUNG_S = 1.5
NAP_S, NAP_BYTES = 0.1, 64 << 10  # the link holds at least six times as much
_decode_tick = msgspec.msgpack.Decoder(Tick).decode


class Gateway:
    def __init__(
        self, options: Options, control: socket.socket, estop_fd: int, sockets: Sockets, heart: Heart, restarted: bool
    ) -> None:
        self._options, self._heart, self._restarted = options, heart, restarted
        self._control = control
        self._control.setblocking(False)
        self._buffer = mmap.mmap(-1, ipc.MAX_REPORT_BYTES)  # which takes only the pages that get used
        self._journal = Journal()
        self._sockets, self._relay = sockets, Relay(sockets.ports, self._journal.say)
        self._admission = Admission(time.monotonic(), restarted)
        self._orders = Orders(self._control, estop_fd, first_id=time.monotonic_ns())
        self._swaps = Swaps(self._control, first_id=time.monotonic_ns())
        self._publisher: Publisher | None = None
        self._recorder: Recorder | None = None
        self._recording_problem: str | None = None
        self._setup_bytes = b""
        self._writes = ipc.Writes({})
        self._read_s = self._nap_s = 0.0

    def run(self) -> None:
        """Returns when the control process has ended."""
        control, sources = self._control.fileno(), (*self._sockets.routers, self._relay.fileno())
        for_calls, for_all = zmq.Poller(), zmq.Poller()
        for poller, source in (*itertools.product((for_calls, for_all), sources), (for_all, control)):
            poller.register(source, zmq.POLLIN)
        ipc.send(self._control, ipc.Hello())
        beat_s = written_s = 0.0
        try:
            while not self._read_reports():  # calls wait in their sockets until there is a tick to answer them from
                self._heart.beat(HUNG_S)
                select.select([control], [], [], HEARTBEAT_S)
            while True:
                # Waking costs more than a tick's work does. So while nobody waits for ticks, they are left to gather.
                poller, wait_s = (for_calls, self._nap_s) if self._may_nap() else (for_all, HEARTBEAT_S)
                ready = dict(poller.poll(round(wait_s * 1000)))
                self._relay.turn()
                if control in ready or (poller is for_calls and ready.keys() != {self._relay.fileno()}):
                    self._read_reports()
                for router in self._sockets.routers:
                    if router in ready:
                        for envelope, data in waiting_calls(router, CALLS_PER_TURN):
                            self._serve(router, envelope, data)
                now_s = time.monotonic()
                self._orders.advance(now_s)
                self._swaps.advance(now_s)
                if self._writes.latest and now_s - written_s >= WRITES_PERIOD_S:
                    written_s = now_s
                    if ipc.send(self._control, self._writes):
                        self._writes.latest.clear()
                if now_s - beat_s >= HEARTBEAT_S:
                    beat_s = now_s
                    self._heart.beat(HUNG_S)
        except EOFError:
            self._close()

    def _may_nap(self) -> bool:
        waits = self._sockets.has_subscribers or self._writes.latest or not (self._orders.idle and self._swaps.idle)
        return not waits and time.monotonic() < self._read_s + self._nap_s

    def _close(self) -> None:
        died = self._publisher is not None and self._publisher.latest.mode != "PlayDead"
        if self._publisher:
            self._journal.say("the control process ended with the motors powered" if died else "stopped")
        if self._recorder:
            self._recorder.close(died)
        self._journal.close()

    def _read_reports(self) -> bool:
        """Returns whether a tick was published."""
        published, self._read_s = False, time.monotonic()
        while True:
            try:
                data, setup_fd = ipc.receive(self._control, self._buffer)
            except BlockingIOError:
                return published
            report = ipc.decode_report(data)
            if isinstance(report, ipc.Intro):
                assert setup_fd is not None
                self._introduce(report, ipc.read_memory_file(setup_fd))
                os.close(setup_fd)
            elif self._publisher:
                self._publish(self._publisher, report)
                published = True

    def _introduce(self, intro: ipc.Intro, setup_bytes: bytes) -> None:
        if setup_bytes == self._setup_bytes:
            return
        setup, options, say = decode_setup(setup_bytes), self._options, self._journal.say
        if self._publisher:
            before = self._publisher.setup.bundles
            new = [bundle for name, bundle in setup.bundles.items() if bundle != before[name]]
            lines = [line for bundle in new for line in (f"policy swapped to {bundle.name}", *bundle.assumptions)]
            self._publisher.introduce(intro, setup)
            self._writes.latest.clear()
        elif self._restarted:
            lines = ["the gateway died or hung, and was restarted"]
        else:
            ready = f"ready in PlayDead: {setup.robot.name} with {setup.bundle.name}, in {options.state_dir}"
            lines = [*setup.assumptions, *intro.notices, ready]
        for line in lines:
            say(line)
        self._publisher, self._setup_bytes = self._publisher or Publisher(intro, setup), setup_bytes
        if self._recorder:
            self._recorder.switch(setup_bytes, intro.policies)
        elif options.recording_budget_bytes:
            folder, model = Path(options.state_dir) / RECORDINGS, Path(options.model) if options.model else None
            self._recorder = Recorder(folder, setup_bytes, intro.policies, options.recording_budget_bytes, model)

    def _publish(self, publisher: Publisher, report: ipc.Report) -> None:
        record, now_s = bytes(report.tick), time.monotonic()
        tick, ticket = _decode_tick(record), self._admission.ticket(now_s)
        if tick.status.estop and not publisher.latest.estop:  # it may have come through the FIFO
            self._admission.note_estop(now_s)
            self._orders.refuse_waiting()
        if publisher.latest.has_plan and not tick.status.has_plan:
            self._admission.note_plan_ended()
        publisher.take(tick, report.missed_ticks)
        self._nap_s = min(NAP_S, publisher.active.period_s * (NAP_BYTES // len(record)))
        if self._sockets.has_subscribers:
            state = ipc.encode(publisher.state(tick, record, ticket))
            for publishing in self._sockets.publishers:
                publishing.send(state)
        self._orders.hear(report.answer, tick.status.estop)
        self._swaps.hear(report.swap_answer)
        if (limits_v := report.min_voltages_v) != publisher.min_voltages_v:
            publisher.min_voltages_v = limits_v
            self._journal.say(f"the robot lowers itself below {describe_limits(publisher.setup.robot, limits_v)}")
        self._journal.note(tick.status, report.closing)
        if self._recorder:
            self._recorder.append(record, tick)
            if (problem := self._recorder.problem) != self._recording_problem:
                self._recording_problem = problem
                self._journal.say(problem or "recording again")

    def _serve(self, router: Socket, envelope: list[bytes], data: bytes) -> None:
        assert self._publisher is not None
        call, now_s, publisher = None, time.monotonic(), self._publisher

        def respond(refusal: str | None, **extra: object) -> None:
            if call and refusal is None and (call.op == "walk" or (call.op == "steps" and publisher.latest.has_plan)):
                self._admission.note_walking(str(call.client), now_s)
            seq, ticket = call.seq if call else None, self._admission.ticket(time.monotonic())
            reply = msgspec.structs.replace(Reply(VERSION, refusal is None, refusal, seq, ticket), **extra)
            router.send_multipart([*envelope, ipc.encode(reply)])

        try:
            call = read_call(data)
        except ValueError as error:
            return respond(str(error))
        if call.op == "estop":
            self._orders.estop(respond, now_s)
            self._admission.note_estop(now_s)
        elif call.op == "status":
            path, problem = self._recorder and self._recorder.path, self._recording_problem
            respond(
                None, status=self._publisher.status(legible(str(path)) if path else None, problem and legible(problem))
            )
        elif call.op == "setup":
            respond(None, setup=self._setup_bytes)
        elif refusal := self._admission.admit(call, now_s):
            respond(refusal)
        else:
            try:
                self._pass_on(call, self._publisher, envelope[0], respond, now_s)
            except InputError as error:
                respond(str(error))

    def _pass_on(self, call: Call, publisher: Publisher, peer: bytes, respond: Respond, now_s: float) -> None:
        setup = publisher.setup
        if call.op == "pose" or call.op == "set":
            values = checked(call.values, publisher.channels, publisher.intro.measured, publisher.gait.joints)
            self._writes.latest |= {name: (numbers, now_s) for name, numbers in values.items()}
            respond(None)
        elif call.op == "swap":
            member = setup.member(call.name or DEFAULT)
            if publisher.latest.runs(member):
                raise InputError(IS_ACTIVE)
            self._swaps.submit(setup, member, str(call.policy), respond, now_s)
        else:
            assert call.op not in ("status", "setup")
            name = setup.member(str(call.name)) if call.op == "do" else None
            request = Request(call.op, call.velocity or NO_MOTION, call.ball, name, call.steps or (), call.append)
            self._orders.submit(peer, request, respond, now_s)
