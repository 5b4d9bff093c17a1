"""The terms that tell a skill's network how far it has got."""

import numpy as np
from numpy.typing import NDArray

from gaitd.policies.plugins import PluginTerm
from gaitd.policies.policy import Anatomy, Ports

PROGRESS_TERMS = ("progress", "elapsed")  # from 0 to 1, and in seconds


class Shown(PluginTerm):
    """The numbers in `source`, which are filled before each observation."""

    def __init__(self, anatomy: Anatomy, ports: Ports, source: NDArray[np.float64]) -> None:
        super().__init__(anatomy, ports)
        self._source, self.width = source, source.shape[-1]

    def fill(self, out: NDArray[np.float64]) -> None:
        out[...] = self._source
