"""Start the gateway, then load the control process. NumPy loads after that, so that the two import side by side."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from msgspec.structs import replace

from gaitd.runtime.gateway.handle import GatewayHandle
from gaitd.runtime.gateway.options import Options
from gaitd.runtime.protocol.messages import LIE_DOWN
from gaitd.runtime.robot import Robot

if TYPE_CHECKING:
    from gaitd.drivers.driver import Driver
    from gaitd.runtime.setup import Setup

NEVER_RAD = 1000.0


def start_daemon(
    robot: Robot,
    policy: str | None,
    skills: Mapping[str, str],
    options: Options,
    *,
    dry_run: bool = False,
    harness: bool = False,
    make_driver: "Callable[[Setup, float], Driver] | None" = None,
) -> None:
    """Returns when the daemon ends. `make_driver` is given the policy's period, and stands in for the robot's buses."""
    if dry_run:  # unpowered joints do not follow their targets, and must not be taken for frozen or unloaded
        robot = replace(robot, safety=replace(robot.safety, frozen_travel_rad=NEVER_RAD, min_foot_load=0))
        robot = replace(robot, motion=replace(robot.motion, needs_support=False))
    with GatewayHandle(options) as gateway:
        from gaitd.drivers.assembly import build_driver
        from gaitd.runtime.control.controller import Controller
        from gaitd.runtime.daemon.lifecycle import run_daemon
        from gaitd.runtime.setup import load_setup

        setup = replace(load_setup(robot, policy, skills), simulated=make_driver is not None, harness=harness)
        if dry_run:  # it would leave its corridor, so that every shutdown would be a fault
            setup = replace(setup, skills={name: each for name, each in setup.skills.items() if name != LIE_DOWN})
        controller = Controller(setup)
        period_s = controller.policy.period_s
        driver = make_driver(setup, period_s) if make_driver else build_driver(robot, period_s, dry_run=dry_run)
        run_daemon(controller, driver, gateway)
