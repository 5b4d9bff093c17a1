"""What the whole daemon costs, as the kernel counts it: CPU time a tick and memory, in every process but the physics.

Unitree's G1 network walks in simulation, with the estimator, a second policy loaded, recording and a walking client.
Without that network, it is the shipped T1. The baseline is a plain `session.run`, paced at 50 Hz.
"""

import re
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from benchmarks.subjects import cpu_s, g1_files, paced, plain_call, verdict
from gaitd.runtime.client import RENEW_S, Client
from gaitd.runtime.client.launch import launch
from gaitd.runtime.setup import load_setup
from tests.support.processes import child_running

SECONDS = 15
TARGET_MB = 85


def pss_mb(pid: int) -> float:
    return int(re.search(r"Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1]) * 1024 / 1e6


def cpu_us_a_tick(client: Client, pids: dict[str, int], seconds: float) -> np.ndarray:
    first, before_s, end_s = client.status().ticks, [cpu_s(pid) for pid in pids.values()], time.monotonic() + seconds
    while time.monotonic() < end_s:
        client.walk(0.4, 0, 0)
        time.sleep(RENEW_S)
    spent_s, status = np.subtract([cpu_s(pid) for pid in pids.values()], before_s), client.status()
    assert status.mode == "Walking" and status.recording, status
    return 1e6 * spent_s / (status.ticks - first)


def subscribe(state_dir: Path, stop: threading.Event) -> None:
    with Client(state_dir) as client:
        next(state for state in client.states() if stop.is_set())


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        robot, second = g1_files(folder := Path(name)) or ("t1", "t1")
        with launch([robot, "--sim", "--skill", f"second={second}"], folder / "state") as (process, client):
            status, stop = client.status(), threading.Event()
            pids = {"control": process.pid, "gateway": status.gateway_pid}
            pids["restarter"] = child_running(process.pid, "runtime.gateway")
            client.stand()
            cpu_us_a_tick(client, pids, 2)
            costs_us = {"CPU a tick": cpu_us_a_tick(client, pids, SECONDS)}
            sizes_mb = [pss_mb(pid) for pid in pids.values()]
            (subscriber := threading.Thread(target=subscribe, args=(folder / "state", stop))).start()
            costs_us["with a subscriber"] = cpu_us_a_tick(client, pids, SECONDS)
            stop.set()
            subscriber.join()
            process.kill()
        plain_us = np.median(paced(plain_call(load_setup(robot).bundle.network)))
    print(f"{status.robot}, {'' if status.realtime else 'NOT '}real time. The plain call takes {plain_us:.0f} us")
    print(f"{'':<20}{''.join(f'{name:>10}' for name in [*pids, 'all'])}")
    for label, parts in costs_us.items():
        cells = "".join(f"{us:7.0f} us" for us in [*parts, sum(parts)])
        print(f"{label:<20}{cells}", verdict(sum(parts) / plain_us, 2))
    print(f"{'memory, as PSS':<20}{''.join(f'{mb:7.0f} MB' for mb in [*sizes_mb, sum(sizes_mb)])} (target {TARGET_MB})")


if __name__ == "__main__":
    main()
