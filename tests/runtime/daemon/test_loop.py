"""The control loop and its end of the link, on a simulated clock."""

import contextlib
import itertools
import os
import socket
import threading
import time

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from gaitd.drivers.driver import Driver
from gaitd.kernels.schema import remote
from gaitd.runtime.daemon import swapper
from gaitd.runtime.daemon.gateway_link import GatewayLink
from gaitd.runtime.daemon.loop import ControlLoop
from gaitd.runtime.protocol import ipc
from gaitd.runtime.protocol.messages import Request, Tick
from gaitd.runtime.setup import encode_setup
from tests.support.puppet import Puppet, brisk_setup

PERIOD_NS = 20_000_000


class Rig(Driver):
    """The driver, the clock and the gateway at once. `script` maps a tick's number to what happens just before it."""

    safe_state, on_timeout = "limp", ""

    def __init__(self, script, setup=None):
        self.script, self.now_ns = script, 10**12
        self.puppet = Puppet(setup or brisk_setup("hexapod"))
        self.gateway, ours = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)
        self.estop_fd = os.eventfd(0, os.EFD_NONBLOCK)
        self.link = GatewayLink(self.puppet.controller, self, ours, self.estop_fd)
        self.written, self.reports, self.fed = [], [], []
        self.listening, self.recoveries = True, 0
        self.loop = ControlLoop(self.link, self, self.fed.append, lambda: self.now_ns, self.wait_until)
        with self.gateway, ours, contextlib.closing(self.link):
            self.loop.run()
            self.listen()
        os.close(self.estop_fd)
        self.ticks = [msgspec.msgpack.decode(report.tick, type=Tick) for report in self.reports]

    def wait_until(self, deadline_ns):
        self.now_ns = max(self.now_ns, deadline_ns)
        self.listen()
        self.script.get(self.loop.ticks, lambda _: None)(self)

    def listen(self):
        buffer = bytearray(1 << 16)
        with contextlib.suppress(BlockingIOError):
            while self.listening:
                data, attachment = ipc.receive(self.gateway, buffer)
                os.close(attachment) if attachment else self.reports.append(ipc.decode_report(data))

    def order(self, op, life_s=0.5):
        ipc.send(self.gateway, ipc.Order(self.loop.ticks, self.now_ns / 1e9 + life_s, Request(op, (0.05, 0, 0))))

    def stall(self, seconds):
        self.now_ns += round(seconds * 1e9)

    def open(self): ...
    def close(self): ...

    def recover(self):
        self.recoveries += 1

    def read(self, state, deadline_ns):
        self.puppet.ticks += 1
        state.data[0, 2:] = self.puppet.sense().data[0, 2:]

    def write(self, command):
        self.written.append((self.now_ns, command.powered))
        self.puppet.pos_rad = command.pos_rad.copy()


def order(op):
    return lambda rig: rig.order(op)


def end(rig):
    rig.loop.shut_down("test")


@pytest.mark.parametrize(("stall_s", "missed"), [(0.009, 0), (0.019, 1), (0.1, 5)])
def test_promise_8_a_stall_and_a_stepped_wall_clock_give_no_burst_and_misses_are_counted(stall_s, missed, monkeypatch):
    def stall(rig):
        rig.stall(stall_s)
        monkeypatch.setattr(time, "time", lambda: 0.0)
        monkeypatch.setattr(time, "time_ns", lambda: 0)

    rig = Rig({5: stall, 20: end})
    times_ns = [time_ns for time_ns, _ in rig.written]
    assert min(after - before for before, after in itertools.pairwise(times_ns)) > PERIOD_NS / 2
    assert times_ns[-1] - times_ns[-2] == PERIOD_NS
    assert rig.reports[-1].missed_ticks == missed
    assert rig.ticks[5].late_ns == round(stall_s * 1e9)
    assert len(rig.fed) == len(rig.written) == 21


def test_a_step_is_rehearsed_only_while_the_sensors_keep_the_loop_waiting(monkeypatch):
    rehearsed, read = [], Rig.read

    def slow_read(rig, state, deadline_ns):
        rig.stall(0.002 if 20 <= rig.loop.ticks < 40 else 0.00005)
        read(rig, state, deadline_ns)

    def begin(rig):
        controller, step = rig.link.controller, rig.link.controller.step
        controller.step = lambda *given: rig.stall(0.0002) or step(*given)
        controller.rehearse = lambda *_: rig.stall(0.0002) or rehearsed.append(rig.loop.ticks)

    monkeypatch.setattr(Rig, "read", slow_read)
    Rig({0: begin, 150: end})
    assert 20 < rehearsed[0] < 26 and rehearsed == list(range(rehearsed[0], rehearsed[-1] + 1))
    assert 40 < rehearsed[-1] < 100


def test_promise_8_a_gateway_that_stops_reading_loses_reports_and_then_gets_a_snapshot():
    rig = Rig(
        {3: lambda rig: setattr(rig, "listening", False), 1520: lambda rig: setattr(rig, "listening", True), 1530: end}
    )
    assert (len(rig.written), rig.loop.missed_ticks) == (1531, 0)
    after_gap = [tick for before, tick in zip(rig.ticks, rig.ticks[1:], strict=False) if tick.index != before.index + 1]
    assert [tick.snapshot is not None for tick in after_gap] == [True]


