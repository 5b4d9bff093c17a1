"""`gaitd safe`: put the motors in their safe state, with no daemon. The service runs it whenever the daemon ends."""

from argparse import ArgumentParser, Namespace

from gaitd.cli.command import Outcome, add_robot
from gaitd.drivers.assembly import build_driver
from gaitd.runtime.robot import load_robot

PERIOD_S = 0.02  # nothing is paced, but a driver is built for a period


def configure(parser: ArgumentParser) -> None:
    add_robot(parser)


def run(args: Namespace) -> Outcome:
    robot = load_robot(args.robot)
    if not robot.buses:
        return Outcome({"safe_state": None}, f"{robot.name} has no bus, so there are no motors to make safe")
    driver = build_driver(robot.joints, robot.buses, robot.imu, PERIOD_S)
    driver.make_safe()
    text = f"{robot.name}: every motor that gaitd commands is in its safe state ({driver.safe_state})"
    return Outcome({"safe_state": driver.safe_state}, text)
