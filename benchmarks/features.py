"""What each newer feature costs on a small input and on ten times that, by the command line and from Python."""

import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gaitd.runtime.client.launch import launch
from gaitd.runtime.recording.testing import assert_replays
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.lockstep import Lockstep
from tests.support import graphs
from tests.support.viewer import viewer


def seconds_of(call, *arguments, **options) -> float:
    start_s = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start_s


def gaitd(*words) -> float:
    command = [sys.executable, "-P", "-m", "gaitd.cli", *map(str, words)]
    return seconds_of(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)


def recordings(times: int):
    seconds, sim = 40 * times, Lockstep(load_setup("hexapod", "ranging"), terrain="debris:4", noise=1)
    sim.rise()
    yield "Lockstep.walk, with a range sensor, 40 s", seconds_of(sim.walk, (0.05, 0, 0.1), seconds)
    options = ["--terrain", "debris:4", "--walk", 0.05, 0, 0.1, "--seconds", seconds, "--record", "scan.mcap"]
    yield "gaitd sim, likewise, recorded", gaitd("sim", "hexapod", "--policy", "ranging", *options)
    yield "gaitd replay, of that", gaitd("replay", "scan.mcap")
    yield "assert_replays", seconds_of(assert_replays, "scan.mcap")
    yield "gaitd report", gaitd("report", "scan.mcap", "--out", "scan.html")
    with contextlib.ExitStack() as stack:
        yield "gaitd view, until it listens", seconds_of(stack.enter_context, viewer("scan.mcap"))
    gaitd("sim", "k1", "--walk", 0.3, 0, 0.3, "--seconds", seconds, "--record", "walk.mcap")
    yield "gaitd identify, on 40 s of a K1's walk", gaitd("identify", "walk.mcap", "--out", "fit")


def networks(times: int):
    Path("net.onnx").write_bytes(graphs.mlp(48, 256, 256 * times, 13))
    yield "gaitd import, of 0.3 MB of network", gaitd("import", "net.onnx", "--out", "imported")
    with launch(["t1", "--sim"], Path("state")) as (process, client):
        yield "gaitd ctl swap, to it", gaitd("ctl", "swap", "imported/policy.toml", "--state-dir", "state")
        yield "Client.swap_policy", seconds_of(client.swap_policy, "net.onnx")
        process.kill()


def requests(times: int):
    values, steps = [0.5] * 25 * times, [(0.05, 0, 0)] * 9 * times
    Path("k1.toml").write_text(f'version = 1\nbase = "k1"\n[channels.many]\nrange = [0, 1]\nwidth = {len(values)}\n')
    with launch(["k1.toml", "--sim"], Path("state")) as (process, client):
        client.stand()
        yield "gaitd ctl set, 25 values", gaitd("ctl", "set", "many", *values, "--state-dir", "state")
        yield "Client.set", statistics.median(seconds_of(client.set, "many", values) for _ in range(99))
        each_s = [seconds_of(client.steps, steps, wait=False) for _ in range(25)]
        yield "Client.steps, 9 of them, until accepted", statistics.median(each_s)
        process.kill()


def measured(feature, times: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return dict(feature(times))


def main() -> None:
    print(f"{'ms':<44}{'small':>10}{'ten times':>12}")
    for feature in (recordings, networks, requests):
        small, large = measured(feature, 1), measured(feature, 10)
        for name, small_s in small.items():
            print(f"{name:<44}{1e3 * small_s:10.1f}{1e3 * large[name]:12.1f}", flush=True)


if __name__ == "__main__":
    main()
