"""`gaitd eval` for a robot that is no hexapod: one column for each network."""

import math
from argparse import Namespace
from pathlib import Path
from typing import Any

from gaitd.cli.command import OptionGroup, Outcome
from gaitd.kernels.schema.errors import InputError
from gaitd.runtime.robot import Robot

TESTS: tuple[str, ...] = ("tracking", "mixed", "pushes", "delay", "stops", "manners", "goto")
TESTS += ("speeds", "standing", "slope", "air", "terrain", "limbs")
ON_REQUEST = ("steps", "kick")  # not every policy can. Under --json, each has a table of its own
LABELS = {
    "forward_speed": "forward at {half:g} m/s",
    "fast_speed": "forward at {forward:g} m/s",
    "back_speed": "back at -{half:g} m/s",
    "left_speed": "left at {left:g} m/s",
    "turn_speed": "turning at {yaw:g} rad/s",
    "mean_error": "mean error of those",
    "limited": "share of ticks that the limiter changed",
    "mixed_error": "mean error on 30 mixed commands",
    "mixed_falls": "falls in those",
    "push_survived": "pushes of {push:g} m/s survived, of 16",
    "hard_push_survived": "pushes of {hard_push:g} m/s survived, of 16",
    "mean_error_20ms": "mean error with noise and 20 ms of delay",
    "standing_rad_s": "standing joint speed, RMS rad/s",
    "standing_ratio_14ms": "  times that with 14 ms of delay",
    "standing_ratio_20ms": "  times that with 20 ms of delay",
    "stop_falls": "falls in 100 stops from full speed",
    "other_stop_falls": "falls in 20 stops from other directions",
    "sudden_stop_falls": "falls in 8 stops with no ramp",
    "sudden_stop_m": "  distance moved in those, m",
    "impact_weights": "foot impact, body weights",
    "landing_m_s": "foot landing speed, m/s",
    "jitter_rad": "action jitter, RMS rad",
    "power_w": "mechanical power, W",
    "clearance_m": "foot lift, m",
    "goto_overshoot_m": "goto, worst of 6: overshoot, m",
    "goto_off_m": "  distance from the goal, m",
    "goto_off_deg": "  heading off the goal, degrees",
    "goto_seconds": "  time, s",
    "goto_top_command_m_s": "  top speed commanded, m/s",
    "usual_error": "mean error with noise and 14 ms of delay",
    "top_forward_speed": "at the ends of its own range: forward, m/s",
    "top_back_speed": "  back, m/s",
    "top_left_speed": "  left, m/s",
    "top_right_speed": "  right, m/s",
    "top_turn_speed": "  turning, rad/s",
    "top_error": "  mean error of those",
    "range_error": "mean error on 30 commands from all of it",
    "range_falls": "  falls in those",
    "standing_alone_falls": "standing, falls in 16 pushes of {light:g} m/s, network alone",
    "standing_helped_falls": "standing, falls in 16 pushes of {hard:g} m/s",
    "slope_falls": "falls in 8 stops on a slope of 10 degrees",
    "slope_still": "  stood with no further step in those",
    "air_swing_rad": "swing in the air, network alone, rad",
    "air_tilted_swing_rad": "  on a rope or tilted",
    "low_stairs_crossed": "crossings of {low_stairs}, of 8",
    "high_stairs_crossed": "crossings of {high_stairs}, of 8",
    "debris_crossed": "crossings of {debris}, of 8",
    "limbs_touched": "limbs touched after side pushes, of 16",
    "steps.plans": "plans of 20 footsteps",
    "steps.error_m": "  the worst: distance from the goal, m",
    "steps.error_rad": "  heading off the goal, rad",
    "steps.seconds": "  time until it stands there, s",
    "steps.footfalls": "  footfalls for the 20 steps",
    "steps.event_ticks": "  ticks from a touchdown to its event",
    "steps.miscounted": "  events missing or made up",
    "kick.trials": "kicks",
    "kick.on_target": "  within 15 degrees over the first metre",
    "kick.in_range": "  stopped within 25% of the range",
    "kick.falls": "  falls",
    "kick.median_s": "  median time to the kick, s",
    "kick.left_foot": "  with the left foot",
    "kick.right_foot": "  with the right foot",
    "kick.rolling_hit": "as many at a ball that rolls at 0.3 m/s: hit",
    "kick.rolling_on_target": "  within 15 degrees",
    "kick.rolling_falls": "  falls",
    "kick.hardest_m_s": "hardest kick, m/s",
    "kick.walk_error": "mean error of the kick network with no ball",
}


