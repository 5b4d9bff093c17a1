from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.control.state import Intent, JointCommand, RobotState, Rows, _Field
from gaitd.kernels.hexapod.leg_ik import Legs
from gaitd.kernels.schema.body import Joint
from gaitd.kernels.schema.hexapod_body import GaitSettings

PATTERNS: tuple[str, ...]

class Cpg(Rows):
    def __init__(
        self,
        legs: Legs,
        joints: Mapping[str, Joint],
        settings: GaitSettings,
        period_s: float,
        state: RobotState,
        intent: Intent,
        command: JointCommand,
    ) -> None: ...
    def reset(self, rows: NDArray[np.intp] | None = None) -> None: ...
    def step(self) -> None: ...
    def highest_steps_m(self, shift_m: float) -> tuple[float, float]: ...
    @property
    def top_speeds(self) -> tuple[float, float]: ...
    @property
    def parameters(self) -> NDArray[np.float64]: ...
    goal_height_m: _Field
    goal_shift_m: _Field
    goal_length_m: _Field
    goal_swing_s: _Field
    goal_pattern: _Field
    start_phase: _Field
    height_m: _Field
    shift_m: _Field
    swing_s: _Field
    slowed: _Field
    topped: _Field
    duty: _Field
    phase: _Field
    lift: _Field
    stepping: _Field
    unreachable: _Field
