"""A world for the emulators, whose robot starts in the air."""

from gaitd.sim_bridge.world.simulated_sensors import WithSensors
from gaitd.sim_bridge.world.world import World


class Hung(WithSensors):
    """It is set down after `seconds`."""

    def __init__(self, world: World, seconds: float) -> None:
        super().__init__(world)
        self._until_s: float | None = seconds
        world.hang()

    def advance(self, seconds: float) -> None:
        super().advance(seconds)
        if self._until_s is not None and self._world.time_s >= self._until_s:
            self._until_s = None
            self._world.hoist.set_down()
