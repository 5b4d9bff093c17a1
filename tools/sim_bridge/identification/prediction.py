"""Play measured commands to a simulated robot, in short windows that each start from the measured state."""

from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.control.state import JointCommand
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.identification.rigid_body import Motion, RigidBody
from gaitd.sim_bridge.identification.trace import Trace
from gaitd.sim_bridge.world.readout import Floats
from gaitd.sim_bridge.world.world import World

WINDOW_S = 0.3  # with no policy to balance it, a walking robot would soon go its own way
HANGING_M = 10.0
CARRIED = 1e6  # an armature for the torso, which then moves only as it is made to
PLANTED_M, SUNK_M = 0.002, 0.0003


class Predictor:
    def __init__(self, robot: Robot, model_path: Path, trace: Trace, body: RigidBody, motion: Motion) -> None:
        self._world = world = World(robot, model_path, "flat", harness=False)
        self._trace, self._body, self._motion = trace, body, motion
        self._command = JointCommand(len(robot.joints))
        self._command.set_powered(True)
        self._gravity, self._armature = world.model.opt.gravity.copy(), world.model.dof_armature.copy()

    def positions_rad(self, rows: NDArray[np.intp], lead_in: int) -> Floats:
        """For consecutive rows. The commands of `lead_in` rows before them may still be on their way."""
        world, trace, command = self._world, self._trace, self._command
        world.reset()
        if world.harness:
            world.harness.release()
        found = np.empty((len(rows), world.model.nu))
        for place, row in enumerate(range(rows[0] - 1 - lead_in, rows[-1]), -lead_in):
            if place < 0 or place % round(WINDOW_S / trace.period_s) == 0:
                self._start_at(row)
            if trace.hanging[row]:
                self._carry(row)
            command.pos_rad, command.kp, command.kd = trace.target_rad[row], trace.kp[row], trace.kd[row]
            world.apply(command)
            world.advance(trace.period_s)
            found[max(place, 0)] = world.joint_pos_rad
        return found

    def _start_at(self, row: int) -> None:
        world, trace, motion, body = self._world, self._trace, self._motion, self._body
        quat_wxyz, up, heights_m = np.empty(4), motion.up[row], motion.height_m[row]
        mujoco.mju_quatZ2Vec(quat_wxyz, up)
        quat_wxyz[1:] *= -1
        body.pose(trace.pos_rad[row])
        velocity = np.concatenate([np.zeros(3), motion.spin_rad_s[row], trace.vel_rad_s[row]])
        world.data.qpos[:], world.data.qvel[:] = body.in_model(velocity)
        world.torso_qpos[:] = (0, 0, HANGING_M if trace.hanging[row] else -heights_m.min() - SUNK_M, *quat_wxyz)
        if not trace.hanging[row]:  # the lowest feet are at rest
            planted = body.sole_jacobians(up)[heights_m < heights_m.min() + PLANTED_M]
            mujoco.mju_rotVecQuat(world.torso_qvel[:3], -planted.mean(axis=0) @ velocity, quat_wxyz)
        world.model.opt.gravity[:], world.model.dof_armature[:] = self._gravity, self._armature
        world.data.qfrc_applied[:] = 0

    def _carry(self, row: int) -> None:
        """Whatever holds the torso moves it as the IMU says."""
        world, motion, torso = self._world, self._motion, self._world.readout.torso_qvel
        world.model.dof_armature[torso] = CARRIED
        felt_m_s2 = motion.torso_acceleration[row : row + 2, :3].mean(axis=0)
        mujoco.mju_rotVecQuat(world.model.opt.gravity, -felt_m_s2, world.torso_qpos[3:])
        change_rad_s = motion.spin_rad_s[row + 1] - world.torso_qvel[3:]
        world.data.qfrc_applied[torso][3:] = CARRIED * change_rad_s / self._trace.period_s
