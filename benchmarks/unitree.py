"""The real daemon on an emulated G1 at 500 states a second: latency from state to command, and the bridge's CPU.

Latency is between two packets, by the kernel's stamps: the state that a tick used, and the command that it made.
The network is random, and has the size of unitree_rl_lab's. It all runs in a network namespace with only loopback.
"""

import itertools
import os
import socket
import struct
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.emulated import example
from benchmarks.subjects import cpu_s
from gaitd.hil.driver_loop import emulated
from gaitd.runtime.client.launch import launch
from gaitd.sim_bridge.emulators.rig import Rig
from gaitd.sim_bridge.emulators.rig_folder import write_robot
from tests.support.processes import child_running
from tests.support.unitree import write_policy
from tests.support.walks import stand_once_fit

TICKS = 1500
STATE_MARK = b"mark"  # the first motor's `ddq`. Its `tau_est`, which follows, numbers the states
NM_EACH, NUMBERS = 2.0**-16, 2**16
COMMAND_MARK = bytes([0, 1, 0, 0, 0, 5, 1])  # CDR's header, mode_pr, mode_machine and the first motor's mode
IP_PACKETS, SO_TIMESTAMPNS = 0x0800, 35


def number_the_states(rig: Rig) -> None:
    sensors, numbers = rig.buses["robot"].sensors, itertools.count()
    fields, seal = sensors.message.fields, sensors.message.seal

    def mark() -> None:
        torque_nm = next(numbers) % NUMBERS * NM_EACH
        fields["motor_state"]["ddq"][0] = np.frombuffer(STATE_MARK, "<f4")[0]
        fields["motor_state"]["tau_est"][0] = torque_nm
        fields["imu_state"]["gyroscope"][0] = torque_nm / 100  # or the IMU would count as frozen
        seal()

    sensors.message.seal = mark


class Wiretap:
    """Times on the monotonic clock."""

    def __init__(self) -> None:
        self._tap = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._tap.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        self._tap.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 24)
        self._tap.bind(("lo", IP_PACKETS))
        self._epoch_ns = time.time_ns() - time.monotonic_ns()
        self.states_s: dict[float, float] = {}
        self.commands_s: list[float] = []

    def drain(self) -> None:
        try:
            while True:
                packet, [(_, _, stamp)], _, _ = self._tap.recvmsg(1 << 16, 64)
                seconds, nanoseconds = struct.unpack("ll", stamp)
                time_s = (seconds * 10**9 + nanoseconds - self._epoch_ns) / 1e9
                if (at := packet.find(STATE_MARK)) >= 0:
                    self.states_s.setdefault(struct.unpack_from("<f", packet, at + 4)[0], time_s)
                elif COMMAND_MARK in packet:
                    self.commands_s.append(time_s)
        except BlockingIOError:
            pass


def main() -> None:
    with tempfile.TemporaryDirectory() as name, emulated(example("g1-unitree")) as rig:
        os.sched_setscheduler(0, os.SCHED_OTHER | os.SCHED_RESET_ON_FORK, os.sched_param(0))
        folder = Path(name)
        number_the_states(rig)
        policy = write_policy(folder, rig.robot.joints, 512, 256, 128)
        arguments = [write_robot(rig.robot, folder), "--policy", policy]
        with launch(arguments, folder / "state") as (process, client):
            stand_once_fit(client)
            restarter = child_running(process.pid, "vendors.bridge")
            pids = restarter, child_running(restarter, "vendors.bridge")
            tap, used, start_s, start_cpu_s = Wiretap(), [], time.monotonic(), cpu_s(*pids)
            for state in itertools.islice(client.states(), TICKS):
                if state.seq % 5 == 0:
                    client.walk(0.5, 0, 0)
                used.append((state.time_s, state.joint_torque_nm[0]))
                tap.drain()
            seconds = time.monotonic() - start_s
            share, realtime = (cpu_s(*pids) - start_cpu_s) / seconds, client.status().realtime
            process.kill()
    used = [(tick_s, tap.states_s[number]) for tick_s, number in used[5:-5] if number in tap.states_s]
    took_ms = [1e3 * (tap.commands_s[np.searchsorted(tap.commands_s, max(pair))] - pair[1]) for pair in used]
    p50, p99, worst = np.percentile(took_ms, (50, 99, 100))
    print(f"{'real time' if realtime else 'NOT real time'}, {len(tap.states_s) / seconds:.0f} states a second")
    print(f"state to command, {len(used)} ticks: p50 {p50:.2f} ms, p99 {p99:.2f} ms (target 1), max {worst:.2f} ms")
    print(f"the bridge and its restarter: {share:.1%} of a core (target 5%)")


if __name__ == "__main__":
    if sys.argv[1:] == ["--isolated"]:
        main()
    else:  # root keeps its right to real-time priority by not entering a user namespace
        unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
        os.execvp("unshare", [*unshare, sys.executable, "-m", "benchmarks.unitree", "--isolated"])
