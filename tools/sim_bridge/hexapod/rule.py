"""The stall rule: lift the feet while the body makes no headway. It is a baseline, and the learner's first teacher."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gaitd.policies.hexapod.hexapod_policy import PERIOD_S
from gaitd.sim_bridge.hexapod.scoring import NOMINAL_HEIGHT_CM, SPEED_M_S, Floats

WINDOW_STEPS = 100


class RuleSettings(NamedTuple):
    height_cm: float  # to aim for in a stall
    shift_cm: float = 0.0
    hold_steps: float = 30  # to keep aiming for it afterwards
    stall_share: float = 0.3  # of nominal progress over the window, below which the robot has stalled
    usual_height_cm: float = NOMINAL_HEIGHT_CM


def static_settings(height_cm: float, shift_cm: float) -> RuleSettings:
    return RuleSettings(height_cm, shift_cm, usual_height_cm=height_cm)


class StallRule:
    """For a batch of robots, asked once in `repeat` ticks. With `memory` at zero, a row starts afresh."""

    def __init__(self, count: int, repeat: int, size: float = 1.0) -> None:
        self.settings = np.zeros((count, len(RuleSettings._fields)))
        self.memory = np.zeros((count, 2 + WINDOW_STEPS // repeat))
        self.speed_m_s = np.full(count, SPEED_M_S)  # that it is asked for, at full size
        self._repeat, self._size = repeat, size

    def choose(
        self, height_cm: Floats, shift_cm: Floats, distance_m: ArrayLike, least_cm: ArrayLike = 0.0
    ) -> NDArray[np.int64]:
        """`least_cm` is a height to aim for even with no stall."""
        goal_height_cm, goal_shift_cm, hold_steps, stall_share, usual_cm = self.settings.T
        age_steps, raised_steps, past_m = self.memory[:, 0], self.memory[:, 1], self.memory[:, 2:]
        slow = (
            np.subtract(distance_m, past_m[:, 0]) < stall_share * self._size * self.speed_m_s * PERIOD_S * WINDOW_STEPS
        )
        raised_steps[:] = np.where(slow & (age_steps >= WINDOW_STEPS), hold_steps, raised_steps - self._repeat)
        age_steps += self._repeat
        past_m[:, :-1] = past_m[:, 1:]
        past_m[:, -1] = distance_m
        wanted_cm = np.maximum(np.where(raised_steps > 0, goal_height_cm, usual_cm), least_cm)
        errors_cm = wanted_cm - height_cm, goal_shift_cm - shift_cm
        dh, dc = np.clip(np.rint(np.divide(errors_cm, 0.1 * self._size * self._repeat)), -1, 1).astype(np.int64)
        actions: NDArray[np.int64] = 3 * (dh + 1) + dc + 1
        return actions
