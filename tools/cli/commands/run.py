"""`gaitd run`: the daemon."""

import functools
import math
import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from gaitd.cli.command import (
    Outcome,
    add_model,
    add_policy,
    add_robot,
    add_skills,
    add_state_dir,
    number,
    positive,
    skills_of,
)
from gaitd.kernels.schema.errors import InputError
from gaitd.runtime.daemon.start import start_daemon
from gaitd.runtime.gateway.options import Options, Remote
from gaitd.runtime.protocol.state_dir import default_state_dir
from gaitd.runtime.robot import load_robot
from gaitd.sim_bridge.chains import with_chain

if TYPE_CHECKING:
    from gaitd.drivers.driver import Driver
    from gaitd.runtime.setup import Setup

MIN_RECORDING_MB = 8
BALL_M = (1.5, 1.0)  # clear of a walk straight ahead


def configure(parser: ArgumentParser) -> None:
    add_robot(parser)
    add_policy(parser)
    add_skills(parser)
    add_state_dir(parser)
    parser.add_argument("--dry-run", action="store_true", help="run everything, and never power a motor")
    parser.add_argument(
        "--recording-mb", metavar="N", type=number, default=2048, help="disk for recordings (default: 2048; 0: none)"
    )
    simulation = parser.add_argument_group("simulation")
    simulation.add_argument("--sim", action="store_true", help="drive a simulated robot")
    add_model(simulation)
    simulation.add_argument("--terrain", metavar="T", help="flat (default), planks, planks:CM, ramps, stairs or debris")
    simulation.add_argument("--no-harness", action="store_true", help="never catch the robot once it has risen")
    simulation.add_argument("--shove", metavar="S", type=positive, help="knock it over, S seconds after it has risen")
    ball = "where the ball lies, in m, for a robot that can kick (default: {:g} {:g})".format(*BALL_M)
    simulation.add_argument("--ball", metavar=("X", "Y"), nargs=2, type=number, help=ball)
    remote = parser.add_argument_group("other machines")
    remote.add_argument("--listen", metavar="HOST:PORT", help="also serve over TCP, on PORT and PORT+1")
    remote.add_argument("--keys", metavar="DIR", type=Path, help="the folder from `gaitd keys`; --listen needs it")


def run(args: Namespace) -> Outcome:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # read when NumPy loads; its idle threads spin and take memory
    robot = load_robot(args.robot)
    if not args.sim and not robot.buses:
        raise InputError(f"{args.robot} has no bus. Add --sim, or describe your hardware with `gaitd init`.")
    for option in ("terrain", "no_harness", "shove", "ball"):
        if not args.sim and getattr(args, option):
            raise InputError(f"--{option.replace('_', '-')} is for the simulator. Add --sim.")
    if args.sim and args.dry_run:
        raise InputError("--dry-run is for hardware, and --sim has no motors. Give one of them.")
    if args.recording_mb and not args.recording_mb >= MIN_RECORDING_MB:
        raise InputError(f"--recording-mb: give at least {MIN_RECORDING_MB}, or 0 to record nothing.")
    options = Options(
        str((args.state_dir or default_state_dir(robot.name)).absolute()),
        int(min(args.recording_mb, 1e9) * (1 << 20)),
        args.model and str(args.model.absolute()),
        _remote(args),
    )
    robot = with_chain(robot, args.model)
    if args.sim:
        from gaitd.sim_bridge.floor_skills import LEFT_OUT, beyond_the_model

        if unfit := beyond_the_model(robot, args.model):
            print(f"assumed: {LEFT_OUT.format(' and '.join(unfit))}")
            robot = replace(robot, skills={name: skill for name, skill in robot.skills.items() if name not in unfit})
    simulator = functools.partial(_simulator, args) if args.sim else None
    given, harness = (robot, args.policy, skills_of(args), options), args.sim and not args.no_harness
    start_daemon(*given, dry_run=args.dry_run, harness=harness, make_driver=simulator)
    return Outcome({"stopped": True})


def _remote(args: Namespace) -> Remote | None:
    if not (args.listen or args.keys):
        return None
    if not (args.listen and args.keys):
        raise InputError(
            "TCP is always encrypted, so --listen and --keys go together. `gaitd keys DIR` makes the keys."
        )
    from gaitd.runtime.client.connection import split_address
    from gaitd.runtime.protocol.keys import read_server_keys

    read_server_keys(args.keys)
    return Remote(*split_address(args.listen), str(args.keys.absolute()))


def _simulator(args: Namespace, setup: "Setup", period_s: float) -> "Driver":
    from gaitd.runtime.control.plan_checks import NO_KICK
    from gaitd.sim_bridge.drivers.process import SimProcessDriver

    if args.ball and not setup.plays_ball:
        raise InputError(f"--ball: {NO_KICK}.")
    if args.ball and not math.hypot(*args.ball) <= 50:
        raise InputError("--ball: give metres, within 50 of the robot.")
    x_m, y_m = args.ball or BALL_M
    ball_m = (x_m, y_m) if setup.plays_ball and setup.robot.chain else None
    scene = args.model, args.terrain or "scene", 0, period_s, not args.no_harness, args.shove or math.inf
    return SimProcessDriver(setup.robot, *scene, ball_m)
