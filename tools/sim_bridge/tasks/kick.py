"""The kick task: the walk, in which most robots are steered to a ball as the daemon would, and paid for the kick."""

import dataclasses
import functools
import math
from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from gaitd.policies.manifest import NetworkManifest
from gaitd.runtime.control.ball_approach import BallApproach, ball_inputs
from gaitd.sim_bridge.batch.simulator import Flags, Rows
from gaitd.sim_bridge.batch.training_model import Body
from gaitd.sim_bridge.tasks import layout, stride
from gaitd.sim_bridge.tasks.balls import JUDGED_FOR_S, Balls
from gaitd.sim_bridge.tasks.places import Place
from gaitd.sim_bridge.tasks.task import Singles
from gaitd.sim_bridge.tasks.walk import Walk
from gaitd.sim_bridge.tasks.walk_recipe import WALK
from gaitd.sim_bridge.world.readout import Floats

KICK = dataclasses.replace(WALK, place_shares=(0.19, 0.03, 0.01, 0.03, 0.74))
PAY = 25.0  # for a perfect kick: about two seconds of being alive
RANGE_M, ACCEPTED_M = (0.9, 13.0), (1.0, 12.0)  # so that the ends of the range are not the edge of what was seen
DISTANCE = (0.9, 1.9)  # in leg lengths
OFF_LINE_RAD = 0.3
ANYWHERE_SHARE = 0.06  # of balls, which it must go round. It comes to those less squarely
CHASE_S = 7.0
PAUSE_S = (JUDGED_FOR_S - 0.1, JUDGED_FOR_S)
FULL_STOP_SHARE = 0.1
TRUTH_SIGNS = (1, -1, 1, -1, -1, 1, 1, 1, 1)
ON_TARGET_RAD, IN_RANGE = math.radians(15), (0.75, 1.25)
FINENESS = 0.35  # the actor scales the ball as if it varied this much less, and so learns to heed it sooner
RECENT = 0.01  # the weight of the last kick in the curves


