from typing import Any

from numpy.typing import NDArray

from gaitd.kernels.estimation.estimator import Estimator

class Lift:
    memory: NDArray[Any]
    borne: float
    def __init__(self, estimator: Estimator, min_load: float) -> None: ...
    def step(self, powered: bool, policy_runs: bool) -> bool: ...
