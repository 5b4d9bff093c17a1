import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.terrain.height_map import HeightMap

def edge_ahead(
    ground: HeightMap, soles_m: NDArray[np.float64], vx: float, vy: float, limit_m: float
) -> tuple[float, float] | None: ...