def test_promise_6_estop_acts_on_the_next_tick_and_beats_a_reset_sent_before_it():
    def reset_then_estop(rig):
        rig.order("reset")
        os.eventfd_write(rig.estop_fd, 1)

    rig = Rig({1: order("stand"), 10: reset_then_estop, 20: order("reset"), 30: end})
    assert [powered for _, powered in rig.written[8:12]] == [True, True, False, False]
    assert all(tick.status.estop for tick in rig.ticks[10:20])
    assert rig.reports[10].answer == (10, "an emergency stop came with it")
    assert (rig.ticks[20].status.estop, rig.recoveries) == (False, 1)


def test_promise_5_an_order_held_up_by_a_stall_is_not_served():
    rig = Rig({1: lambda rig: (rig.order("stand"), rig.stall(0.6)), 5: end})
    assert not any(powered for _, powered in rig.written)
    assert "expired" in rig.reports[1].answer[1]


@pytest.mark.parametrize("ending", [end, lambda rig: rig.gateway.shutdown(socket.SHUT_WR)])
def test_promise_7_shutdown_lowers_the_robot_refuses_requests_and_ends_on_a_safe_command(ending):
    rig = Rig({1: order("stand"), 40: order("walk"), 60: ending} | ({70: order("stand")} if ending is end else {}))
    labels = list(dict.fromkeys(tick.status.label for tick in rig.ticks[59:]))
    assert labels == ["Walking", "Walking (walking in place)", "Standing", "Standing (lowering)", "PlayDead"]
    assert [powered for _, powered in rig.written[-2:]] == [True, False]
    assert "shutting down" in (rig.reports[70].answer[1] if ending is end else rig.reports[70].closing)


def test_promise_7_a_robot_that_will_not_come_down_loses_power_within_the_stop_timeout():
    setup = brisk_setup("hexapod")
    motion = msgspec.structs.replace(setup.robot.motion, lower_s=1000)  # beyond what a robot file may say
    setup = msgspec.structs.replace(setup, robot=msgspec.structs.replace(setup.robot, motion=motion))
    rig = Rig({1: order("stand"), 40: end}, setup)
    assert (rig.written[-1][0] - rig.written[40][0]) / 1e9 == pytest.approx(25, abs=0.05)
    assert not rig.written[-1][1]


class RigWithRemote(Rig):
    provides = frozenset(remote.CHANNELS)

    def __init__(self, script):
        self.said, setup = {}, brisk_setup("hexapod")
        super().__init__(script, replace(setup, robot=replace(setup.robot, channels=remote.CHANNELS)))

    def read(self, state, deadline_ns):
        super().read(state, deadline_ns)
        for name, values_and_age in self.said.items():
            state.channels[name][:] = values_and_age


def say(channel, *values_and_age):
    return lambda rig: rig.said.update({channel: values_and_age})


def test_a_remotes_stop_acts_in_the_tick_that_reads_it_and_refuses_a_reset_while_it_is_held():
    rig = RigWithRemote(
        {
            2: order("stand"),
            5: say(remote.BUTTONS, 0, 1, 1, 1, 1, 0.0),
            10: say(remote.BUTTONS, 1, 0, 0, 0, 0, 0.0),
            12: order("reset"),
            14: say(remote.BUTTONS, 1, 0, 0, 0, 0, 0.2),  # the remote has gone, and this is the last that it said
            16: order("reset"),
            18: lambda rig: rig.loop.shut_down("the test"),
        }
    )
    assert [tick for tick, (_, powered) in enumerate(rig.written) if powered] == list(range(2, 10))
    assert [tick.index for tick in rig.ticks if tick.status.estop] == list(range(10, 16))
    assert rig.ticks[10].request.op == "estop"  # so a recording replays it
    assert rig.reports[12].answer == (12, "an emergency stop came with it")


def test_a_rise_starts_from_where_the_makers_controller_leaves_the_robot_and_takes_its_whole_time():
    def sag(rig):
        rig.puppet.pos_rad[0] += 0.2

    rig = RigWithRemote(
        {
            1: say(remote.FACTORY, 1, 0.0),
            2: order("stand"),
            50: sag,
            100: say(remote.FACTORY, 0, 0.0),
            140: lambda rig: rig.loop.shut_down("the test"),
        }
    )
    first_joint_rad = [np.frombuffer(tick.command)[1] for tick in rig.ticks]
    assert first_joint_rad[99] == pytest.approx(first_joint_rad[2] + 0.2)
    assert max(tick.index for tick in rig.ticks if tick.status.transition == "rising") == 128


def test_promise_8_large_networks_are_never_loaded_beside_powered_motors(monkeypatch):
    loaded = threading.Event()
    monkeypatch.setattr(swapper, "MAX_POWERED_BYTES", 100)
    monkeypatch.setattr(swapper, "check_fit", lambda *_: loaded.wait(60))

    def swap(rig):
        setup_fd = ipc.memory_file(encode_setup(rig.puppet.setup))
        ipc.send(rig.gateway, ipc.Swap(rig.loop.ticks), setup_fd)
        os.close(setup_fd)

    powered = Rig({1: order("stand"), 5: swap, 10: end})
    assert "Send playdead first" in powered.reports[5].swap_answer[1]
    loading = Rig({1: swap, 5: order("stand"), 10: end})
    loaded.set()
    assert "large networks are loading" in loading.reports[5].answer[1]
