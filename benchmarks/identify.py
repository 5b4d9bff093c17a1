"""Identify robots with hidden values, through the real daemon and the emulated buses. Each takes 3.5 minutes.

python -m benchmarks.identify t1 hexapod go2/robot.toml [--unmodelled] [--keep DIR]
"""

import argparse
import collections
import contextlib
import gc
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.emulated import wired
from benchmarks.planted import hidden_values, plant, walks
from gaitd.hil.driver_loop import real_time
from gaitd.runtime.client import RefusedError
from gaitd.runtime.client.launch import launch
from gaitd.runtime.protocol.state_dir import RECORDINGS
from gaitd.sim_bridge.emulators.rig import PRIORITY, Rig
from gaitd.sim_bridge.emulators.rig_folder import write_robot
from gaitd.sim_bridge.identification.sources import from_recordings
from gaitd.sim_bridge.identification.values import OF_JOINTS, values_of
from gaitd.sim_bridge.world.scene import build_spec, model_file
from gaitd.sim_bridge.world.world import World

HIDDEN_DELAY_S = 0.01  # the emulated buses add their own
WALK_S = 60


class Watched:
    """A world that notes what it is told and what it shows, from which the buses' own delay is worked out."""

    def __init__(self, world):
        self.world, self.advance, self.told, self.shown = world, world.advance, [], []

    def apply(self, command):
        self.world.apply(command)
        self.told.append(np.append((time.monotonic(), self.world.time_s), command.pos_rad))

    def sense(self, state):
        self.world.sense(state)
        self.shown.append(np.append((time.monotonic(), self.world.time_s), state.joint_pos_rad))

    def delay_s(self, trace):
        """The mean time from a sample until the answer to it acts, where a joint moves fastest one way."""
        moments_s = []
        for log, values in ((np.array(self.shown), trace.pos_rad), (np.array(self.told), trace.target_rad)):
            near = log[(log[:, 0].searchsorted(trace.time_s)[:, None] + np.arange(-6, 8)).clip(0, len(log) - 1)]
            best = np.abs(near[..., 2:] - values[:, None]).argmin(axis=1)
            moments_s.append(np.take_along_axis(near[..., 1], best, axis=1))
        rows = trace.unbroken(np.flatnonzero(trace.hanging), 2, 2)
        steps = np.diff([each[rows[:, None] + np.arange(-2, 3)] for each in (trace.pos_rad, trace.target_rad)], axis=2)
        speeds = np.maximum(steps.min(axis=2), -steps.max(axis=2)).min(axis=0)
        return self.world.delay_s + float((moments_s[1] - moments_s[0])[rows][speeds > np.quantile(speeds, 0.9)].mean())


@contextlib.contextmanager
def behind_emulators(robot, plant_, folder, *options):
    """Gives the rig, and a client of the real daemon, which knows only `robot`."""
    gc.freeze()  # a full collection would stall the emulators
    with Rig(robot, plant_, folder).running() as rig:
        arguments = [write_robot(rig.robot, folder), *options]
        # This thread shares the interpreter with the emulators, so whatever holds it up holds them up.
        with launch(arguments, folder / "state") as (_, client), real_time(PRIORITY - 1):
            time.sleep(1)
            yield rig, client


def record(robot, hidden, folder):
    """Sweep the hanging robot, set it down and walk it. Returns the true delay."""
    plant_ = Watched(world := World(robot, hidden, noise=1.0))
    world.hang()
    with behind_emulators(robot, plant_, folder, "--skill", "sweep=sweep") as (rig, client):
        client.stand()
        time.sleep(1)
        client.do("sweep")
        with rig.lock:
            world.hoist.set_down()
        time.sleep(4)
        velocities = walks(client.status().usual_ranges)
        for velocity in velocities:
            for _ in range(round(10 * WALK_S / len(velocities))):
                with contextlib.suppress(RefusedError):  # on a busy machine, a request may get too old
                    client.walk(*velocity)
                time.sleep(0.1)
        if fault := client.status().fault:
            print(f"{robot.name}: the walk ended early: {fault}")
        client.estop()
    trace = from_recordings([folder / "state" / RECORDINGS], model_file(robot)).trace
    return plant_.delay_s(trace)


def identified(robot, folder):
    command = [sys.executable, "-P", "-m", "gaitd.cli", "identify", folder / "state" / RECORDINGS, "--json"]
    command += ["--model", model_file(robot), "--out", folder / "fit"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def compare(robot, found, truth, delay_s):
    errors = {
        f"joints.{name}.{key}": found["joints"][name][key] / getattr(truth, key)[place] - 1
        for place, name in enumerate(robot.joints)
        for key in OF_JOINTS
    }
    added_kg = truth.torso_kg - values_of(build_spec(robot).compile()).torso_kg
    errors["torso.added_mass_kg"] = found["torso"]["added_mass_kg"] / added_kg - 1
    known = {path: abs(error) for path, error in errors.items() if path not in found["undetermined"]}
    worst, said = max(known, key=known.get), collections.defaultdict(str, dict.fromkeys(found["undetermined"], " (?)"))
    centre = zip("xyz", 1e3 * (found["torso"]["centre_m"] - truth.centre_m), strict=True)
    print(f"  delay: {found['delay_s'] * 1e3:.1f} ms, and truly {delay_s * 1e3:.1f}")
    print(f"  determined: {len(known)} of {len(errors)}, with a median error of {np.median([*known.values()]):.1%}")
    print(f"  worst: {known[worst]:.1%}, {worst}. Over 20%: {sum(error > 0.2 for error in known.values())}")
    print(f"  added mass: {found['torso']['added_mass_kg']:.2f} kg of {added_kg:.2f}{said['torso.added_mass_kg']}")
    print("  centre, mm off:", *(f"{off_mm:+.0f}{said[f'torso.centre_m.{axis}']}" for axis, off_mm in centre))
    print(f"  error on held-out data: {found['error_before'] * 1e3:.1f} -> {found['error_after'] * 1e3:.1f} mrad")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("robots", nargs="+", help="t1, hexapod, or a robot file with a model and a policy")
    parser.add_argument("--unmodelled", action="store_true", help="also plant backlash and a torque-speed curve")
    parser.add_argument("--seed", type=int, default=0, help="of the hidden values")
    parser.add_argument("--keep", type=Path, help="for the recordings. Those that are there are only fitted again")
    args = parser.parse_args()
    with contextlib.nullcontext(args.keep) if args.keep else tempfile.TemporaryDirectory() as top:
        for name in args.robots:
            robot = wired(name)
            truth = hidden_values(robot, args.seed, HIDDEN_DELAY_S)
            folder = Path(top).absolute() / f"{robot.name}-{args.seed}{'-unmodelled' * args.unmodelled}"
            if not (noted := folder / "delay_s").exists():
                folder.mkdir(parents=True)
                hidden = plant(robot, truth, folder / "hidden.xml", args.unmodelled)
                noted.write_text(str(record(robot, hidden, folder)))
            start_s = time.monotonic()
            found = identified(robot, folder)
            seconds = found["sweep_s"] + found["walk_s"]
            print(f"{robot.name}: {seconds:.0f} s of data, fitted in {time.monotonic() - start_s:.0f} s")
            compare(robot, found, truth, float(noted.read_text()))


if __name__ == "__main__":
    main()
