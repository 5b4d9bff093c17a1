from collections.abc import Container
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.control.state import Intent, JointCommand, RobotState

class Response(IntEnum):
    NONE = 0
    STOP = 1
    LOWER = 2
    CUT = 3

class Cause(IntEnum):
    HEALTHY = 0
    TILT = 1
    IMU_STALE = 2
    IMU_IMPLAUSIBLE = 3
    IMU_FROZEN = 4
    JOINT_STALE = 5
    JOINT_IMPLAUSIBLE = 6
    JOINT_FROZEN = 7
    ACTUATOR = 8
    HOT = 9
    LOW_VOLTAGE = 10
    OVERRUNS = 11
    CHANNEL_STALE = 12
    JOINT_MOVING = 13
    JOINT_MOTIONLESS = 14
    JOINT_JAMMED = 15
    JOINT_STRAINED = 16
    JOINT_SLACK = 17
    BLOCKED = 18

class Health:
    allows_any_tilt: bool
    def __init__(
        self,
        robot: Any,
        least_voltages_v: list[float],
        policy: Any,
        trusted: RobotState,
        intent: Intent,
        sent: JointCommand,
    ) -> None: ...
    def unsettle(self) -> None: ...
    def inspect(self, state: RobotState) -> None: ...
    def assess(self, lost: int) -> None: ...
    def watch(self, policy: Any, legs: Container[int]) -> None: ...
    def stale(self, names: Container[str]) -> str | None: ...
    memory: NDArray[np.void]
    channel: str | None
    elapsed_s: float
    response: int
    cause: int
    cannot_walk: int
    lost: int
    joint: int
    silent_joints: int
    value: float
    limit: float
    min_voltages_v: list[float]
    still: bool
    disturbed: bool
