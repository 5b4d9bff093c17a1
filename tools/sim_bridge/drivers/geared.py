"""The simulator in lock step, with the errors of geared servos."""

from gaitd.kernels.control.state import JointCommand, RobotState
from gaitd.sim_bridge.drivers.in_process import SimDriver
from gaitd.sim_bridge.world.servo_errors import worst_servos


class GearedDriver(SimDriver):
    def __init__(self, plain: SimDriver, seed: int) -> None:
        """It takes the place of `plain`."""
        super().__init__(plain.world, plain.period_s, truth="position" in plain.provides)
        self._errors = worst_servos(plain.world.robot, seed)

    def read(self, state: RobotState, deadline_ns: int = 0) -> None:
        super().read(state, deadline_ns)
        self._errors.spoil(state)

    def write(self, command: JointCommand) -> None:
        super().write(self._errors.slackened(command, self.world.joint_pos_rad))
