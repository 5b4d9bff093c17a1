"""What ends a walk's range: the T1's network asked for more, within the maker's ratings and within B-Human's."""

import argparse

import numpy as np
from msgspec.structs import replace

from gaitd.runtime.setup import Setup, load_setup
from gaitd.sim_bridge.evaluation import hard_trials, trials

COMMANDS = ((1.0, 0), (1.5, 0), (1.75, 0), (2.0, 0), (0, 0.7), (0, 1.0))
BHUMAN_NM = {"Hip": 90.0, "Knee": 110.0, "Ankle": 57.0}
SEEDS = 3


def unbounded(setup: Setup) -> Setup:
    manifest = setup.bundle.manifest
    commands = replace(manifest.commands, forward_m_s=(-1.0, 2.0), left_m_s=(-1.0, 1.0))
    return replace(setup, bundle=replace(setup.bundle, manifest=replace(manifest, commands=commands)))


def stronger(setup: Setup) -> Setup:
    joints = dict(setup.robot.joints)
    for name, joint in joints.items():
        for torque_nm in (torque_nm for part, torque_nm in BHUMAN_NM.items() if part in name):
            implied_nm = joint.implied_torque_limit_nm * torque_nm / joint.max_torque_nm
            joints[name] = replace(joint, max_torque_nm=torque_nm, max_implied_torque_nm=implied_nm)
    return replace(setup, robot=replace(setup.robot, joints=joints))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy", nargs="?")
    rated = unbounded(load_setup("t1", parser.parse_args().policy))
    for label, setup in (("the maker's ratings", rated), ("B-Human's", stronger(rated))):
        print(
            f"Within {label}: the command, the speed, falls of {SEEDS}, and the share of ticks that the limiter changed"
        )
        for axis, command in ((int(each[1] > 0), (*each, 0.0)) for each in COMMANDS):
            real = hard_trials.NOISE, hard_trials.DELAY_S
            walks = [trials.walk(trials.Subject(setup, None), command, seed, *real) for seed in range(SEEDS)]
            speeds = [walk.velocity[axis] for walk in walks if np.isfinite(walk.velocity[axis])]
            speed, limited = np.mean(speeds or [np.nan]), np.mean([walk.limited_share for walk in walks])
            print(
                f"  {('forward', 'left')[axis]:<8}{command[axis]:5.2f}{speed:7.2f}{SEEDS - len(speeds):4}{limited:7.2f}"
            )


if __name__ == "__main__":
    main()
