"""The terms that tell a skill's network how far it has got."""

import numpy as np
from numpy.typing import NDArray

from gaitd.policies.plugins import PluginTerm
from gaitd.policies.policy import Anatomy, Ports

PROGRESS_TERMS = ("progress", "elapsed")  # from 0 to 1, and in seconds


class Progress(PluginTerm):
    """`source` has a number for each of PROGRESS_TERMS. Whoever steps the policy fills it first."""

    width = 1

    def __init__(self, anatomy: Anatomy, ports: Ports, name: str, source: NDArray[np.float64]) -> None:
        super().__init__(anatomy, ports)
        self._source, self._place = source, PROGRESS_TERMS.index(name)

    def fill(self, out: NDArray[np.float64]) -> None:
        out[...] = self._source[self._place]
