from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gaitd.kernels.control.state import RobotState

class Reference:
    def __init__(
        self,
        state: RobotState,
        clip: NDArray[np.float32],
        exits: ArrayLike,
        standing: RobotState,
        joints: Sequence[int],
        hinges: NDArray[np.void],
        anchor_pose: ArrayLike,
        shown: NDArray[np.float64],
        *,
        period_s: float,
        ease_ticks: int,
        uses_position: bool,
    ) -> None: ...
    @property
    def records(self) -> NDArray[np.void]: ...
    @property
    def tilt_error_rad(self) -> float: ...
    def reset(self, rows: ArrayLike | slice = ...) -> None: ...
    def leave(self) -> float: ...
    def step(self) -> None: ...

def anchor_rotations(state: RobotState, hinges: NDArray[np.void], anchor_pose: ArrayLike) -> NDArray[np.float64]: ...
