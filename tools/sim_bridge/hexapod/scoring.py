"""How an episode ends and what it earns. Training, evaluation and collection all keep score with this."""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

COURSE_M = 3.5
SPEED_M_S = 0.08
NOMINAL_HEIGHT_CM = 5.0
STUCK_M = 0.03
STUCK_STEPS = 400
MAX_STEPS = 6000
TERMINAL_REWARD = 100.0

Floats = NDArray[np.float64]


class End(IntEnum):
    NONE = 0
    FINISHED = 1
    STUCK = 2  # or out of time, or tipped over
    STOPPED = 3  # collected only: the walk was ended from outside
    GAP = 4  # collected only: ticks were lost after this one


def most_steps(speed_m_s: float, size: float) -> int:
    """A walk that is asked to be slower than usual gets longer, in proportion."""
    return round(MAX_STEPS / size * max(SPEED_M_S / speed_m_s, 1))


class Score:
    """Running totals for a batch of episodes. A row that has ended stays as it is until `reset`.

    A robot of less than full `size` walks the same course, more slowly. Its lengths are counted as at full size.
    """

    def __init__(self, count: int = 1, size: float = 1.0) -> None:
        self.steps = np.zeros(count, np.int64)
        self.best_m = np.zeros(count)
        self.height_cost = np.zeros(count)  # centimetres above nominal, summed over steps
        self.end = np.zeros(count, np.int64)
        self._size, self._course_m, self.max_steps = size, np.zeros(count), np.zeros(count, np.int64)
        self._past_best_m = np.full((STUCK_STEPS, count), -np.inf)
        self._slot = 0
        self.reset(slice(None))

    def reset(self, rows: int | slice, course_m: float = COURSE_M, speed_m_s: float = SPEED_M_S) -> None:
        self._course_m[rows], self.max_steps[rows] = course_m / self._size, most_steps(speed_m_s, self._size)
        for total in (self.steps, self.best_m, self.height_cost, self.end):
            total[rows] = 0
        self._past_best_m[:, rows] = -np.inf
        self._past_best_m[self._slot, rows] = 0

    def add(self, distance_m: ArrayLike, step_height_m: ArrayLike, tipped: ArrayLike = False) -> None:
        """Count one control step."""
        running = self.end == 0
        self.steps += running
        # Rounded, so that a nominal height that has been through float32 costs nothing.
        above_cm = (np.multiply(step_height_m, 100 / self._size) - NOMINAL_HEIGHT_CM).round(4)
        self.height_cost += running * np.maximum(above_cm, 0)
        np.maximum(self.best_m, np.divide(distance_m, self._size), out=self.best_m, where=running)
        self._slot = (self._slot + 1) % STUCK_STEPS
        stuck = (self.best_m - self._past_best_m[self._slot] < STUCK_M) | (self.steps >= self.max_steps)
        self._past_best_m[self._slot] = self.best_m
        self.end[running & np.logical_or(stuck, tipped)] = End.STUCK.value
        self.end[running & (self.best_m >= self._course_m)] = End.FINISHED.value

    @property
    def stalled(self) -> Floats:
        """The share of the stuck test's time that has run out."""
        share: Floats = (self.best_m - self._past_best_m < STUCK_M).mean(axis=0)
        return share

    @property
    def recent_m(self) -> Floats:
        """The progress in that time. Infinite until it has passed once."""
        recent_m: Floats = self.best_m - self._past_best_m[(self._slot + 1) % STUCK_STEPS]
        return recent_m

    @property
    def paper_reward(self) -> Floats:
        """One for each new centimetre, less the height cost, and 100 won at the finish or lost when stuck."""
        checkpoints = np.floor(100 * np.minimum(self.best_m, self._course_m))
        outcome = (self.end == End.FINISHED.value) * 1.0 - (self.end == End.STUCK.value)
        reward: Floats = checkpoints - self.height_cost + TERMINAL_REWARD * outcome
        return reward
