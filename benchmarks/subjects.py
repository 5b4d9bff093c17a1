"""The robots and networks that the tick benchmarks time, and the plain call that they are compared with."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np

from gaitd.kernels.control.state import RobotState
from gaitd.runtime.protocol.messages import Request
from gaitd.runtime.setup import Setup
from gaitd.sim_bridge.lockstep import Lockstep

PUBLISHED = Path(__file__).resolve().parents[2] / "shared" / "reference" / "nets"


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


def verdict(ratio: float, target: float) -> str:
    return f"{ratio:.2f}x (target {target:.2f}x: {'met' if ratio <= target else 'MISSED'})"
