"""A hexapod's networks on planks, through the controller: at each speed, off square, in curves and on geared servos.

python -m benchmarks.hexapod_crossings ONBOARD [RANGING] [--episodes N] [--robot FILE]
"""

import argparse
import math

from gaitd.runtime.robot import load_robot
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.evaluation import baselines, crossings
from gaitd.sim_bridge.hexapod.routes import Course
from gaitd.sim_bridge.hexapod.sizing import size_of
from gaitd.sim_bridge.processes import count_cores

PLANKS_CM = (5, 7, 9, 11)
CASES = {
    "0.08 m/s": {},
    "0.04 m/s": {"speed_m_s": 0.04},
    "0.16 m/s": {"speed_m_s": 0.16},
    "30 degrees off": {"approach_rad": math.radians(30)},
    "weaving at 0.1 rad/s": {"turn_rad_s": 0.1},
    "geared servos": {"servos": True, "noise": 1.0},
}
OF_RANGING = {"0.08 m/s": {}, "silent": {"sensor": "silent"}, "blinded": {"sensor": "blinded"}}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("onboard")
    parser.add_argument("ranging", nargs="?")
    parser.add_argument("--episodes", type=int, default=40)
    parser.add_argument("--robot", default="hexapod")
    parser.add_argument("--workers", type=int, default=count_cores())
    args = parser.parse_args()
    robot = load_robot(args.robot)

    def score(setup, planks_cm, options, rule=None):
        courses = crossings.layouts(Course(f"planks:{size_of(robot) * planks_cm:g}", **options), args.episodes)
        return crossings.evaluate(setup, courses, rule=rule, workers=args.workers)

    print(f"{'':<36}{'finished':>9}{'faults':>7}{'steps':>7}{'strikes':>8}{'height cost':>12}{'of the rule':>12}")
    finished = {"onboard": [], "ranging": []}
    for planks_cm in PLANKS_CM:
        rule_cost = 0  # it is tuned for the shipped robot, straight and at 0.08 m/s
        if args.robot == "hexapod" and planks_cm > 5:
            tuned = baselines.TUNED["rule", f"planks:{planks_cm}"]
            rule_cost = score(baselines.static_setup(robot), planks_cm, {}, tuned).height_cost
        for name, policy, cases in (("onboard", args.onboard, CASES), ("ranging", args.ranging, OF_RANGING)):
            for case, options in cases.items() if policy else ():
                result = score(load_setup(robot, policy), planks_cm, options)
                finished[name].append(result.finish_rate)
                ratio = f"{result.height_cost / rule_cost:.2f}" if rule_cost and case in OF_RANGING else ""
                print(
                    f"{f'{planks_cm} cm, {name}, {case}':<36}{result.finish_rate:9.0%}{result.fault_rate:7.0%}"
                    f"{result.steps:7.0f}{result.strikes:8.1f}{result.height_cost:12.0f}{ratio:>12}",
                    flush=True,
                )
    print(*(f"{name} finished {sum(rates) / len(rates):.1%} of all." for name, rates in finished.items() if rates))


if __name__ == "__main__":
    main()
