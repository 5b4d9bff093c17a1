"""A ball for each robot: where it is put, how the daemon would see it, and how well it was kicked."""

import numpy as np

from gaitd.kernels.schema.football import SLOWING_M_S2
from gaitd.runtime.control.ball_approach import Points
from gaitd.sim_bridge.batch.simulator import BatchSim, Flags, Rows
from gaitd.sim_bridge.world.ball import BallInModel
from gaitd.sim_bridge.world.readout import Floats

AWAY_M = 100.0
ROLLING_SHARE, FASTEST_M_S = 0.3, 0.35
TOUCH_M_S = 0.05
NOTICED_AFTER_S = (0.1, 0.3)  # a touch, by the camera and its filter
JUDGED_FOR_S = 0.6  # so that a second touch counts too
NOISE = np.array([0.015, 0.06, 0.02])  # of the place, the velocity and the direction
NOISE_LASTS_S = 0.3
# Loose, and then narrow: the first leads a walk that bumps the ball to a kick, and the second to a good one.
AIM_RAD = (0.5, 0.18)
LOG_RANGE = (1.2, 0.22)


class Balls:
    """Points on the floor are complex numbers, in the world's frame."""

    def __init__(self, sim: BatchSim, random: np.random.Generator) -> None:
        self._random, self._period_s = random, sim.period_s
        self._ball = BallInModel(sim.model, sim.qpos, sim.qvel)
        self._axes = sim.batch.bind("xmat")[:, sim.model.geom_bodyid[self._ball.geom]].reshape(-1, 3, 3)
        # Where each would be had it not been touched, where it was touched, and its velocity before that.
        self.place_m, self._touched_at_m, self.velocity_m_s = np.zeros((3, sim.size), np.complex128)
        self.direction_rad, self.range_m = np.zeros(sim.size), np.ones(sim.size)
        self.since_touch_s = np.full(sim.size, np.inf)  # 0 while it waits for one
        self.score, self._noticed_after_s = np.zeros((2, sim.size))
        self.aim_rad, self.log_range = np.zeros((2, sim.size))  # how far off the last kick was
        self._errors = np.zeros((3, sim.size), np.complex128)

    @property
    def chased(self) -> Flags:
        return self.since_touch_s < self._noticed_after_s

    def remove(self, ids: Rows) -> None:
        self.since_touch_s[ids] = np.inf
        self._ball.place((AWAY_M, AWAY_M), rows=ids)

    def put(self, ids: Rows, place_m: Points, direction_rad: Floats, range_m: Floats) -> None:
        uniform, count = self._random.uniform, len(ids)
        speed_m_s = FASTEST_M_S * uniform(size=count) ** 0.5 * (uniform(size=count) < ROLLING_SHARE)
        self.place_m[ids], self.velocity_m_s[ids] = place_m, speed_m_s * np.exp(2j * np.pi * uniform(size=count))
        self.direction_rad[ids], self.range_m[ids] = direction_rad, range_m
        self.since_touch_s[ids] = self.score[ids] = 0
        self._noticed_after_s[ids] = uniform(*NOTICED_AFTER_S, count)
        self._keep_rolling(ids)

    def step(self) -> Floats:
        """After a period of physics. Returns what each score has gained, which over a kick adds up to 1 at most."""
        self._ball.slow(self._period_s)
        self.place_m += self.velocity_m_s * self._period_s
        waiting = self.since_touch_s == 0
        struck = np.abs(_points(self._ball.velocity_m_s) - self.velocity_m_s) > TOUCH_M_S
        self._touched_at_m[waiting] = self.place_m[waiting]
        self.since_touch_s[~waiting | struck] += self._period_s
        self._keep_rolling(np.flatnonzero(waiting & ~struck))
        before = self.score.copy()
        self._judge(np.flatnonzero((self.since_touch_s > 0) & (self.since_touch_s < JUDGED_FOR_S)))
        kept = np.exp(-self._period_s / NOISE_LASTS_S)
        fresh = _points(self._random.standard_normal((*self._errors.shape, 2)))
        self._errors = kept * self._errors + np.sqrt(1 - kept**2) * NOISE[:, None] * fresh
        return self.score - before

    def seen_from(self, body_m: Floats, heading_rad: Floats, noise: float = 1.0) -> tuple[Points, Points, Floats]:
        """The place, the velocity and the kick's direction, in the level frame of each body."""
        turn, (off_m, off_m_s, off_rad) = np.exp(-1j * heading_rad), noise * self._errors
        direction_rad = np.angle(turn * np.exp(1j * (self.direction_rad + off_rad.real)))
        return turn * (self.place_m + off_m - _points(body_m)), turn * (self.velocity_m_s + off_m_s), direction_rad

    def _keep_rolling(self, ids: Rows) -> None:
        place_m, velocity_m_s = np.array([self.place_m[ids], self.velocity_m_s[ids]])[..., None].view(np.float64)
        self._ball.place(place_m, velocity_m_s, ids)

    def _judge(self, ids: Rows) -> None:
        """By where it will come to rest. Sliding ends in a roll with the same angular momentum about the floor."""
        spin_rad_s = _points(np.einsum("rij,rj->ri", self._axes[ids], self._ball.spin_rad_s[ids]))
        roll_m_s = (5 * _points(self._ball.velocity_m_s[ids]) - 2j * self._ball.radius_m * spin_rad_s) / 7
        rest_m = _points(self._ball.position_m[ids]) + roll_m_s * np.abs(roll_m_s) / (2 * SLOWING_M_S2)
        share = (rest_m - self._touched_at_m[ids]) / (self.range_m[ids] * np.exp(1j * self.direction_rad[ids]))
        self.aim_rad[ids], self.log_range[ids] = np.angle(share), np.log(np.abs(share) + 1e-6)
        self.score[ids] = _nearness(self.aim_rad[ids], *AIM_RAD) * _nearness(self.log_range[ids], *LOG_RANGE)


def _nearness(error: Floats, loose: float, narrow: float) -> Floats:
    nearness: Floats = 0.6 * np.exp(-np.abs(error) / loose) + 0.4 * np.exp(-((error / narrow) ** 2))
    return nearness


def _points(vectors: Floats) -> Points:
    return vectors[..., 0] + 1j * vectors[..., 1]
