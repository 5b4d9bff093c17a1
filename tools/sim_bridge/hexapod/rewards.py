"""What the default preset learns from. Unlike under the paper's reward, crossing an obstacle pays."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gaitd.policies.hexapod.hexapod_policy import PERIOD_S
from gaitd.sim_bridge.hexapod.scoring import SPEED_M_S, STUCK_STEPS, Floats, Score

PROGRESS_PER_M = 2.5
# Height is dear where the robot can do without it, so its price goes by the obstacle.
OBSTACLE_CM = (5.0, 6.0, 7.0, 9.0, 11.0)
HEIGHT_PRICE = (0.03, 0.009, 0.006, 0.002, 0.0007)  # of a centimetre for one step
HIGHEST_PRICE_PER_STEP = 0.03
# Among obstacles, and on flat ground. Without these, noise sets off small lifts, and rocking upsets the speed.
LIFT_PRICE = (0.25, 3.0)  # of leaving the usual height
SHIFT_PRICE_PER_M = (0.7, 6.0)
# Getting stuck is too rare and too sudden to learn from alone. So a stall costs more with every step that it lasts.
FREE_STALL, STALL_PRICE_PER_STEP, STUCK_PENALTY = 0.3, 0.06, 15.0
# The controller stops a robot that makes under 40% of its way, so dawdling costs from a little above that.
LEAST_HEADWAY, HEADWAY_PRICE_PER_STEP = 0.5, 0.12
# A robot that sees the ground pays these too. Its height is priced as among tall obstacles, or scraping would pay.
SIGHTED_OBSTACLE_CM = 9.0
STRIKE_PRICE = 0.9
DELAY_PRICE_PER_M = 9.0  # of ground lost against the speed asked for
LEAN_PRICE = 0.02  # of a metre of shift for one step, on flat ground. Only a blind robot need be ready for a plank
SIGHTED_STUCK_PENALTY = 12.0  # more than those come to within the discount's horizon, on the tallest planks


def shaped_reward(
    progress_m: Floats,
    height_cost: Floats,
    steps: ArrayLike,
    stuck: NDArray[np.bool_],
    obstacle_cm: Floats | float,
) -> Floats:
    """For some steps."""
    most = np.multiply(steps, HIGHEST_PRICE_PER_STEP) + min(HEIGHT_PRICE) * height_cost
    cost = np.minimum(np.interp(obstacle_cm, OBSTACLE_CM, HEIGHT_PRICE) * height_cost, most) + STUCK_PENALTY * stuck
    reward: Floats = PROGRESS_PER_M * progress_m - cost
    return reward


def stall_cost(score: Score, steps: Floats, speed_m_s: Floats) -> Floats:
    """A fast walk is held only to the usual speed, to which it slows for high steps."""
    headway = score.recent_m / (np.clip(speed_m_s, 1e-3, SPEED_M_S) * STUCK_STEPS * PERIOD_S)
    price: Floats = STALL_PRICE_PER_STEP * np.maximum(score.stalled - FREE_STALL, 0)
    return steps * (price + HEADWAY_PRICE_PER_STEP * np.maximum(LEAST_HEADWAY - headway, 0))


def change_cost(obstacle_cm: Floats, lifted: NDArray[np.bool_], shifted_m: Floats) -> Floats:
    lift_price, shift_price = np.where(obstacle_cm, *LIFT_PRICE), np.where(obstacle_cm, *SHIFT_PRICE_PER_M)
    cost: Floats = lift_price * lifted + shift_price * np.abs(shifted_m)
    return cost


def sighted_cost(
    progress_m: Floats, steps: Floats, stuck: NDArray[np.bool_], strikes: Floats, speed_m_s: Floats, lean_m: Floats
) -> Floats:
    # A second's stall costs no more in a fast walk than at the usual speed, or giving up would pay there.
    delay_m = (steps * PERIOD_S * speed_m_s - progress_m) * (SPEED_M_S / np.maximum(speed_m_s, SPEED_M_S))
    cost: Floats = STRIKE_PRICE * strikes + DELAY_PRICE_PER_M * delay_m + LEAN_PRICE * steps * np.abs(lean_m)
    return cost + SIGHTED_STUCK_PENALTY * stuck
