"""How an episode ends and what it earns. Training, evaluation and collection all keep score with this."""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gaitd.policies.hexapod.hexapod_policy import PERIOD_S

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
    def paper_reward(self) -> Floats:
        """One for each new centimetre, less the height cost, and 100 won at the finish or lost when stuck."""
        checkpoints = np.floor(100 * np.minimum(self.best_m, self._course_m))
        outcome = (self.end == End.FINISHED.value) * 1.0 - (self.end == End.STUCK.value)
        reward: Floats = checkpoints - self.height_cost + TERMINAL_REWARD * outcome
        return reward


# Prices go by the height of the obstacle. Height is dear where the robot can do without it. On the tallest planks it
# is cheap and lost ground is dear, since a thriftier gait there runs into the stuck test.
OBSTACLE_CM = (5.0, 6.0, 7.0, 9.0, 11.0)
HEIGHT_PRICE = (0.03, 0.006, 0.0035, 0.0009, 0.0004)  # of a centimetre for one step
DELAY_PRICE_PER_M = (0.0, 0.0, 0.0, 1.0, 5.0)  # of ground lost against the speed asked for
HIGHEST_PRICE_PER_STEP = 0.02
PROGRESS_PER_M = 2.5
STUCK_PENALTY = 9.0
# A robot that sees the ground pays these too. Its height is priced as among tall obstacles, or scraping would pay.
SIGHTED_OBSTACLE_CM = 8.0
STRIKE_PRICE = 0.7
SIGHTED_DELAY_PRICE_PER_M = 2.0
SIGHTED_STUCK_PENALTY = 12.0  # more than those two come to within the discount's horizon, on the tallest planks


def shaped_reward(
    progress_m: Floats,
    height_cost: Floats,
    steps: ArrayLike,
    stuck: NDArray[np.bool_],
    obstacle_cm: Floats | float,
    speed_m_s: Floats | float = SPEED_M_S,
) -> Floats:
    """The default preset's reward for some steps. Crossing an obstacle costs less than giving up."""
    most = np.multiply(steps, HIGHEST_PRICE_PER_STEP) + min(HEIGHT_PRICE) * height_cost
    delay_m = _delay_m(progress_m, steps, speed_m_s)
    cost = np.minimum(np.interp(obstacle_cm, OBSTACLE_CM, HEIGHT_PRICE) * height_cost, most)
    cost += np.interp(obstacle_cm, OBSTACLE_CM, DELAY_PRICE_PER_M) * delay_m + STUCK_PENALTY * stuck
    reward: Floats = PROGRESS_PER_M * progress_m - cost
    return reward


def sighted_cost(
    progress_m: Floats, steps: Floats, stuck: NDArray[np.bool_], strikes: Floats, speed_m_s: Floats
) -> Floats:
    delay_m = _delay_m(progress_m, steps, speed_m_s)
    cost: Floats = STRIKE_PRICE * strikes + SIGHTED_DELAY_PRICE_PER_M * delay_m + SIGHTED_STUCK_PENALTY * stuck
    return cost


def _delay_m(progress_m: Floats, steps: ArrayLike, speed_m_s: Floats | float) -> Floats:
    """A second's stall costs no more in a fast walk than at the usual speed, or giving up would pay there."""
    delay_m: Floats = np.multiply(steps, PERIOD_S) * speed_m_s - progress_m
    return delay_m * (SPEED_M_S / np.maximum(speed_m_s, SPEED_M_S))
