"""`gaitd eval`: the options that both kinds of robot take."""

from argparse import ArgumentParser, Namespace

from gaitd.cli import by_robot
from gaitd.cli.command import Outcome, add_model, add_policy, add_robot


def configure(parser: ArgumentParser) -> None:
    add_robot(parser)
    add_policy(parser)
    add_model(parser)
    parser.add_argument("--seed", metavar="N", type=by_robot.seed, default=0)
    parser.add_argument("--workers", metavar="N", type=by_robot.count, help="processes (default: one for each core)")
    by_robot.configure_kinds(parser, "eval")


def run(args: Namespace) -> Outcome:
    return by_robot.run_kind(args, "eval")
