"""One seed for a run, and independent streams drawn from it."""

import numpy as np
import torch


def seed_everything(seed: int) -> np.random.Generator:
    """Seed torch, and return the learner's own NumPy stream."""
    torch.manual_seed(seed)
    return np.random.default_rng(seed)


def child_seed(seed: int, *path: int) -> int:
    """A seed for one part of a run, such as (worker, steps so far), unrelated to that of any other part."""
    return int(np.random.SeedSequence(seed, spawn_key=path).generate_state(1)[0])
