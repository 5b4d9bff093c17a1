"""The robots and networks that the tick benchmarks time, and the plain call that they are compared with."""

import functools
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from gaitd.hil.driver_loop import real_time
from gaitd.kernels.control.state import RobotState
from gaitd.kernels.control.syscalls import sleep_until
from gaitd.runtime.client import Client
from gaitd.runtime.daemon.realtime import PRIORITY
from gaitd.runtime.protocol.messages import Request
from gaitd.runtime.setup import Setup
from gaitd.sim_bridge.lockstep import Lockstep

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference"
PUBLISHED = REFERENCE / "nets"


def subjects() -> dict[str, tuple[str, str | None]]:
    """By label: a robot and a policy (None for its default)."""
    found = {"t1, shipped": ("t1", None), "hexapod, shipped": ("hexapod", None)}
    if (path := PUBLISHED / "bhuman_t1.onnx").exists():
        found["t1, B-Human's"] = ("t1", str(path))
    return found


def plain_call(network: bytes) -> Callable[[], object]:
    """`session.run` on one thread, which is its fastest setting for networks of this size, with its input ready."""
    import onnxruntime  # after gaitd, which turns its telemetry off

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
    random = np.random.default_rng(0)
    feed = {
        each.name: random.normal(0, 0.1, [size if isinstance(size, int) else 1 for size in each.shape]).astype("f4")
        for each in session.get_inputs()
    }
    return functools.partial(session.run, None, feed)


def paced(call: Callable[[], object], ticks: int = 750) -> list[float]:
    """Microseconds of each call, at 50 Hz and at the daemon's priority."""
    times_us, deadline_ns = [], time.monotonic_ns()
    with real_time(PRIORITY):
        for _ in range(ticks):
            sleep_until(deadline_ns := deadline_ns + 20_000_000)
            start_ns = time.perf_counter_ns()
            call()
            times_us.append((time.perf_counter_ns() - start_ns) / 1e3)
    return times_us


def g1_files(folder: Path) -> tuple[str, ...]:
    """A robot file with Unitree's network for the G1, and holosoma's as a second policy. Empty if they are not here."""
    if not (model := REFERENCE / "robots/unitree_g1.xml").exists():
        return ()
    for name, source in {"unitree": "unitree_g1", "holosoma": "holosoma_g1/fastsac_g1_29dof.onnx"}.items():
        words = [REFERENCE / "foreign" / source, "--model", model, "--out", folder / name, "--set", "lie_down=false"]
        subprocess.run([sys.executable, "-P", "-m", "gaitd.cli", "import", *words], check=True, capture_output=True)
    return str(folder / "unitree/robot.toml"), str(folder / "holosoma/policy.toml")


def cpu_s(*pids: int) -> float:
    """Of all their threads."""
    stats = (path.read_text() for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))
    return sum(int(text.split()[0]) for text in stats) / 1e9


def simulated_walk(setup: Setup, ticks: int) -> tuple[bytes, list[RobotState], Request]:
    """A snapshot of a walking controller, the states that it then saw, and the request that kept it walking."""
    sim = Lockstep(setup, noise=1)
    request = Request("walk", (sim.controller.policy.usual_ranges[0][1] / 2, 0.0, 0.0))
    sim.rise()
    sim.run(2, request)
    snapshot, states = sim.controller.snapshot(), []
    for _ in range(ticks):
        sim.step(request)
        states.append(RobotState(sim.state.n_joints))
        states[-1].data[:] = sim.state.data
    assert sim.status.label == "Walking"
    return snapshot, states, request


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


def verdict(ratio: float, target: float) -> str:
    return f"{ratio:.2f}x (target {target:.2f}x: {'met' if ratio <= target else 'MISSED'})"
