"""The simulator as a driver in the caller's process, in lock step: each command moves time on by one period."""

import cmath

from gaitd.kernels.control.state import JointCommand, RobotState
from gaitd.kernels.schema.channels import SIGHTING, TRUE_BALL
from gaitd.sim_bridge.drivers.simulated import TRACKED, SimulatedDriver, command_timeout_s
from gaitd.sim_bridge.world.camera import Camera
from gaitd.sim_bridge.world.simulated_sensors import WithSensors
from gaitd.sim_bridge.world.world import World


class SimDriver(SimulatedDriver):
    def __init__(self, world: World, period_s: float = 0.02, *, truth: bool = True, seed: int = 0) -> None:
        super().__init__(world.robot, period_s, truth=truth, ball=world.ball is not None)
        self.world, self._sensors, self.camera = world, WithSensors(world), Camera(seed)
        world.timeout_s = command_timeout_s(period_s)

    def open(self) -> None:
        pass

    def read(self, state: RobotState, deadline_ns: int = 0) -> None:
        self._sensors.sense(state)
        self.world.track(state, TRACKED & self.provides)
        if self.world.ball and SIGHTING in state.channels:
            state.channels[SIGHTING][:] = self.camera.sighting(self.world.time_s)
            state.channels[TRUE_BALL][:] = *self.world.ball.position_m, 0.0

    def write(self, command: JointCommand) -> None:
        self.world.apply(command)
        self.advance()

    def advance(self) -> None:
        world = self.world
        world.advance(self.period_s)
        if world.ball:
            from_body_m = complex(*(world.ball.position_m - world.position_m)[:2])
            self.camera.watch(world.time_s, from_body_m * cmath.rect(1, -world.heading_rad))

    def close(self) -> None:
        self.write(JointCommand(len(self.world.robot.joints)))
