"""How the cost of each interface grows when joints, history, network size or subscribers grow tenfold."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import zmq

from benchmarks.step import compare
from benchmarks.subjects import cpu_s, walk
from gaitd.kernels.control.state import RobotState
from gaitd.runtime.client.launch import launch
from gaitd.runtime.control.controller import Controller
from gaitd.runtime.protocol.messages import Request
from gaitd.runtime.setup import load_setup
from tests.support import graphs

CASES = {  # joints, frames of history, hidden widths
    "small": (20, 2, (192, 96)),
    "10x joints": (200, 2, (192, 96)),
    "10x history": (20, 20, (192, 96)),
    "10x network": (20, 2, (896, 384)),
}
JOINT = 'control = "impedance"\nrange_rad = [-2, 2]\nmax_torque_nm = 50\nmax_speed_rad_s = 20\nkp = 30\nkd = 1\n'


def write_robot(folder: Path, n_joints: int, frames: int, hidden: tuple[int, ...]) -> Path:
    names = [f"j{index}" for index in range(n_joints)]
    (folder / "net.onnx").write_bytes(graphs.mlp((9 + 3 * n_joints) * frames, *hidden, n_joints))
    terms = ("gravity", "gyro", "command", "joint_pos_rel", "joint_vel", "last_action")
    (folder / "policy.toml").write_text(
        'version = 1\nnetwork = "net.onnx"\nperiod_s = 0.02\n'
        f"joints = [{', '.join(f'{{ name = {name!r} }}' for name in names)}]\n"
        f"observations = [{', '.join(f'{{ term = {term!r}, frames = {frames} }}' for term in terms)}]\n"
        '[history]\nlayout = "per_term"\norder = "oldest_first"\nfill = "first_frame"\n'
        "[action]\nscale = 0.25\n[commands]\nforward_m_s = [-1, 1]\nleft_m_s = [-1, 1]\nyaw_rad_s = [-1, 1]\n"
    )
    joints = "".join(f"{name} = {{}}\n" for name in names)
    (path := folder / "robot.toml").write_text(
        f'version = 1\nname = "many"\npolicy = "policy.toml"\n[joint_defaults]\n{JOINT}[joints]\n{joints}'
    )
    return path


def controller_costs(path: Path) -> str:
    start_s = time.perf_counter()
    controller = Controller(setup := load_setup(path))
    load_ms = (time.perf_counter() - start_s) * 1e3
    random, request, states = np.random.default_rng(0), Request("walk", (0.5, 0.0, 0.0)), []
    for tick in range(300):
        state = RobotState(len(setup.robot.joints))
        state.time_s, state.imu_age_s, state.joint_age_s = tick * 0.02, 0, 0
        state.gyro_body_rad_s, state.joint_pos_rad = random.normal(0, 0.01, 3), random.normal(0, 0.01, state.n_joints)
        if tick < 200:
            controller.step(state, request if tick else Request("stand"))
        else:
            states.append(state)
    step_us, plain_us = compare(setup, controller.snapshot(), states, request)
    return f"load {load_ms:5.1f} ms, step {step_us:6.1f} us, plain call {plain_us:6.1f} us: {step_us / plain_us:.2f}x"


def daemon_costs(subscribers: int) -> str:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        process, client = stack.enter_context(launch(["t1", "--sim"], Path(folder)))
        for _ in range(subscribers - 1):
            subscriber = stack.enter_context(zmq.Context.instance().socket(zmq.SUB))
            subscriber.subscribe(b"")
            subscriber.connect(f"ipc://{folder}/states.sock")
        client.stand()
        before = client.status()
        before_s = cpu_s(before.gateway_pid)
        compute_us = np.median(walk(client, 250)[:, 0])
        gateway_us = (cpu_s(before.gateway_pid) - before_s) / (client.status().ticks - before.ticks) * 1e6
        start_s = time.perf_counter()
        for _ in range(200):
            client.status()
        status_us = (time.perf_counter() - start_s) / 200 * 1e6
        process.kill()
    return f"compute {compute_us:.1f} us, gateway CPU {gateway_us:.0f} us a tick, Client.status {status_us:.0f} us"


def sim_costs(seconds: int) -> str:
    start_s = time.perf_counter()
    command = [sys.executable, "-m", "gaitd.cli", "sim", "t1", "--seconds", str(seconds)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    return f"{time.perf_counter() - start_s:.2f} s"


def main() -> None:
    Controller(load_setup("t1"))  # so that the first case does not pay for the imports
    for label, case in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            print(f"{label:<16} {controller_costs(write_robot(Path(folder), *case))}")
    for subscribers in (3, 30):
        print(f"{subscribers:>2} subscribers   {daemon_costs(subscribers)}")
    for seconds in (30, 300):
        print(f"sim, {seconds:>3} s walk  {sim_costs(seconds)}")


if __name__ == "__main__":
    main()
