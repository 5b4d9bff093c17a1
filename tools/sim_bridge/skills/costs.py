"""What a search wants of a try. Each cost has one number for each try of a trace."""

import numpy as np

from gaitd.policies.skills.keyframes import attitude_rad
from gaitd.sim_bridge.batch.simulator import Flags
from gaitd.sim_bridge.skills.outlines import RISING_S, Ending
from gaitd.sim_bridge.skills.tries import PERIOD_S, Trace
from gaitd.sim_bridge.world.readout import Floats

MAX_HEAD_M_S = 0.8
GENTLE_M_S = 0.4
LYING = 0.4  # of the head's standing height
STAYS_M = 0.03
LOOK_AHEAD_S = 0.2
HELD_S = 0.3
EASY_EFFORT = 0.85
LIGHT_LOAD = 0.05  # of the body's weight
MARGIN_RAD = 0.06  # from each stop
UNFOLD_S = 0.4  # in which a joint that lay on its stop can leave it
EASY_STRAIN_S, MAX_STRAIN_S = 0.7, 1.5  # the health monitor finds a fault at 1.8
RELIEF = 5  # seconds of strain that it forgives for each one without


def sinking_m_s(points_m: Floats) -> Floats:
    return -np.diff(points_m[..., 2], axis=0) / PERIOD_S


def facing_down(trace: Trace) -> Floats:
    """From 1 on its front to -1 on its back."""
    pitch_rad, roll_rad = attitude_rad(trace.quat_wxyz)
    facing: Floats = (np.sin(pitch_rad) * np.cos(roll_rad)).T
    return facing


def wear(trace: Trace) -> Floats:
    """Motors near their limits, weight on the head, and limbs that press on each other."""
    cost: Floats = 0.1 * _seconds(_above(trace.effort, EASY_EFFORT).sum(axis=2) / (1 - EASY_EFFORT))
    for weight, load in ((2, trace.head_load), (1, trace.clash)):
        pressing = np.tanh(_above(load, LIGHT_LOAD))
        cost += weight * (_seconds(pressing) + 0.2 * pressing.max(axis=0))
    return cost


def least_margin_rad(trace: Trace) -> Floats:
    """By try and motor."""
    least_rad: Floats = trace.margin_rad[round(UNFOLD_S / PERIOD_S) :].min(axis=0)
    return least_rad


def longest_strain_s(trace: Trace) -> Floats:
    sums = np.cumsum(np.where(trace.strained, PERIOD_S, -RELIEF * PERIOD_S), axis=0)
    longest_s: Floats = (sums - np.minimum.accumulate(sums.clip(max=0), axis=0)).max(axis=(0, 2))
    return longest_s


def trips(trace: Trace) -> Floats:
    """What could end any move: a joint near its stop, which trips some drives, and a motor that strains for long."""
    near = _above(1 - trace.margin_rad[round(UNFOLD_S / PERIOD_S) :] / MARGIN_RAD, 0)
    nearest = near.max(axis=0)
    cost: Floats = 0.3 * nearest.max(axis=1) + 0.1 * nearest.sum(axis=1) + 0.1 * _seconds(near.sum(axis=2))
    return cost + _above(longest_strain_s(trace), EASY_STRAIN_S)


def knocks(trace: Trace) -> Floats:
    """The head's speed on its way down, and the hips'."""
    head, hips = (_above(sinking_m_s(points_m), GENTLE_M_S) for points_m in (trace.head_m, trace.torso_m))
    cost: Floats = head.max(axis=0) * (1 + np.tanh(2 * head.max(axis=0))) + 2 * _seconds(head) + 0.5 * hips.max(axis=0)
    return cost


def lying_down(trace: Trace, height_m: float) -> Floats:
    height = trace.head_m[-1, :, 2] / height_m
    cost: Floats = 2 * knocks(trace) + wear(trace) + 3 * height + 5 * _drift_m(trace) + trace.crashed * (2 + 4 * height)
    return cost


def standing_up(trace: Trace, height_m: float) -> Floats:
    """It should come to rest with its weight over flat feet before it rises, and keep it there."""
    velocity_m_s = np.gradient(trace.weight_m[..., 0], PERIOD_S, axis=0)
    lead_m = (trace.weight_m - trace.sole_m)[..., 0]
    tilt_rad = np.arccos(trace.sole_up.clip(-1, 1))
    gap = 6 * (np.hypot(lead_m, LOOK_AHEAD_S * velocity_m_s) + np.abs(trace.sole_m[..., 2])) / height_m + 0.6 * tilt_rad
    gap += 8 * _above(trace.weight_m - trace.head_m, 0)[..., 2] / height_m  # not by standing on its head
    rising = gap[-round((RISING_S + HELD_S) / PERIOD_S) :]
    short = np.maximum(np.tanh(5 * _above(0.9 - trace.head_m[-1, :, 2] / height_m, 0)), trace.crashed)
    sway_m_s = np.linalg.norm(np.diff(trace.head_m[-15:], axis=0), axis=2).mean(axis=0) / PERIOD_S
    cost: Floats = 2 * rising[:15].mean(axis=0) + np.tanh(2 * rising.mean(axis=0)) + short
    cost += np.maximum(short, np.tanh(2 * sway_m_s)) + 0.5 * wear(trace) + 0.15 * knocks(trace)
    return cost


def rolling_over(trace: Trace, height_m: float) -> Floats:
    facing = facing_down(trace)
    turning = np.abs(np.diff(trace.quat_wxyz[-8:], axis=0)).sum(axis=2).mean(axis=0) / PERIOD_S
    cost: Floats = 3 - facing[-1] - facing[-20:].mean(axis=0) - facing.max(axis=0) + trace.torso_m[-1, :, 2] / height_m
    cost += 0.3 * np.minimum(turning, 1) + 0.5 * wear(trace) + 0.5 * knocks(trace) + trace.crashed
    return cost


def succeeded(then: Ending, trace: Trace, height_m: float) -> Flags:
    height = trace.head_m[-1, :, 2] / height_m
    gentle = sinking_m_s(trace.head_m).max(axis=0) <= MAX_HEAD_M_S
    passed: dict[Ending, Flags] = {
        "power_off": gentle & (height < LYING) & (_drift_m(trace) < STAYS_M),
        "stand": (height > 0.9) & (trace.sole_up[-1] > 0.98),
        "next_move": facing_down(trace)[-1] > 0.7,
    }
    return passed[then] & ~trace.crashed & (longest_strain_s(trace) < MAX_STRAIN_S)


def _drift_m(trace: Trace) -> Floats:
    """Of the head, in the last half second."""
    drift_m: Floats = np.linalg.norm(trace.head_m[-1] - trace.head_m[-25], axis=1)
    return drift_m


def _above(values: Floats, limit: float) -> Floats:
    return np.maximum(values - limit, 0)


def _seconds(values: Floats) -> Floats:
    total: Floats = values.sum(axis=0) * PERIOD_S
    return total
