"""Steer a biped round to behind a ball, and on through it. The controller runs this on one row, and a trainer on many.

Points on the floor are complex numbers: forward + left * 1j, from the body's origin and level with the ground.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.schema.chain import Chain
from gaitd.kernels.schema.channels import BALL
from gaitd.kernels.schema.football import SLOWING_M_S2, leg_length_m
from gaitd.policies.manifest import Range

Points = NDArray[np.complex128]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

THROUGH_SHARE = 0.27  # of the speed that the ball is to roll at. A plain stride then hits about hard enough
# Lengths are in legs.
CLEARANCE = 1.0  # between the body and the ball, on the way round
PLAY_WITHIN, PLAY_UNTIL = 1.75, 2.2
PASSED = 0.15  # a ball that is no further ahead than this has been missed
PLAY_RAD, STRAYED_RAD = 0.55, 1.0  # of the body from the line of the kick, and of its heading
CURL = 2.5  # the path leaves the circle, and joins the line, the more sharply the higher this is
LEAD_S = 0.15  # it makes for where a rolling ball will be by then
BRAKE_S, TURN_S = 1.3, 0.6  # in which it would close a distance, and an angle
TURN_AHEAD = 0.7  # of the turn that it could make on the way that is left: so far may it face away from the kick


class BallApproach:
    def __init__(self, chain: Chain, velocity_ranges: Sequence[Range]) -> None:
        self.leg_m = leg_length_m(chain)
        self.foot_m = abs(float(np.mean(chain.feet[0].points_m, axis=0)[1]))  # from the middle of the body
        self._low, self._high = np.transpose(velocity_ranges)

    def steer(self, ball_m: Points, ball_m_s: Points, direction_rad: Floats, range_m: Floats) -> Floats:
        """A velocity for each row. The nearer foot is led through the ball, along the kick's direction."""
        along, circle_m = np.exp(1j * direction_rad), CLEARANCE * self.leg_m
        ahead_m = (ball_m + LEAD_S * ball_m_s) / along
        ahead_m -= 1j * np.sign(ahead_m.imag) * self.foot_m * np.maximum(np.cos(np.angle(ahead_m)), 0)
        gap_m, round_rad = np.maximum(np.abs(ahead_m), 1e-6), np.angle(ahead_m)
        # Along the tangent to a circle about the ball, round that, and from behind in a curve onto the line.
        tangent_rad = np.arcsin(np.minimum(circle_m / gap_m, 1)) + np.maximum(1 - gap_m / circle_m, 0)
        aside_rad = np.clip(CURL * round_rad, -tangent_rad, tangent_rad)
        course_rad = round_rad + aside_rad

        # It closes in no faster than it can brake from, and comes inside the circle only once it faces the right way.
        facing = np.clip(2 - 2 * np.abs(direction_rad) / PLAY_RAD, 0, 1)
        outside_m = np.maximum(gap_m - circle_m, 0)
        way_m = outside_m + circle_m * np.abs(round_rad)
        speed_m_s = THROUGH_SHARE * np.sqrt(2 * SLOWING_M_S2 * range_m) + way_m / BRAKE_S
        inward_m_s = np.minimum(speed_m_s * np.cos(aside_rad), facing * speed_m_s + outside_m / BRAKE_S)
        velocity_m_s = (inward_m_s + 1j * speed_m_s * np.sin(aside_rad)) * np.exp(1j * round_rad) * along + ball_m_s

        # Far off, it faces where it is going, since no gait is as fast sideways.
        spare_rad = TURN_AHEAD * self._high[2] * way_m / self._high[0]
        heading_rad = direction_rad + np.clip(course_rad, -spare_rad, spare_rad)
        turn_rad = (heading_rad + np.pi) % (2 * np.pi) - np.pi
        command = np.column_stack([velocity_m_s.real, velocity_m_s.imag, turn_rad / TURN_S])
        excess = command[:, :2] / np.where(command < 0, self._low - 1e-9, self._high + 1e-9)[:, :2]
        command[:, :2] /= np.maximum(np.hypot(*excess.T), 1)[:, None]
        limited: Floats = command.clip(self._low, self._high)
        return limited

    def plays(self, ball_m: Points, direction_rad: Floats, played: Flags) -> Flags:
        """Whether the network is to play the ball, given whether it did on the last tick."""
        ahead = ball_m * np.exp(-1j * direction_rad) / self.leg_m
        beside = np.maximum(np.abs(ahead.imag) - self.foot_m / self.leg_m, 0)
        off_rad = np.maximum(np.arctan2(beside, ahead.real), np.abs(direction_rad))
        near = np.abs(ahead) < np.where(played, PLAY_UNTIL, PLAY_WITHIN)
        playing: Flags = near & (ahead.real > PASSED) & (off_rad < np.where(played, STRAYED_RAD, PLAY_RAD))
        return playing


def ball_inputs(ball_m: Points, ball_m_s: Points, direction_rad: Floats, range_m: Floats, playing: Flags) -> Floats:
    """The channel `ball`, a row each. A network that is not to play sees no ball, and just walks."""
    inputs = np.zeros((len(playing), BALL.width))
    inputs[:, 0], inputs[:, 1], inputs[:, 3], inputs[:, 4] = ball_m.real, ball_m.imag, ball_m_s.real, ball_m_s.imag
    inputs[:, 6], inputs[:, 7], inputs[:, 8] = direction_rad, range_m, 1
    return np.where(playing[:, None], inputs, np.array(BALL.defaults))
