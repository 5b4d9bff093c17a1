"""What both simulator drivers promise. The control process imports this, so it stays free of MuJoCo."""

from gaitd.drivers.driver import Driver
from gaitd.kernels.schema.body import Tracked
from gaitd.kernels.schema.channels import OF_BALL
from gaitd.kernels.schema.range_sensor import SCAN
from gaitd.runtime.robot import Robot

COMMAND_TIMEOUT_S = 0.1
TRACKED: frozenset[Tracked] = frozenset({"position", "velocity"})


class SimulatedDriver(Driver):
    safe_state = "damping"
    on_timeout = f"The actuators drop to damping {COMMAND_TIMEOUT_S} s of simulated time after the last command."

    def __init__(self, robot: Robot, period_s: float, *, truth: bool = True, ball: bool = False) -> None:
        """With `truth` it gives the position and velocity, as motion capture would."""
        self.provides = frozenset[str](TRACKED.difference(robot.streamed) if truth else ()).union(
            simulated_channels(robot), OF_BALL if ball else ()
        )
        self.period_s = period_s


def simulated_channels(robot: Robot) -> list[str]:
    of_devices = [name for name, device in robot.device_channels.items() if device.simulation_function]
    return of_devices + [SCAN] * bool(robot.range and robot.range.simulated)


def command_timeout_s(period_s: float) -> float:
    """A slow policy's ordinary gap between commands is not a timeout."""
    return max(COMMAND_TIMEOUT_S, 2 * period_s)
