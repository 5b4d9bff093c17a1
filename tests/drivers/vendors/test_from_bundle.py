"""A bundle's driver, with its copy of the maker's library, on an emulated robot. test_environments.py runs this."""

import os
import subprocess

import numpy as np
import pytest

from gaitd.hil.driver_loop import emulated
from gaitd.sim_bridge.emulators.rig_folder import write_robot
from tests.support.vendors import FAMILY, small_robot
from tests.support.waiting import wait_until

# In qemu the whole daemon is too slow for a 50 Hz loop.
MOVE = """
import sys, numpy
from pathlib import Path
from gaitd.hil.driver_loop import Loop, real_time
from gaitd.runtime.robot import load_robot

robot = load_robot(Path(sys.argv[1]))
with real_time(30), Loop(robot) as loop:
    loop.power(target_rad := numpy.linspace(-0.3, 0.3, len(loop.state.joint_pos_rad)))
    loop.until(lambda: numpy.allclose(loop.state.joint_pos_rad, target_rad, atol=1e-3))
"""


def test_it_moves_the_joints_reads_them_and_leaves_them_safe(tmp_path):
    # A Unitree's login shell may name another Cyclone.
    environment = {"PATH": os.environ["PATH"], "CYCLONEDDS_HOME": "/usr/local"}
    robot = small_robot(FAMILY, ('"hipnuc"', '"hipnuc"\nbaud = 460800'))  # qemu 7.2 can set no higher rate
    with emulated(robot) as rig:
        bench, command = rig.body.plant, [os.environ["GAITD_TEST_PYTHON"], "-I", "-c", MOVE]
        subprocess.run([*command, write_robot(rig.robot, tmp_path)], env=environment, check=True)
        assert bench.state.joint_pos_rad == pytest.approx(np.linspace(-0.3, 0.3, len(rig.robot.joints)), abs=1e-3)
        wait_until(lambda: not bench.command.kp.any())
