"""Kicks to the torso, at random times and from all sides."""

import numpy as np

from gaitd.sim_bridge.batch.simulator import Flags, Rows
from gaitd.sim_bridge.world.readout import Floats

EVERY_S = (2.0, 5.0)
SIDEWAYS_BIAS_RAD = 0.35  # a push from the side is the hardest, so more of them come from there
SQUARE_SHARE = 0.2  # of those while standing: straight ahead or back, which does not say which foot to move
RECOVERY_S = 0.55  # for each usual speed in a push
SPIN_RAD_S = 0.33  # likewise, at most


class Pushes:
    def __init__(self, torso_qvel: Floats, usual_m_s: float, period_s: float, random: np.random.Generator) -> None:
        self._qvel, self._usual_m_s, self._period_s, self._random = torso_qvel, usual_m_s, period_s, random
        self._next_in_s = np.zeros(len(torso_qvel))
        self.recovering_s = np.zeros(len(torso_qvel))

    def reset(self, ids: Rows) -> None:
        self._next_in_s[ids], self.recovering_s[ids] = self._random.uniform(*EVERY_S, len(ids)), 0

    def step(self, hardest: Floats, heading_rad: Floats, standing: Flags) -> Flags:
        """Kick the torsos whose time has come, by up to `hardest` times the usual speed, and return which."""
        self._next_in_s -= self._period_s
        self.recovering_s -= self._period_s
        pushed = (self._next_in_s <= 0) & (hardest > 0)
        if count := int(pushed.sum()):
            uniform = self._random.uniform
            size, direction_rad = hardest[pushed] * uniform(0, 1, count) ** 0.6, uniform(0, 2 * np.pi, count)
            square = standing[pushed] & (uniform(size=count) < SQUARE_SHARE)
            direction_rad += SIDEWAYS_BIAS_RAD * np.sin(2 * direction_rad)
            direction_rad = np.where(square, np.pi * (direction_rad > np.pi), direction_rad) + heading_rad[pushed]
            self._qvel[pushed, 0] += size * self._usual_m_s * np.cos(direction_rad)
            self._qvel[pushed, 1] += size * self._usual_m_s * np.sin(direction_rad)
            self._qvel[pushed, 3:] += (size * ~square)[:, None] * uniform(-SPIN_RAD_S, SPIN_RAD_S, (count, 3))
            self._next_in_s[pushed], self.recovering_s[pushed] = uniform(*EVERY_S, count), RECOVERY_S * size
        return pushed
