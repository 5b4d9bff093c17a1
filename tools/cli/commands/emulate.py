"""gaitd emulate: a simulated robot behind the protocols of its real devices."""

import functools
import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from msgspec.structs import replace

from gaitd.cli.command import Outcome, add_model, number, positive
from gaitd.drivers.assembly import build_driver
from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.files import is_path, match_name
from gaitd.onboarding.bringup.templates import EXAMPLES
from gaitd.runtime.robot import Robot, load_robot, shipped_robots
from gaitd.sim_bridge.chains import with_chain
from gaitd.sim_bridge.emulators.emulator import Faults
from gaitd.sim_bridge.emulators.standalone import serve
from gaitd.sim_bridge.world.simulated_sensors import WithSensors

SHARES = {
    "drop": "lose",
    "corrupt": "damage",
    "delay": "delay",
    "split": "split in two",
    "duplicate": "send twice",
    "flip": "flip bit 7 of one byte in",
}
JOINT_FAULTS = {
    "silent": "does not answer; or name a sensor's channel",
    "overheated": "overheats",
    "overloaded": "shuts down on overload",
}
PERIOD_S = 0.02


def share(text: str) -> float:
    if not 0 <= (value := number(text)) <= 1:
        raise ArgumentTypeError(f"{text} is not a share from 0 to 1, such as 0.01 for 1%")
    return value


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("robot", metavar="ROBOT", help=f"a robot file with buses, or one of: {', '.join(EXAMPLES)}")
    add_model(parser)
    text = "simulate this model, and leave the daemon to believe in its own"
    parser.add_argument("--hidden-model", metavar="F", type=Path, help=text)
    parser.add_argument(
        "--hang", metavar="S", type=positive, help="hold the robot in the air for S seconds, as for a sweep"
    )
    parser.add_argument("--dir", metavar="D", type=Path, help="where the ports and robot.toml go (default: temporary)")
    parser.add_argument("--terrain", metavar="T", default="scene", help="scene, flat, planks, ramps, stairs or debris")
    parser.add_argument("--seed", metavar="N", type=int, default=0)
    parser.add_argument("--seconds", metavar="S", type=positive, default=math.inf, help="stop after this long")
    parser.add_argument("--no-wire-time", action="store_true", help="answer at once, whatever the baud rate")
    faults = parser.add_argument_group(
        "faults", "SIGUSR1 unplugs every bus and sensor, and the next one plugs them in again."
    )
    for name, verb in SHARES.items():
        faults.add_argument(f"--{name}", metavar="P", type=share, default=0.0, help=f"{verb} this share of replies")
    for name, what in JOINT_FAULTS.items():
        faults.add_argument(f"--{name}", metavar="JOINT", action="append", default=[], help=f"its motor {what}")
    faults.add_argument("--starve-watchdogs", action="store_true", help="the motors' timeouts expire despite traffic")
    faults.add_argument("--frozen-imu", action="store_true", help="the IMU repeats its last sample")
    faults.add_argument("--silent-imu", action="store_true", help="the IMU sends nothing")
    faults.add_argument("--brown-out", action="store_true", help="a BNO055 or BNO08x restarts once; see --after")
    faults.add_argument("--after", metavar="S", type=positive, default=0.0, help="begin the faults after this long")


def _load(name: str) -> Robot:
    if not is_path(name):
        name = match_name(name, [*EXAMPLES, *shipped_robots()], "robot", "ROBOT is a shipped name or a .toml file")
    robot = load_robot(EXAMPLES.get(name, name))
    if not robot.buses:
        raise InputError(f"{name} has no buses to emulate. Give a robot file, or one of: {', '.join(EXAMPLES)}.")
    build_driver(robot, PERIOD_S)  # which checks the ids
    return robot


def run(args: Namespace) -> Outcome:
    from gaitd.sim_bridge.world.hung import Hung
    from gaitd.sim_bridge.world.world import World

    robot = _load(args.robot)
    planted = {
        name: getattr(args, name) for name in (*SHARES, "starve_watchdogs", "frozen_imu", "silent_imu", "brown_out")
    }
    for name in JOINT_FAULTS:
        known = [*robot.joints, *(robot.device_channels if name == "silent" else ())]
        planted[name] = {match_name(joint, known, "joint", f"--{name}") for joint in getattr(args, name)}
    if args.model:
        robot = replace(robot, model=str(args.model.absolute()))
    robot = with_chain(robot)  # whose feet press the switches
    world = World(robot, args.hidden_model, args.terrain, abs(args.seed), noise=1.0)
    plant = Hung(world, args.hang) if args.hang else WithSensors(world)
    faults = Faults(wire_time=not args.no_wire_time, seed=args.seed, **({} if args.after else planted))
    say = functools.partial(print, flush=True)
    serve(robot, plant, faults, planted, args.after, args.seconds, args.dir, say)
    distance_m = math.hypot(*world.position_m[:2])
    text = f"The robot moved {distance_m:.2f} m{', and fell' if world.fell else ''}."
    return Outcome({"seconds": world.time_s, "fell": world.fell, "distance_m": distance_m}, text)
