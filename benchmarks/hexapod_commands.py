"""How a hexapod obeys on flat ground, by odometry and with sensor noise: speeds in every direction, and `goto`.

python -m benchmarks.hexapod_commands [POLICY [ROBOT]]
"""

import cmath
import math
import sys

import numpy as np

from gaitd.runtime.client.goto import Pose
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.evaluation import trials
from gaitd.sim_bridge.hexapod.scoring import NOMINAL_HEIGHT_CM
from gaitd.sim_bridge.hexapod.sizing import size_of
from gaitd.sim_bridge.lockstep import Lockstep

SETTLE_CYCLES, MEASURED_CYCLES = 4, 4
# Forward, left and yaw, as shares of the top speeds. The last three are beyond reach.
STRAIGHT = [cmath.rect(share, math.radians(way)) for share in (0.125, 0.5, 0.99) for way in (0, 30, 90, 135, 180)]
COMMANDS = [(0.0006, 0, 0), (0.25, 0, 0), (0.75, 0, 0), *((each.real, each.imag, 0) for each in STRAIGHT)]
COMMANDS += [(0, 0, 0.05), (0, 0, 1), (0.25, 0, -0.6), (0.5, 0, 0.1), (0.5, 0, 0.45), (0, 0.5, 0.45), (-0.5, 0, 0.3)]
COMMANDS += [(1, 0, 1), (1, 1, -1), (1, -0.5, 0)]
GOALS = [Pose(0.3, 0, 0), Pose(1, 0, 0), Pose(3, 0, 0), Pose(1, 1, 1.5), Pose(-1, 0, 0)]


def follow(setup, shares):
    """What was asked for, the share of it that was reported, what was walked, and the height cost."""
    sim, heights_m = Lockstep(setup, terrain="flat", noise=1.0), []
    sim.rise()
    cpg = sim.controller.policy.cpg
    asked = np.multiply(shares, [high for _, high in sim.controller.policy.velocity_ranges]).round(4)
    sim.after_step.append(lambda sim: heights_m.append(float(cpg.height_m)))
    for cycles in (SETTLE_CYCLES, MEASURED_CYCLES):
        walked = sim.walk(tuple(asked.tolist()), cycles * float(cpg.swing_s / (1 - cpg.duty)))
    above_cm = (100 * np.array(heights_m) / size_of(setup.robot) - NOMINAL_HEIGHT_CM).round(4)
    return asked, getattr(sim.status, "speed_share", 1), walked.mean(axis=0), above_cm.clip(0).sum()


def main(policy="static", robot="hexapod"):
    setup, missed = load_setup(robot, policy), 0
    print(f"{'asked for':<26}{'share':<7}{'walked at':<26}{'off, mm/s':>10}{'speed':>7}{'yaw':>7}{'height cost':>13}")
    for shares in COMMANDS:
        asked, share, walked, cost = follow(setup, shares)
        speed_m_s, off_m_s = math.hypot(*share * asked[:2]), math.hypot(*(walked - share * asked)[:2])
        yaw = abs(walked[2] / (share * asked[2]) - 1) if asked[2] else 0
        missed += (bad := off_m_s > max(0.1 * speed_m_s, 0.002) or yaw > 0.1 or cost > 0)
        shown = ["{:+.4f} {:+.4f} {:+.3f}".format(*each) for each in (asked, walked)]
        errors = f"{1e3 * off_m_s:10.1f}{off_m_s / speed_m_s if speed_m_s > 0.002 else 0:7.0%}{yaw:7.0%}"
        print(f"{shown[0]:<26}{share:<7.2f}{shown[1]:<26}{errors}{cost:13.0f}{'  missed' * int(bad)}")
    print(f"{missed} of {len(COMMANDS)} are off by over 10% and 2 mm/s, or cost height")
    for goal in GOALS:
        arrival = trials.go_to(trials.Subject(setup, None), goal, seed=0)
        print(
            f"goto {tuple(goal)}: overshoots {100 * arrival.overshoot_m:.1f} cm, ends {100 * arrival.off_m:.1f} cm off"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
