from typing import Any

import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.estimation.estimate import Estimate

MIN_LIFT: float

class Footfalls:
    memory: NDArray[Any]
    pose: NDArray[np.float64]
    last: int
    def __init__(self, estimate: Estimate, leg_m: float) -> None: ...
    def step(self, elapsed_s: float, has_gait: bool, stands: bool) -> int: ...
