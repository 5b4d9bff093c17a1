"""The whole loop, on a T1 that is late, weak, sticky and loaded: record it, identify it, retrain for it and score it.

python -m benchmarks.retrain DIR [--minutes 30] [--workers 2]

It trains twice: on the fitted model, and for comparison on the shipped one. A step whose result is in DIR is skipped.
"""

import argparse
import dataclasses
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.emulated import wired
from benchmarks.identify import compare, identified, record
from benchmarks.planted import hidden_values, plant
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.evaluation import trials

DELAY_S, BUS_DELAY_S = 0.035, 0.005  # the emulated buses add about the second
COMMANDS = [(0.3, 0, 0), (0.6, 0, 0), (-0.3, 0, 0), (0, 0.2, 0), (0, -0.2, 0), (0, 0, 0.6), (0.4, 0, -0.4)]
SEEDS = range(3)


def score(policy, model):
    """In simulated time, with sensor noise. The error is the mean over the commands of the sum over the axes."""
    subject = trials.Subject(load_setup("t1", policy), model)
    errors = np.array(
        [np.abs(np.subtract(trials.walk(subject, each, 0, 1.0).velocity, each)).sum() for each in COMMANDS]
    )
    speeds = np.array([trials.standing_joint_speed_rad_s(subject, seed, 0.0) for seed in SEEDS])
    falls = np.isnan([*errors, *speeds]).sum()
    return f"{np.nanmean(errors):14.3f} {np.nanmean(speeds):22.4f} {falls:6} of {len(errors) + len(speeds)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--minutes", type=float, default=30, help="of each training. 0 scores only the shipped walk")
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args()
    folder, robot = args.folder.absolute(), wired("t1")
    truth = hidden_values(robot, 0, DELAY_S, strength=(0.75, 0.75), load=3 / 31.7, friction=(0.04, 0.06))
    if not (noted := folder / "delay_s").exists():
        folder.mkdir(parents=True)
        behind_buses = plant(robot, dataclasses.replace(truth, delay_s=DELAY_S - BUS_DELAY_S), folder / "hidden.xml")
        noted.write_text(str(record(robot, behind_buses, folder)))
    fitted, real = folder / "fit" / "fitted.xml", plant(robot, truth, folder / "real.xml")
    if not fitted.exists():
        compare(robot, identified(robot, folder), truth, float(noted.read_text()))
    rows = {"shipped, on its own model": (None, None), "shipped": (None, real)}
    for name, model in {"identified": ["--model", fitted], "unidentified": []}.items() if args.minutes else ():
        if not (policy := folder / name / "policy.toml").exists():
            options = ["--minutes", args.minutes, "--workers", args.workers, "--out", folder / name, *model]
            command = [sys.executable, "-P", "-m", "gaitd.cli", "train", "t1", "--start-from", "shipped", *options]
            subprocess.run(list(map(str, command)), check=True)
        rows[f"retrained, {name}"] = policy, real
    print(f"{'':28}tracking error  standing speed, rad/s  falls")
    for name, (policy, model) in rows.items():
        print(f"{name:28}{score(policy, model)}", flush=True)


if __name__ == "__main__":
    main()