def configure(group: OptionGroup) -> None:
    add = group.add_argument
    add("--against", metavar="F", nargs="+", action="extend", default=[], help="more networks for the same table")
    add("--tests", nargs="+", choices=TESTS + ON_REQUEST, type=str.lower, default=TESTS, help="run only these")
    add("--kicks", metavar="N", type=int, default=100, help="how many trials the test kick has (default: 100)")
    add("--frames", metavar="F.png", type=Path, help="also draw the first network's gait")


def run(args: Namespace, robot: Robot) -> Outcome:
    from gaitd.runtime.setup import load_setup
    from gaitd.sim_bridge.evaluation import scorer
    from gaitd.sim_bridge.evaluation.trials import Subject
    from gaitd.sim_bridge.processes import processes
    from gaitd.sim_bridge.world.world import World

    subjects = [Subject(load_setup(robot, policy), args.model) for policy in (args.policy, *args.against)]
    if not 1 <= args.kicks <= 10_000:
        raise InputError("--kicks: give 1 to 10000.")
    for subject in subjects * ("kick" in args.tests):
        subject.setup.kicker()
    top = scorer.usual_speeds(subjects)
    World(robot, args.model)  # a bad model is reported once, here
    if args.frames:
        from gaitd.sim_bridge.evaluation.frames import film_strip

        if args.frames.suffix.lower() != ".png" or not args.frames.parent.is_dir():
            raise InputError(f"--frames {args.frames}: give a name that ends in .png, in a folder that exists.")
        args.frames.write_bytes(film_strip(subjects[0], top))
    columns = []
    with processes(args.workers) as executor:
        for subject in subjects:
            scoring = scorer.Scorer(subject, top, args.seed, executor)
            figures: scorer.Figures = {}
            for test in filter(args.tests.__contains__, TESTS + ON_REQUEST):
                print(f"{subject.setup.bundle.name}: {test}", flush=True)
                found = scoring.kick(args.kicks) if test == "kick" else getattr(scoring, test)()
                figures |= {f"{test}." * (test in ON_REQUEST) + key: value for key, value in found.items()}
            columns.append({key: value if math.isfinite(value) else None for key, value in figures.items()})

    names = [subject.setup.bundle.name for subject in subjects]
    sizes = {name: size * top[0] for name, size in scorer.PUSH_SIZES.items()}
    sizes |= zip(("light", "hard"), scorer.standing_pushes_m_s(top), strict=True)
    speeds = {"forward": top[0], "half": top[0] / 2, "left": top[1] * scorer.SINGLE["left"][1], "yaw": top[2]}
    files = [Path(name) for name in names]  # every run of `train` writes a policy.toml, so its folder names it
    rows = [["", *(file.parent.name if file.name == "policy.toml" else file.name for file in files)]]
    words = {**speeds, **sizes, **scorer.terrains(top)}
    rows += [[LABELS[key].format(**words), *(_cell(column[key]) for column in columns)] for key in columns[0]]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    scored = [{"policy": name, **_nested(column)} for name, column in zip(names, columns, strict=True)]
    return Outcome(scored[0] | {"top_speeds": top, "against": scored[1:]}, "\n".join(lines))


def _nested(column: dict[str, float | None]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in column.items():
        test, _, name = key.rpartition(".")
        (nested.setdefault(test, {}) if test else nested)[name] = value
    return nested


def _cell(value: float | None) -> str:
    return "failed" if value is None else f"{value}" if isinstance(value, int) else f"{value:.3f}"
