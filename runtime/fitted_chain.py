"""Let a robot's buses correct its kinematic chain."""

from msgspec.structs import replace

from gaitd.drivers.config import Bus, Imu
from gaitd.runtime.robot import Robot


def with_fitted_chain(robot: Robot) -> Robot:
    """Its buses may know the real robot better than the model does that the chain came from."""
    chain = robot.chain
    for bus in robot.buses.values():
        if chain and isinstance(bus, Bus):  # a recording's may be of a package that is not installed
            chain = bus.fit_chain(chain, robot.joints, has_own_imu(robot))
    return replace(robot, chain=chain)


def has_own_imu(robot: Robot) -> bool:
    """Whether its IMU comes with a bus."""
    return robot.imu is None or (isinstance(robot.imu, Imu) and robot.imu.driver_class is None)
