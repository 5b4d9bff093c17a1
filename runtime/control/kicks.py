"""A step that is a kick: what the network is told, from the start of the approach until the ball has gone."""

import math

import numpy as np

from gaitd.kernels.estimation.ball_tracker import LOST_AFTER_S, BallTracker
from gaitd.kernels.schema.chain import Chain
from gaitd.policies.manifest import Range
from gaitd.policies.policy import Policy
from gaitd.runtime.control.ball_approach import BallApproach, ball_inputs
from gaitd.runtime.control.floor_geometry import Pose, wrapped
from gaitd.runtime.control.step_plan import CutShortError, StepPlan
from gaitd.runtime.protocol.messages import Ball, Kick, Request

MAX_KICK_S = 30.0
CLOSE = 0.9  # legs, from the body to a ball that a foot could reach
NOTICED_WITHIN_S = 0.7
KICKED_M_S = 0.45  # a kick of 1 m rolls at 0.77, and a ball that is to be met at 0.3
UNSEEN = f"the ball has not been seen for {LOST_AFTER_S:g} s"


class Kicks:
    def __init__(self, gait: Policy, chain: Chain, range_m: Range, tracker: BallTracker) -> None:
        self._approach, self.range_m, self._tracker = BallApproach(chain, gait.velocity_ranges), range_m, tracker

    def refusal(self, kick: Kick) -> str | None:
        low, high = self.range_m
        if not abs(kick.direction_rad) <= math.tau + 0.01:
            return f"direction {kick.direction_rad:g} is more than a turn. Give radians"
        if not low <= kick.range_m <= high:
            return f"range {kick.range_m:g} is outside the policy's kicks of {low:g} to {high:g} m"
        return None

    def follow(self, plan: StepPlan, kick: Kick, pose: Pose, elapsed_s: float) -> Request | None:
        """The walk for this tick, or None once the ball has been kicked."""
        if self._tracker.is_lost:
            raise CutShortError(UNSEEN)
        if plan.elapsed_s > MAX_KICK_S:
            raise CutShortError(f"no kick in {MAX_KICK_S:g} s")
        ball_m, ball_m_s, doubt_m_s = self._tracker.ball()
        is_close = plan.playing and abs(ball_m) < CLOSE * self._approach.leg_m
        plan.close_s = NOTICED_WITHIN_S if is_close else max(plan.close_s - elapsed_s, 0.0)
        if plan.close_s and (ball_m_s * ball_m.conjugate()).real > 0 and abs(ball_m_s) - 2 * doubt_m_s > KICKED_M_S:
            return None
        direction_rad = wrapped(plan.origin.yaw_rad + kick.direction_rad - pose.yaw_rad)
        place, rolling = np.array([[ball_m], [ball_m_s]])
        direction, range_m = np.array([[direction_rad], [kick.range_m]])
        playing = self._approach.plays(place, direction, np.array([plan.playing]))
        plan.playing = bool(playing[0])
        forward, left, yaw = self._approach.steer(place, rolling, direction, range_m)[0].tolist()
        inputs = ball_inputs(place, rolling, direction, range_m, playing)
        return Request("walk", (forward, left, yaw), Ball.of(inputs[0].tolist()))
