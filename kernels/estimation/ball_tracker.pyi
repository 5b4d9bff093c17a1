from typing import Any

import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.estimation.estimate import Estimate

LOST_AFTER_S: float

class BallTracker:
    memory: dict[str, NDArray[Any]]
    def __init__(self, estimate: Estimate, sighting: NDArray[np.float64], period_s: float) -> None: ...
    @property
    def is_lost(self) -> bool: ...
    def ball(self) -> tuple[complex, complex, float]: ...
    def step(self, elapsed_s: float) -> None: ...
