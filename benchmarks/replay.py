"""Replay ten simulated minutes of each robot: its speed, the smallest changes that it finds, and damaged files."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from msgspec.structs import replace

from gaitd.runtime.client.launch import launch
from gaitd.runtime.control.controller import Controller
from gaitd.runtime.recording.folder import list_recordings
from gaitd.runtime.recording.reader import Recording
from gaitd.runtime.recording.replay import replay
from gaitd.runtime.recording.writer import Writer, preamble_of
from gaitd.runtime.setup import Setup, load_setup
from gaitd.sim_bridge.lockstep import Lockstep


def record(path: Path, setup: Setup, seconds: float) -> None:
    with Writer(path, preamble_of(Controller(setup))) as writer:
        sim = Lockstep(setup, noise=1, record=writer.append)
        sim.rise()
        top_m_s = sim.controller.policy.usual_ranges[0][1]
        while sim.time_s < seconds and not sim.status.fault:
            sim.walk((0.4 * top_m_s, 0, 0.1), min(50, seconds - sim.time_s + sim.period_s))
            sim.stop()
    if sim.status.fault:
        raise SystemExit(f"{setup.robot.name} faulted: {sim.status.fault}")


def with_one_gain_changed(setup: Setup) -> Setup:
    name, joint = next((name, joint) for name, joint in setup.robot.joints.items() if "knee" in name.lower())
    joints = setup.robot.joints | {name: replace(joint, kp=joint.kp * 1.001, hold_kp=joint.hold_gains[0])}
    return replace(setup, robot=replace(setup.robot, joints=joints))


def with_one_weight_changed(setup: Setup) -> Setup:
    model = onnx.load_from_string(setup.bundle.network)
    weights = {tensor.name: tensor for tensor in model.graph.initializer if tensor.data_type == onnx.TensorProto.FLOAT}
    tensor = next(weights[name] for node in model.graph.node[::-1] for name in node.input[::-1] if name in weights)
    values = onnx.numpy_helper.to_array(tensor).copy()
    values.flat[0] += 1e-4
    tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    return replace(setup, bundle=replace(setup.bundle, network=model.SerializeToString()))


def measure(path: Path, setup: Setup) -> None:
    recording = Recording(path)
    start_s, cpu_before_s = time.perf_counter(), sum(os.times()[2:4])
    command = [sys.executable, "-m", "gaitd.cli", "replay", str(path), "--json"]
    result = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    wall_s, cpu_s = time.perf_counter() - start_s, sum(os.times()[2:4]) - cpu_before_s
    real_s, policy = result["ticks"] * recording.header.period_s, Path(setup.bundle.name).name
    print(f"{setup.robot.name}, policy {policy}: {real_s:.0f} s in {path.stat().st_size / 1e6:.1f} MB")
    print(f"  identical: {result['identical']}, with a tolerance of {result['tolerance']:g}")
    print(f"  gaitd replay, start-up included: {wall_s:.2f} s, {real_s / wall_s:.0f}x real time (target: 200x)")
    print(f"  by its CPU time: {cpu_s:.2f} s, {real_s / cpu_s:.0f}x")
    ticks = (tick for tick in recording.ticks() if tick.status.mode != "PlayDead" and tick.status.transition is None)
    print(f"  the policy takes over on tick {next(ticks).index}, and its gains blend in from the next")
    print(f"  one gain changed by 0.1%: {replay(recording, with_one_gain_changed(setup)).first_difference}")
    if setup.bundle.network:
        ran = next(tick.index for tick in recording.ticks() if np.frombuffer(tick.output, "<f4").any())
        print(f"  the network first runs on tick {ran}")
        print(f"  one weight changed by 1e-4: {replay(recording, with_one_weight_changed(setup)).first_difference}")


def cut_at_every_byte(path: Path) -> None:
    setup, ticks = load_setup("hexapod", "static"), []
    Lockstep(setup, record=ticks.append).run(0.1)
    with Writer(path, preamble_of(Controller(setup))) as writer:
        for tick in ticks:
            writer.append(tick)
            writer.flush()
    sizes, sound = range(path.stat().st_size, 0, -1), 0
    with path.open("r+b") as file:
        for size in sizes:
            file.truncate(size)
            read = list(Recording(path).ticks())
            sound += read == ticks[: len(read)]
    print(f"cut at each of {len(sizes):,} bytes: {sound:,} open, with only true ticks")


def kill_repeatedly(folder: Path) -> None:
    losses_s = []
    for run in range(5):
        with launch(["hexapod", "--sim"], folder / f"{run}") as (_, client):
            time.sleep(1 + 0.09 * run)
            status = client.status()
            for pid in (status.gateway_pid, status.control_pid):
                os.kill(pid, signal.SIGKILL)
        *_, last = Recording(list_recordings(folder / f"{run}" / "recordings")[0].path).ticks()
        losses_s.append(max(status.ticks - 1 - last.index, 0) * status.period_s)
    print(f"seconds lost to SIGKILL of both processes: {np.round(losses_s, 2).tolist()} (target: at most 1)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--hexapod", metavar="POLICY")
    parser.add_argument("--t1", metavar="POLICY")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "run.mcap"
        for setup in (load_setup("hexapod", args.hexapod), load_setup("t1", args.t1)):
            record(path, setup, args.seconds)
            measure(path, setup)
        cut_at_every_byte(path)
        kill_repeatedly(Path(folder))


if __name__ == "__main__":
    main()
