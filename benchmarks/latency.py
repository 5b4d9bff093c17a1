"""From the last sensor byte read to the first command byte written, by the kernel's trace of the control thread.

The real daemon walks behind emulated RobStride buses and a serial IMU. It needs `perf`, and root for its tracepoints.
The baseline is a plain `session.run` of the same network, paced at 50 Hz.
"""

import re
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.emulated import wired
from benchmarks.subjects import g1_files, paced, plain_call, verdict
from gaitd.hil.driver_loop import emulated
from gaitd.runtime.client import RENEW_S
from gaitd.runtime.client.launch import launch
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.emulators.rig_folder import write_robot
from gaitd.sim_bridge.world.world import World
from tests.support.walks import stand_once_fit

SECONDS = 20
EVENTS = ",".join(f"syscalls:sys_{name}" for name in ("exit_read", "enter_write", "enter_clock_nanosleep"))


def latencies_us(trace: str) -> list[float]:
    """One for each tick. A read that found nothing returns 0, or an error that prints as a huge number."""
    found, read_s, written_s = [], None, None
    for time_s, event, rest in re.findall(r"([\d.]+): +syscalls:sys_(\w+): (\S+)", trace):
        if event == "exit_read" and 0 < int(rest, 16) < 1 << 31:
            read_s, written_s = float(time_s), None
        elif event == "enter_write":
            written_s = written_s or float(time_s)
        elif event == "enter_clock_nanosleep":
            found += [1e6 * (written_s - read_s)] if read_s and written_s else []
            read_s = None
    return found


def measure(name: str, folder: Path) -> None:
    with (
        emulated(robot := wired(name), World(robot, noise=1.0)) as rig,
        launch([write_robot(rig.robot, folder)], folder / "state") as (process, client),
    ):
        stand_once_fit(client)
        time.sleep(2)
        record = ["perf", "record", "-q", "-e", EVENTS, "-t", str(process.pid), "-o", folder / "trace"]
        with subprocess.Popen([*record, "sleep", str(SECONDS)], stderr=subprocess.DEVNULL) as perf:
            while perf.poll() is None:
                client.walk(0.3, 0, 0)
                time.sleep(RENEW_S)
        status = client.status()
        process.kill()
    assert (status.mode, status.fault) == ("Walking", None) and perf.returncode == 0, status
    script = ["perf", "script", "--ns", "-F", "time,event,trace", "-i", folder / "trace"]
    outside_us = latencies_us(subprocess.check_output(script, text=True, stderr=subprocess.DEVNULL))
    ours = np.percentile(outside_us, [50, 99])
    plain = np.percentile(paced(plain_call(load_setup(name).bundle.network)), [50, 99])
    print(f"{status.robot}, {len(outside_us)} ticks, {'' if status.realtime else 'NOT '}real time")
    print("  plain call     p50 {:5.1f} us, p99 {:5.1f} us".format(*plain))
    print("  read to write  p50 {:5.1f} us, p99 {:5.1f} us:".format(*ours), *map(verdict, ours / plain, (0.25, 0.5)))
    print(f"  its step alone p50 {status.compute_us.p50:5.1f} us:", verdict(status.compute_us.p50 / plain[0], 0.15))
    print(f"  CPU of the control thread's whole tick, with the drivers: {status.cpu_us.p50:.0f} us", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name in ["t1", *g1_files(Path(folder))[:1]]:
            measure(name, Path(tempfile.mkdtemp(dir=folder)))


if __name__ == "__main__":
    main()
