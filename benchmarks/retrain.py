"""The whole loop, on a T1 that is late, weak, sticky and loaded: record it, identify it, retrain for it and score it.

python -m benchmarks.retrain DIR [--minutes 30] [--workers 2]

It trains twice: on the fitted model, and for comparison on the shipped one. A step whose result is in DIR is skipped.
Each walk is swapped into the real daemon, behind the emulated buses, and takes three minutes to score.
"""

import argparse
import contextlib
import dataclasses
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.emulated import wired
from benchmarks.identify import behind_emulators, compare, identified, record
from benchmarks.planted import hidden_values, plant
from gaitd.kernels.schema.errors import RunError
from gaitd.runtime.client import RefusedError
from gaitd.runtime.client.launch import LOG
from gaitd.runtime.control.phases import NO_LOAD
from gaitd.sim_bridge.world.world import World

DELAY_S, BUS_DELAY_S = 0.035, 0.005  # the emulated buses add about the second
COMMANDS = [(0.3, 0, 0), (0.6, 0, 0), (-0.3, 0, 0), (0, 0.2, 0), (0, -0.2, 0), (0, 0, 0.6), (0.4, 0, -0.4)]
SETTLE_S, MEASURED_S, SAMPLE_S = 4, 5, 0.02


def watch(rig, look, seconds, each_time=lambda: None):
    seen, end_s = [], time.monotonic() + seconds
    while time.monotonic() < end_s:
        with contextlib.suppress(RefusedError):  # after a fall, or if a request got too old
            each_time()
        with rig.lock:
            seen.append(look())
        time.sleep(SAMPLE_S)
    return np.array(seen)


def trial(robot, model, policy, command, seed):
    """Swap the walk in, stand, walk and stop. Gives the tracking error, the standing speed, and what went wrong."""
    world = World(robot, model, seed=seed, noise=1.0)
    legs = world.qvel_index[[list(robot.joints).index(name) for name in (*robot.biped.left, *robot.biped.right)]]
    with tempfile.TemporaryDirectory() as folder, behind_emulators(robot, world, Path(folder)) as (rig, client):
        if policy:
            client.swap_policy(policy)
        with contextlib.suppress(RunError):  # a fault, which the status gives
            client.stand()
        time.sleep(2)
        walked = watch(rig, lambda: world.velocity, SETTLE_S + MEASURED_S, lambda: client.walk(*command))
        with contextlib.suppress(RunError):
            client.stop()
        time.sleep(SETTLE_S)
        stood = watch(rig, lambda: world.data.qvel[legs], MEASURED_S)
        problem = "it fell" if world.fell else client.status().fault
        if f"(airborne): {NO_LOAD}" in (Path(folder) / "state" / LOG).read_text():
            problem = "it was taken for airborne"
        client.estop()
    if problem:
        return np.nan, np.nan, problem
    velocity = walked[len(walked) * SETTLE_S // (SETTLE_S + MEASURED_S) :].mean(axis=0)
    return np.abs(velocity - command).sum(), np.sqrt(np.mean(stood**2)), None


def score(name, robot, model, policy):
    """The error is the mean over the commands of the sum over the axes. Trials that went wrong are left out."""
    results = [trial(robot, model, policy, command, seed) for seed, command in enumerate(COMMANDS)]
    errors, speeds, problems = zip(*results, strict=True)
    failed = f"{sum(map(bool, problems)):6} of {len(problems)}"
    print(f"{name:28}{np.nanmean(errors):14.3f} {np.nanmean(speeds):22.4f} {failed}", flush=True)
    for command, problem in zip(COMMANDS, problems, strict=True):
        if problem:
            print(f"  {command}: {problem}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--minutes", type=float, default=30, help="of each training. 0 scores only the shipped walk")
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args()
    folder, robot = args.folder.absolute(), wired("t1")
    truth = hidden_values(robot, 0, DELAY_S, strength=(0.75, 0.75), load=3 / 31.7, friction=(0.04, 0.06))
    hidden, fitted = folder / "hidden.xml", folder / "fit" / "fitted.xml"
    if not (noted := folder / "delay_s").exists():
        folder.mkdir(parents=True)
        plant(robot, truth, folder / "real.xml")  # for `gaitd eval`, which has no buses
        plant(robot, dataclasses.replace(truth, delay_s=DELAY_S - BUS_DELAY_S), hidden)
        noted.write_text(str(record(robot, hidden, folder)))
    if not fitted.exists():
        compare(robot, identified(robot, folder), truth, float(noted.read_text()))
    rows = {"shipped, on its own model": (None, None), "shipped": (None, hidden)}
    for name, model in {"identified": ["--model", fitted], "unidentified": []}.items() if args.minutes else ():
        if not (policy := folder / name / "policy.toml").exists():
            options = ["--minutes", args.minutes, "--workers", args.workers, "--out", folder / name, *model]
            command = [sys.executable, "-P", "-m", "gaitd.cli", "train", "t1", "--start-from", "shipped", *options]
            subprocess.run(list(map(str, command)), check=True)
        rows[f"retrained, {name}"] = policy, hidden
    print(f"{'':28}tracking error  standing speed, rad/s  failed")
    for name, (policy, model) in rows.items():
        score(name, robot, model, policy)


if __name__ == "__main__":
    main()
