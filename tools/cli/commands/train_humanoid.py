"""`gaitd train` for a biped."""

from argparse import Namespace, _ArgumentGroup

from gaitd.cli.command import Outcome
from gaitd.runtime.robot import Robot


def configure(group: _ArgumentGroup) -> None:
    group.add_argument("--ray", metavar="ADDRESS", help="run the rollout workers on this Ray cluster")


def run(args: Namespace, robot: Robot) -> Outcome:
    raise NotImplementedError
