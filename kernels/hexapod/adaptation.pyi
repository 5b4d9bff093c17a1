import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.control.state import Rows, _Field
from gaitd.kernels.hexapod.cpg import Cpg
from gaitd.kernels.schema.hexapod_body import AdaptationSettings
from gaitd.kernels.terrain.height_map import HeightMap

PARAMETERS: tuple[str, ...]

class Adapter(Rows):
    def __init__(
        self,
        cpg: Cpg,
        settings: AdaptationSettings,
        observation: NDArray[np.float32] | None = None,
        values: NDArray[np.float32] | None = None,
        ground: HeightMap | None = None,
    ) -> None: ...
    def reset(self, rows: NDArray[np.intp] | None = None) -> None: ...
    def sense(self, only: int = -1) -> bool: ...
    def act(self) -> None: ...
    @property
    def observation(self) -> NDArray[np.float32]: ...
    @property
    def values(self) -> NDArray[np.float32]: ...
    @property
    def parameters(self) -> NDArray[np.float64]: ...
    @property
    def senses(self) -> Rows: ...
    @property
    def starting(self) -> bool: ...
    active: _Field
    countdown: _Field
    action: _Field
