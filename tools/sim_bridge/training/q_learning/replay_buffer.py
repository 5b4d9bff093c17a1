"""Whole episodes, end to end in a ring, sampled as sequences."""

import numpy as np
from numpy.typing import NDArray

from gaitd.sim_bridge.training.q_learning.networks import N_HINTS

Rows = NDArray[np.void]


def decision_dtype(n_features: int, n_hidden: int) -> np.dtype[np.void]:
    """An episode is one row for each decision, and a last row with only what the last action led to."""
    return np.dtype(
        [
            ("observation", np.float32, n_features),
            ("state", np.float16, (2, n_hidden)),  # the actor's, before it saw the observation
            ("hints", np.float16, N_HINTS),  # truth about the terrain; NaN where unknown
            ("reward", np.float32),
            ("action", np.uint8),
            ("explored", np.bool_),  # the action was random, so the return after it says little about the policy
            ("terminal", np.bool_),
            ("last", np.bool_),
        ],
        align=True,
    )


class Replay:
    def __init__(self, capacity: int, dtype: np.dtype[np.void]) -> None:
        self._rows = np.zeros(capacity, dtype)
        self._written = self._newest = 0

    def __len__(self) -> int:
        return min(self._written, len(self._rows))

    def add(self, episode: Rows) -> None:
        episode = episode[-len(self._rows) :]
        episode["last"] = np.arange(len(episode)) == len(episode) - 1
        self._rows[(self._written + np.arange(len(episode))) % len(self._rows)] = episode
        self._newest, self._written = self._written, self._written + len(episode)

    def sample(self, count: int, length: int, random: np.random.Generator) -> Rows:
        """Shaped (length, count). What follows a `last` row belongs to another episode."""
        starts = random.integers(len(self), size=count)
        starts[0] = self._newest  # every walk has a beginning, and a random draw would seldom start there
        # Opaque rows are copied whole; structured ones would be copied field by field.
        opaque = self._rows.view(f"V{self._rows.itemsize}")
        return opaque[(starts + np.arange(length)[:, None]) % len(self)].view(self._rows.dtype)
