"""`gaitd eval hexapod`."""

import math
from argparse import Namespace

from gaitd.cli import by_robot
from gaitd.cli.command import OptionGroup, Outcome, number, positive
from gaitd.kernels.schema.errors import InputError
from gaitd.runtime.robot import Robot, load_robot

MAX_FRICTION = 5.0
MAX_NOISE = 10.0


def configure(group: OptionGroup) -> None:
    add = group.add_argument
    add("--planks", metavar="CM", type=number, help="their height (default: 5)")
    add("--terrain", metavar="T", help="in place of planks: flat, ramps[:DEG], stairs[:CM], debris[:CM] or ledge[:CM]")
    add("--speed", metavar="V", type=positive, default=0.08, help="in m/s, at full size (default: 0.08)")
    add("--approach", metavar="DEG", type=number, default=0.0, help="start this far off square, to either side")
    add("--curve", metavar="RAD_S", type=number, default=0.0, help="weave at this yaw rate, up to 30 degrees each way")
    add("--geared", action="store_true", help="servos with backlash, 12-bit angles, and noisy loads that are 30%% off")
    add("--sensor", choices=("working", "silent", "blinded"), type=str.lower, default="working", help="of range")
    add("--episodes", metavar="N", type=by_robot.count, default=40)
    add("--friction", metavar="MU", type=positive, help="in place of the model's")
    add("--noise", metavar="X", type=number, default=0.0, help="on the sensors; 1 is typical of real ones")
    add("--tune", action="store_true", help="search again for the settings of `--policy static` or `rule`")
    add("--step-height", metavar="CM", type=positive, help="with `--policy static`: this one, not the tuned one")
    add("--shift", metavar="CM", type=number, help="likewise, of the body (default: 0)")


def run(args: Namespace, robot: Robot) -> Outcome:
    from gaitd.runtime.setup import load_setup
    from gaitd.sim_bridge.evaluation import baselines, crossings
    from gaitd.sim_bridge.hexapod.routes import Course
    from gaitd.sim_bridge.hexapod.rule import static_settings
    from gaitd.sim_bridge.processes import count_cores
    from gaitd.sim_bridge.world.terrain import parse_terrain

    baseline = next((name for name in baselines.BASELINES if name == (args.policy or "").strip().lower()), None)
    _check(args, baseline, crossings.MAX_EPISODES)
    planks = "flat" if args.planks == 0 else f"planks:{args.planks or 5:g}"
    kind, size = parse_terrain(args.terrain or planks)
    course = Course(f"{kind}:{size:g}" if size else kind, args.seed, args.friction, noise=args.noise)
    course = course._replace(speed_m_s=args.speed, turn_rad_s=args.curve, approach_rad=math.radians(args.approach))
    course = course._replace(servos=args.geared, sensor=args.sensor)
    setup = baselines.static_setup(robot) if baseline else load_setup(robot, args.policy)
    workers = min(args.workers or 1 << 30, count_cores())
    settings = None
    if args.step_height:
        settings = static_settings(args.step_height, args.shift or 0.0)
    elif baseline:
        as_shipped = args.model is None and args.friction is None and robot == load_robot("hexapod")
        as_shipped = as_shipped and course.is_plain and not course.servos
        settings = baselines.TUNED.get((baseline, course.terrain)) if as_shipped and not args.tune else None
        if settings is None:
            print(f"Tuning the {baseline} baseline for {course.terrain}. This takes a few minutes.")
            settings = baselines.tune(baseline, robot, course, args.model, workers)
    result = crossings.evaluate(setup, crossings.layouts(course, args.episodes), args.model, settings, workers)
    name = baseline or setup.bundle.name
    data = {"policy": name, "terrain": course.terrain, "episodes": args.episodes, **result._asdict()}
    lines = [f"{name} on {course.terrain}, means of {args.episodes} episodes"]
    if settings:
        shown = {key: value for key, value in settings._asdict().items() if key != "usual_height_cm"}
        data["settings"] = shown = dict(list(shown.items())[: 2 if baseline == "static" else None])
        lines[0] += f" ({', '.join(f'{key} {value:g}' for key, value in shown.items())})"
    lines += [f"  {key:<13} {value:10.{2 if abs(value) < 100 else 1}f}" for key, value in result._asdict().items()]
    return Outcome(data, "\n".join(lines))


def _check(args: Namespace, baseline: str | None, max_episodes: int) -> None:
    problems = [
        (args.planks is not None and args.terrain, "--planks and --terrain both choose the course. Leave one out."),
        (args.episodes > max_episodes, f"--episodes: the limit is {max_episodes}."),
        ((args.friction or 0) > MAX_FRICTION, f"--friction: the limit is {MAX_FRICTION:g}. Rubber is about 1."),
        (not 0 <= args.noise <= MAX_NOISE, f"--noise: use 0 to {MAX_NOISE:g}."),
        (not 0.02 <= args.speed <= 1, "--speed is in m/s. Use 0.02 to the policy's top speed."),
        (not 0 <= args.approach <= 45, "--approach is in degrees. Use 0 to 45."),
        (not 0 <= args.curve <= 1, "--curve is in rad/s. Use 0 to the policy's top yaw rate."),
        (args.tune and (not baseline or args.step_height), "--tune needs `--policy static` or `rule`, and no setting."),
        (args.step_height and baseline != "static", "--step-height needs `--policy static`."),
        (args.shift is not None and not args.step_height, "--shift needs --step-height."),
        (not 0.5 <= (args.step_height or 5) <= 30, "--step-height is in centimetres. Use 0.5 to 30."),
        (abs(args.shift or 0) > 25, "--shift is in centimetres. Use -25 to 25."),
    ]
    for wrong, message in problems:
        if wrong:
            raise InputError(message)
