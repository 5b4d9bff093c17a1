"""What a geared serial servo does that an ideal actuator does not."""

import numpy as np
from numpy.typing import NDArray

from gaitd.drivers.config import TWELVE_BIT_TURN_RAD
from gaitd.kernels.control.state import JointCommand, RobotState
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.world.readout import Floats

BACKLASH_RAD = 0.009  # half a degree from end to end
SPEED_STEP_RAD_S = 50 * TWELVE_BIT_TURN_RAD  # the coarsest: a Feetech HLS's
LOAD_SCALE_ERROR = 0.3  # common to a robot's servos
LOAD_SCALE_SPREAD = 0.1  # between them, either way
LOAD_NOISE = 0.02  # of the rating


class ServoErrors:
    """For one robot, or for a batch of `count`. A robot is ideal until `draw` gives it errors."""

    def __init__(self, robot: Robot, seed: int, count: int | None = None) -> None:
        shape = () if count is None else (count,)
        self._noise_nm = LOAD_NOISE * np.array([joint.max_torque_nm for joint in robot.joints.values()])
        self._command = JointCommand(len(robot.joints), count)
        self._random = np.random.default_rng([seed, 5])
        self._geared, self._load_scale = np.zeros((*shape, 1), bool), np.ones((*shape, len(robot.joints)))

    def draw(self, load_scale: float | None, *row: int) -> None:
        """None makes it ideal again."""
        spread = self._random.uniform(1 - LOAD_SCALE_SPREAD, 1 + LOAD_SCALE_SPREAD, len(self._noise_nm))
        self._geared[row], self._load_scale[row] = load_scale is not None, load_scale * spread if load_scale else 1

    def slackened(self, command: JointCommand, pos_rad: Floats) -> JointCommand:
        """What to give ideal actuators, until the next call. Within the gears' play, a joint gets no torque."""
        self._command.data[:] = command.data
        stepped_rad = _stepped(command.pos_rad, TWELVE_BIT_TURN_RAD)
        play_rad = (stepped_rad - pos_rad).clip(-BACKLASH_RAD / 2, BACKLASH_RAD / 2)
        np.copyto(self._command.pos_rad, stepped_rad - play_rad, where=self._geared)
        return self._command

    def spoil(self, state: RobotState) -> None:
        noise_nm = self._noise_nm * self._random.standard_normal(self._load_scale.shape)
        np.copyto(state.joint_torque_nm, self._load_scale * state.joint_torque_nm + noise_nm, where=self._geared)
        np.copyto(state.joint_pos_rad, _stepped(state.joint_pos_rad, TWELVE_BIT_TURN_RAD), where=self._geared)
        np.copyto(state.joint_vel_rad_s, _stepped(state.joint_vel_rad_s, SPEED_STEP_RAD_S), where=self._geared)


def worst_servos(robot: Robot, seed: int) -> ServoErrors:
    """Loads read too low for an even seed, and too high for an odd one."""
    errors = ServoErrors(robot, seed)
    errors.draw(1 + LOAD_SCALE_ERROR * (seed % 2 * 2 - 1))
    return errors


def _stepped(values: NDArray[np.float64], step: float) -> Floats:
    return step * np.rint(values / step)
