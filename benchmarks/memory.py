"""The control process's resident memory while walking, and its growth over a million ticks.

Those would take five and a half hours, so the daemon's own loop runs them without sleeping, with the garbage
collector off as it is there, on a simulated robot and with a request every fifth tick. The physics counts too.
"""

import gc
import os
import re
import socket
import tempfile
from pathlib import Path

from benchmarks.subjects import subjects, walk
from gaitd.runtime.client.launch import launch
from gaitd.runtime.daemon.gateway_link import GatewayLink
from gaitd.runtime.daemon.loop import ControlLoop
from gaitd.runtime.protocol import ipc
from gaitd.runtime.protocol.messages import Request
from gaitd.runtime.setup import Setup, load_setup
from gaitd.sim_bridge.lockstep import Lockstep

WARM_UP_TICKS = 5_000
TICKS = 1_000_000


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def allocated_mb() -> float:
    """Without the pages of files, which the kernel may take back at any time, and so hide a leak."""
    sizes_kb = re.findall(r"(?:RssAnon|VmSwap):\s+(\d+)", Path("/proc/self/status").read_text())
    return sum(map(int, sizes_kb)) * 1024 / 1e6


class LongWalk:
    """The clock and the gateway."""

    def __init__(self, setup: Setup) -> None:
        sim = Lockstep(setup, noise=1)
        sim.rise()
        self.controller, self._now_ns = sim.controller, round(sim.time_s * 1e9)
        self._request = Request("walk", (self.controller.policy.usual_ranges[0][1] / 2, 0.0, 0.0))
        self._gateway, ours = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        ours.setblocking(False)
        link = GatewayLink(self.controller, sim.driver, ours, os.eventfd(0))
        self._loop = ControlLoop(link, sim.driver, id, lambda: self._now_ns, self._wait)
        self._marks_mb: list[float] = []

    def growth_mb(self) -> float:
        gc.disable()
        self._loop.run()
        gc.enable()
        return self._marks_mb[1] - self._marks_mb[0]

    def _wait(self, deadline_ns: int) -> None:
        self._now_ns, ticks = deadline_ns, self._loop.ticks
        for _ in range(2 if ticks == 1 else min(ticks, 1)):
            self._gateway.recv(1)
        if ticks % 5 == 0:
            ipc.send(self._gateway, ipc.Order(ticks, deadline_ns / 1e9 + 1, self._request))
        if ticks in (WARM_UP_TICKS, WARM_UP_TICKS + TICKS):
            assert self.controller.status.label == "Walking", self.controller.status
            self._marks_mb.append(allocated_mb())
        if len(self._marks_mb) == 2:
            self._loop.shut_down("done")


def main() -> None:
    for label, (robot, _) in list(subjects().items())[:2]:
        with tempfile.TemporaryDirectory() as folder, launch([robot, "--sim"], Path(folder)) as (process, client):
            walk(client, 100)
            size_mb = resident_mb(process.pid)
            process.kill()
        growth_mb = LongWalk(load_setup(robot)).growth_mb()
        print(f"{label:<18} {size_mb:.0f} MB (target 100), {growth_mb:+.2f} MB in {TICKS:,} ticks (target under 1)")


if __name__ == "__main__":
    main()
