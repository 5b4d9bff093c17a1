"""What a robot's devices would write to their channels, as their families work it out from the simulated world."""

from typing import TYPE_CHECKING

from gaitd.drivers.families import load_part
from gaitd.kernels.control.state import JointCommand, RobotState
from gaitd.sim_bridge.world.range_finder import RangeFinder

if TYPE_CHECKING:
    from gaitd.sim_bridge.world.world import World


class WithSensors:
    """A world whose `sense` also fills in those channels, with ages of zero, and the range sensor's."""

    def __init__(self, world: "World") -> None:
        self._world, devices = world, world.robot.devices.values()
        self._models = [(load_part(each, "simulation_function"), each) for each in devices if each.simulation_function]
        sensor = world.robot.range
        self._range_finder = RangeFinder(world, sensor) if sensor and sensor.simulated else None

    def apply(self, command: JointCommand) -> None:
        self._world.apply(command)

    def advance(self, seconds: float) -> None:
        self._world.advance(seconds)

    def sense(self, state: RobotState) -> None:
        self._world.sense(state)
        if self._range_finder:
            self._range_finder.sense(state)
        for measure, config in self._models:
            for name, values in measure(config, self._world).items():
                state.channels[name][:] = (*values, 0.0)
