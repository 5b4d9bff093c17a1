"""`gaitd train`: the options and the report that all robots share."""

import dataclasses
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gaitd.cli import by_robot
from gaitd.cli.command import Outcome, add_model, positive
from gaitd.kernels.schema.errors import InputError
from gaitd.runtime.robot import Robot

if TYPE_CHECKING:
    from gaitd.sim_bridge.training.run import Options

MODEL_SUFFIXES = (".urdf", ".xml", ".mjcf")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("robot", metavar="ROBOT", help="hexapod, t1, k1, nao, a robot file, or a URDF or MJCF model")
    add_model(parser)
    add = parser.add_argument
    add("--task", choices=("walk", "kick"), type=str.lower, default="walk", help="what to learn")
    add("--out", metavar="DIR", type=Path, help="for the checkpoint, curves and policy (default: runs/ROBOT)")
    add("--resume", action="store_true", help="continue the run in --out")
    add("--start-from", metavar="DIR", type=Path, help="begin with the weights of a run, a walk, or `shipped`")
    add("--seed", metavar="N", type=by_robot.seed, default=0)
    add("--steps", metavar="N", type=by_robot.count, help="end when the run has taken this many control steps")
    add("--minutes", metavar="M", type=positive, help="end when the run has taken this long")
    add("--workers", metavar="N", type=by_robot.count, help="rollout processes (default: one for each core)")
    add("--device", choices=("auto", "cpu", "cuda"), type=str.lower, default="auto", help="where the learner runs")
    by_robot.configure_kinds(parser, "train")


def run(args: Namespace) -> Outcome:
    args.out = args.out or Path("runs") / (Path(args.robot).stem.lower() + "-kick" * (args.task == "kick"))
    if args.task == "kick" and not args.resume:
        args.start_from = args.start_from or Path("shipped")
    if Path(args.robot).suffix.lower() in MODEL_SUFFIXES:
        from gaitd.onboarding.importing.bare_model import write_robot

        if args.model:
            raise InputError(f"{args.robot} is a model already. Leave out --model.")
        args.robot = str(write_robot(Path(args.robot), args.out))
    return by_robot.run_kind(args, "train")


def shared_options(args: Namespace, robot: Robot) -> "Options":
    from gaitd.sim_bridge.training.run import Options

    given: dict[str, Any] = vars(args) | {"robot": robot}
    return Options(**{field.name: given[field.name] for field in dataclasses.fields(Options)})


def report(args: Namespace, result: dict[str, Any]) -> Outcome:
    score = ["gaitd", "eval", args.robot, "--policy", result["policy"], *["--model", args.model] * bool(args.model)]
    text = (
        f"{'Interrupted; --resume continues it. ' if result['interrupted'] else ''}"
        f"{result['steps']:,} steps and {result['updates']:,} updates in {result['minutes']:.1f} minutes "
        f"({result['cpu_minutes']:.1f} CPU-minutes).\n"
        f"Wrote {', '.join(result['policies'])}, and curves.svg. To score the network:\n"
        f"  {shlex.join(map(str, score))}"
    )
    return Outcome(result | {"robot": args.robot}, text)
