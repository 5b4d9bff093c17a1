"""Keep a map of the ground from the range sensor, and end any walk that leads into a wall or over a drop."""

import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.control.health import Response
from gaitd.kernels.control.state import RobotState
from gaitd.kernels.estimation.estimate import Estimate
from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.range_sensor import RangeSensor
from gaitd.kernels.terrain.edges import edge_ahead
from gaitd.kernels.terrain.height_map import HeightMap
from gaitd.policies.hexapod.hexapod_policy import build_legs
from gaitd.policies.policy import Policy
from gaitd.runtime.control.phases import SupervisorState
from gaitd.runtime.robot import Robot

MEMORY = "ground"  # in snapshots
STEP_PER_STAND = 2 / 3  # for a policy that does not say how high it steps


def soles_of(robot: Robot) -> NDArray[np.float64]:
    """Where the feet touch level ground in the rise pose, in the body's frame."""
    if robot.chain is None:
        raise InputError(
            f"robot {robot.name} has no kinematic chain, and a range sensor needs its odometry. "
            "On a computer with MuJoCo, run `gaitd chain` on the robot file with its model."
        )
    soles_m = build_legs(robot.anatomy).neutral_m
    soles_m[:, 2] -= robot.chain.feet[0].radius_m
    return soles_m


class Lookout:
    def __init__(self, robot: Robot, sensor: RangeSensor, state: RobotState) -> None:
        self._soles_m, self._max_step_m = soles_of(robot), sensor.max_step_m
        self.ground = HeightMap(sensor, self._soles_m, state)
        self.memory = {f"{MEMORY}.{name}": array for name, array in self.ground.memory.items()}

    def step(self, estimate: Estimate, now: SupervisorState, gait: Policy) -> None:
        """After the supervisor has taken this tick's request, so that a walk at a wall never begins."""
        self.ground.step(estimate)
        if now.phase in ("dead", "hanging"):  # it may be carried, which odometry does not notice
            self.ground.forget()
        limit_m = self._max_step_m or min(gait.highest_step_m, STEP_PER_STAND * self.ground.stand_m)
        if edge := edge_ahead(self.ground, self._soles_m, now.velocity[0], now.velocity[1], limit_m):
            rise_m, ahead_m = edge
            what = f"a {'wall' if rise_m > 0 else 'drop'} of {100 * abs(rise_m):.0f} cm or more"
            limit = f"the gait crosses {100 * limit_m:.0f} cm at most"
            now.latch(f"the way is blocked: {what}, {ahead_m:.2f} m from the feet, and {limit}", Response.STOP)
