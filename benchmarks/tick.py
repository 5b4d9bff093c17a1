"""Sensor state in to command out, in the real daemon at 50 Hz with recording and a subscriber.

The baseline is a plain `session.run` paced at 50 Hz, with the same real-time set-up. The daemon rehearses each step
while it waits for the sensors, so a plain call warmed in the same way and the whole tick's CPU time are shown too.
A network that is consulted only every few ticks is timed on those ticks alone.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.subjects import plain_call, subjects, verdict
from gaitd.kernels.control.syscalls import sleep_until
from gaitd.runtime.client import Client
from gaitd.runtime.client.launch import launch
from gaitd.runtime.daemon.realtime import enter_realtime
from gaitd.runtime.setup import load_setup

TICKS = 1500
PERIOD_NS = 20_000_000


def walk(client: Client, count: int) -> np.ndarray:
    """For each tick of a walk: microseconds of compute, lateness and CPU time, and whether the network ran."""
    speed = client.status().usual_ranges[0][1] / 2
    client.stand()
    rows, output = [], b""
    for tick in client.ticks():
        if tick.index % 5 == 0:
            client.walk(speed, 0, 0)
        if tick.status.label == "Walking":
            rows.append((tick.compute_ns / 1e3, tick.late_ns / 1e3, tick.cpu_ns / 1e3, tick.output != output))
        output = tick.output
        if len(rows) == count:
            break
    return np.array(rows)


def paced(call: Callable[[], object], warmed: bool) -> list[float]:
    times_us, deadline_ns = [], time.monotonic_ns()
    for _ in range(TICKS // (3 if warmed else 1)):
        deadline_ns += PERIOD_NS
        sleep_until(deadline_ns)
        if warmed:
            call()
        start_ns = time.perf_counter_ns()
        call()
        times_us.append((time.perf_counter_ns() - start_ns) / 1e3)
    return times_us


def main() -> None:
    walks = {}
    for label, (robot, policy) in subjects().items():
        arguments = [robot, "--sim", *(["--policy", policy] if policy else [])]
        with tempfile.TemporaryDirectory() as folder, launch(arguments, Path(folder)) as (process, client):
            walks[label] = walk(client, TICKS)
            process.kill()
    print("real time" if enter_realtime()[0] else "NOT real time")
    for label, (robot, policy) in subjects().items():
        call, rows = plain_call(load_setup(robot, policy).bundle.network), walks[label]
        times_us = {
            "gaitd, state to command": rows[rows[:, 3] == 1, 0],
            "plain call": paced(call, warmed=False),
            "plain call, warmed": paced(call, warmed=True),
            "gaitd, CPU of the whole tick": rows[:, 2],
        }
        print(label)
        ours, plain, *_ = percentiles = [np.percentile(each, [50, 99]) for each in times_us.values()]
        for name, (p50, p99) in zip(times_us, percentiles, strict=True):
            print(f"  {name:<30} p50 {p50:6.1f} us, p99 {p99:6.1f} us")
        print(f"  p50 {verdict(ours[0] / plain[0], 1 / 3)}; p99 {verdict(ours[1] / plain[1], 1 / 2)}")


if __name__ == "__main__":
    main()