class Kick(Walk):
    has_ball = True

    def __init__(self, body: Body, size: int, seed: int, levels: Mapping[str, float]) -> None:
        self._playing = np.zeros(size, bool)
        self._recent = dict.fromkeys(("kick_score", "on_target", "in_range"), 0.0)
        super().__init__(body, size, seed, levels, KICK)

    @functools.cached_property
    def balls(self) -> Balls:
        return Balls(self.sim, self._random)

    @staticmethod
    def manifest(body: Body, levels: Mapping[str, float]) -> NetworkManifest:
        manifest = Walk.manifest(body, levels)
        assert manifest.commands
        return replace(manifest, commands=replace(manifest.commands, kick_m=ACCEPTED_M))

    @staticmethod
    def mirrors(body: Body) -> dict[str, layout.Mirror]:
        mirrors = Walk.mirrors(body)
        order, signs = mirrors["truth"]
        added = len(order) + np.arange(len(TRUTH_SIGNS))
        return mirrors | {"truth": (np.append(order, added), np.append(signs, TRUTH_SIGNS))}

    @staticmethod
    def lesson(body: Body, count: int, random: np.random.Generator) -> tuple[Singles, Floats]:
        """A ball changes nothing yet. This shows how widely its inputs spread."""
        ahead, left, direction_rad, *velocity_m_s = random.normal(0, 0.2, (5, count))
        place_m, rolling_m_s = body.leg_length_m * (0.6 + ahead + 1.5j * left), velocity_m_s[0] + 1j * velocity_m_s[1]
        playing = random.uniform(size=count) < 0.5
        ball = ball_inputs(place_m, rolling_m_s, direction_rad, _ranges_m(count, random), playing)
        return stride.lesson(body, count, random, ball=ball * FINENESS)

    def step(self, output: Singles) -> tuple[Floats, Flags, Flags]:
        """A new ball cuts the return. Otherwise a robot is paid to keep going when told to stop, and so to creep."""
        had_none = self.balls.since_touch_s > 0
        reward, fell, cut = super().step(output)
        return reward, fell, cut | (had_none & (self.balls.since_touch_s == 0))

    def figures(self) -> dict[str, float]:
        return super().figures() | self._recent | {"terms/playing": float(self._playing.mean())}

    def reset(self, ids: Rows) -> None:
        super().reset(ids)
        self.balls.remove(ids)

    def _act(self, output: Singles, excused: Flags) -> Floats:
        balls = self.balls
        chased, judged = balls.chased, balls.since_touch_s < JUDGED_FOR_S
        kicking = self._playing | (judged & (balls.since_touch_s > 0))
        reward = super()._act(output, excused | kicking) + PAY * balls.step()
        if len(ids := np.flatnonzero(chased & ~balls.chased)):
            self.requests.stop(ids)
            hurried = ids[self._random.uniform(size=len(ids)) > FULL_STOP_SHARE]
            self.requests.next_in_s[hurried] = self._random.uniform(*PAUSE_S, len(hurried))
        for row in np.flatnonzero(judged & (balls.since_touch_s >= JUDGED_FOR_S)):
            in_range = IN_RANGE[0] < math.exp(balls.log_range[row]) < IN_RANGE[1]
            marks = balls.score[row], abs(balls.aim_rad[row]) < ON_TARGET_RAD, in_range
            for name, mark in zip(self._recent, marks, strict=True):
                self._recent[name] += RECENT * (float(mark) - self._recent[name])
        return reward

    def _give_orders(self, due: Rows) -> None:
        super()._give_orders(due)
        random, ids = self._random, due[self.place[due] == Place.PITCH]
        spread_rad = np.where(random.uniform(size=len(ids)) < ANYWHERE_SHARE, 1.5, OFF_LINE_RAD)
        bearing_rad, direction_rad = self._heading_rad[ids] + spread_rad * random.normal(size=(2, len(ids)))
        ahead_m = random.uniform(*DISTANCE, len(ids)) * self._body.leg_length_m * np.exp(1j * bearing_rad)
        place_m = self.sim.torso_qpos[ids, :2] @ (1, 1j) + ahead_m
        self.balls.put(ids, place_m, direction_rad, _ranges_m(len(ids), random))
        self.requests.next_in_s[ids], self._playing[ids] = CHASE_S, False

    def _observe(self) -> None:
        assert self._body.robot.chain
        balls, chased, top = self.balls, self.balls.chased, self._top_speeds
        approach = BallApproach(self._body.robot.chain, list(zip((-self._usual[0], *-top[1:]), top, strict=True)))
        place_m, velocity_m_s, direction_rad = balls.seen_from(self.sim.torso_qpos, self._heading_rad)
        self._playing = chased & approach.plays(place_m, direction_rad, self._playing)
        ids = np.flatnonzero(chased)
        self.requests.steer(ids, approach.steer(place_m, velocity_m_s, direction_rad, balls.range_m)[ids])
        inputs = ball_inputs(place_m, velocity_m_s, direction_rad, balls.range_m, self._playing)
        self.ports.state.channels["ball"][:, :-1] = inputs
        super()._observe()
        self.situation += 6 * self._playing  # as if in a place of its own

        place_m, velocity_m_s, direction_rad = balls.seen_from(self.sim.torso_qpos, self._heading_rad, noise=0)
        waiting, place_m = balls.since_touch_s == 0, place_m / np.maximum(np.abs(place_m) / 2, 1)
        true = 3 * place_m.real, 5 * place_m.imag, 3 * velocity_m_s.real, 3 * velocity_m_s.imag, direction_rad
        to_come = np.column_stack([*true, np.log(balls.range_m), np.ones(len(waiting))]) * waiting[:, None]
        left_s = np.where(waiting, 0, JUDGED_FOR_S - balls.since_touch_s).clip(0)
        self.truth = np.column_stack([self.truth, to_come, left_s, left_s * balls.score])


def _ranges_m(count: int, random: np.random.Generator) -> Floats:
    """Evenly in the ball's speed."""
    return random.uniform(math.sqrt(RANGE_M[0]), math.sqrt(RANGE_M[1]), count) ** 2
