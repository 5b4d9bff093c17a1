"""The process behind `SimProcessDriver`. It ends when the control process closes its socket, or dies.

Time moves one period for each command, so that a busy machine slows the robot down instead of tripping it up.
"""

import contextlib
import math
import os
import select
import socket
import sys

from gaitd.drivers.transport.child import READY, meet_parent
from gaitd.kernels.control.state import JointCommand, RobotState
from gaitd.kernels.schema.channels import OF_BALL
from gaitd.kernels.schema.errors import InputError, RunError
from gaitd.sim_bridge.drivers.in_process import SimDriver
from gaitd.sim_bridge.drivers.process import PATIENCE_S, Scene, sample_slices
from gaitd.sim_bridge.world.mishaps import shove_over
from gaitd.sim_bridge.world.world import World


def serve(link: socket.socket, scene: Scene) -> None:
    try:
        world = World(
            scene.robot, scene.model_path, scene.terrain, scene.seed, harness=scene.harness, ball_m=scene.ball_m
        )
    except InputError as error:
        link.send(str(error).encode(errors="backslashreplace"))
        return
    driver = SimDriver(world, scene.period_s)
    n_joints = len(scene.robot.joints)
    state, command = RobotState(n_joints, channels=scene.robot.channels | OF_BALL), JointCommand(n_joints)
    sample = [part.data for part in sample_slices(state, driver.provides)]
    link.send(READY)
    wait_s = PATIENCE_S + scene.period_s
    commanded, shove_in_s = False, scene.shove_after_s
    while True:
        if not select.select([link], [], [], wait_s)[0]:
            driver.advance()
            wait_s = scene.period_s
            continue
        size = link.recv_into(command.data.data)
        if size == 0:
            return
        if size == command.data.nbytes:
            if not commanded:
                commanded = True
                _run_just_below(os.getppid())
            shove_in_s -= scene.period_s * (world.powered and not world.harnessed)
            if shove_in_s <= 0:
                shove_in_s = math.inf
                shove_over(world, world.heading_rad)
            driver.write(command)
            wait_s = PATIENCE_S + scene.period_s
        driver.read(state)
        link.sendmsg(sample)


def _run_just_below(control_pid: int) -> None:
    with contextlib.suppress(OSError):
        if (priority := os.sched_getparam(control_pid).sched_priority) > 1:
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority - 1))


if __name__ == "__main__":
    try:
        serve(*meet_parent())
    except ConnectionError:
        pass
    except RunError as error:
        sys.exit(f"gaitd: {error}")
