"""Reward terms. Each gives a figure for each robot, which a task weighs. Terms of the feet count as for two."""

# NumPy types most arithmetic as Any.
# mypy: warn-return-any=False

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from gaitd.sim_bridge.tasks.measures import Measures
from gaitd.sim_bridge.world.readout import Floats

Term = Callable[[Measures], ArrayLike]
SWAY = 0.2  # speed errors below this cost little, because every stride has them
GENTLE_LOAD = 1.2
HIGH_STEP = 1.6  # times the swing height: a blind walk must be free to clear what it may meet


def _square(values: Floats) -> Floats:
    total: Floats = np.einsum("ij,ij->i", values, values)
    return total


def _over(values: Floats, limit: Floats | float) -> Floats:
    return np.maximum(values - limit, 0)


def _feet(values: Floats) -> Floats:
    return values @ np.full(values.shape[1], 2 / values.shape[1])


def _apart(now: Measures) -> Floats:
    """From right to left, for each pair of feet."""
    return (now.feet_m[:, ::2, 1] - now.feet_m[:, 1::2, 1]) / now.body.leg_length_m


def alive(now: Measures) -> ArrayLike:
    return 1.0


def mean_error(now: Measures) -> ArrayLike:
    """It has slope however far off the robot is, and its cusp pays for the last centimetre a second."""
    return np.abs(now.mean_error) @ np.ones(3) * np.where(now.hindered, 0.4, 1.0)


def lagging(now: Measures) -> ArrayLike:
    """An obstacle excuses a slower pace, but not a halt."""
    return _over(np.abs(now.mean_error), SWAY) @ np.ones(3) * ~now.excused


def velocity_error(now: Measures) -> ArrayLike:
    return (np.hypot(now.error, SWAY) - SWAY) @ np.ones(3)


def precision(now: Measures) -> ArrayLike:
    return np.exp(-np.abs(now.mean_error) / np.where(now.hindered, 0.2, 0.08)[:, None]) @ np.ones(3)


def rhythm(now: Measures) -> ArrayLike:
    right = np.where(now.wanted_height > 0.2, ~now.touching, now.touching | (now.wanted_height > 0))
    return np.where(now.in_step, _feet(right) / 2, 1)


def swing_load(now: Measures) -> ArrayLike:
    return (np.minimum(now.load, 1) * np.minimum(3 * now.wanted_height, 1)).sum(axis=1)


def foot_height(now: Measures) -> ArrayLike:
    off = _over(now.wanted_height, now.foot_height) + _over(now.foot_height, HIGH_STEP * now.wanted_height)
    return now.in_step * _feet(np.minimum(off, 1.5))


def tilt(now: Measures) -> ArrayLike:
    return _square(now.torso_axes[:, 2, :2])


def rocking(now: Measures) -> ArrayLike:
    return _square(now.sim.torso_qvel[:, 3:5])


def crouch(now: Measures) -> ArrayLike:
    """Long strides need bent knees."""
    return _over(1.01 - 0.04 * now.haste, now.height_m / now.body.torso_height_m) ** 2


def locked_knees(now: Measures) -> ArrayLike:
    """A straight leg saves power, but can neither clear the ground nor feel it."""
    offset_rad = now.offset_rad[now.knees]
    return _feet(_over(np.abs(offset_rad) / 2, now.joint_pos_rad[:, now.knees] * np.sign(offset_rad)))


def bounce(now: Measures) -> ArrayLike:
    return (now.sim.torso_qvel[:, 2] / now.usual_m_s) ** 2


def slip(now: Measures) -> ArrayLike:
    return _feet((now.sole_speed[..., 0] ** 2 + now.sole_speed[..., 1] ** 2) * now.touching)


def foot_tilt(now: Measures) -> ArrayLike:
    return now.body.is_flat_footed * _square(now.sole_slopes.reshape(now.sim.size, -1))


def foot_yaw(now: Measures) -> ArrayLike:
    return now.body.is_flat_footed * _square(np.einsum("ij,ifj->if", now.torso_axes[:, :, 1], now.sole_axes[..., 0]))


def feet_close(now: Measures) -> ArrayLike:
    width = 2 * (now.body.sole_half_size_m[1] + now.body.sole_radius_m) / now.body.leg_length_m
    return _square(_over(-_apart(now), -(width + 0.07)))


def feet_wide(now: Measures) -> ArrayLike:
    stance = 2 * now.body.feet_m[::2, 1] / now.body.leg_length_m
    return now.in_step * _square(_over(_apart(now), 1.1 * stance + np.abs(now.command[:, 1:2]) / now.usual_m_s))


def landing_speed(now: Measures) -> ArrayLike:
    return _feet(now.descent**2 * (now.foot_height < 0.2))


def landing_load(now: Measures) -> ArrayLike:
    return np.minimum(_over(now.load, GENTLE_LOAD * 2 / now.load.shape[1]), 2).sum(axis=1)


def torque(now: Measures) -> ArrayLike:
    return _square(now.sim.torque_nm / now.max_torque_nm)


def power(now: Measures) -> ArrayLike:
    return np.abs(now.sim.torque_nm * now.joint_vel_rad_s).sum(axis=1) / (now.weight_n * now.usual_m_s)


def past_limits(now: Measures) -> ArrayLike:
    """Stay clear of the clip on actions, the stops and top speed."""
    return (
        _square(_over(np.abs(now.outputs[0]), 1))
        + 10 * _square(_over(np.abs(now.joint_pos_rad - now.middle_rad), now.reach_rad - 0.04))
        + _square(_over(np.abs(now.joint_vel_rad_s) / now.max_speed_rad_s, 0.8))
    )


def near_limiter(now: Measures) -> ArrayLike:
    beyond_rad = _over(np.abs(now.targets_rad - now.middle_rad), now.reach_rad + now.max_overshoot_rad)
    return np.sum(_over(np.abs(now.lead_rad), 0.85 * now.max_lead_rad) + beyond_rad, axis=1)


def action_rate(now: Measures) -> ArrayLike:
    change = now.outputs[0] - now.outputs[1]
    change[:, -1] *= 0.3  # the frequency offset moves no motor
    return _square(change)


def action_jerk(now: Measures) -> ArrayLike:
    return _square((now.outputs[0] - 2 * now.outputs[1] + now.outputs[2])[:, :-1])


def frequency(now: Measures) -> ArrayLike:
    offset_hz = now.outputs[0, :, -1]
    return offset_hz**2 + 5 * _over(np.abs(offset_hz), 0.5) ** 2


def fidget(now: Measures) -> ArrayLike:
    return now.at_ease * np.sqrt(_square(now.joint_vel_rad_s))


def slouch(now: Measures) -> ArrayLike:
    return now.at_ease * _square(now.joint_pos_rad - now.offset_rad)


def dangling(now: Measures) -> ArrayLike:
    """In the air, the legs should wait where they can be set down. The root keeps a slope when they thrash."""
    return now.hanging * _square(now.joint_pos_rad - now.offset_rad) ** 0.5
