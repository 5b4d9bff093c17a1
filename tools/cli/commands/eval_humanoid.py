"""`gaitd eval` for a biped."""

from argparse import Namespace, _ArgumentGroup

from gaitd.cli.command import Outcome
from gaitd.runtime.robot import Robot


def configure(group: _ArgumentGroup) -> None:
    pass


def run(args: Namespace, robot: Robot) -> Outcome:
    raise NotImplementedError
