"""How hard each of a task's challenges is. Each grows while the robots cope with it, and shrinks while they fall."""

from collections.abc import Mapping

import numpy as np

from gaitd.sim_bridge.batch.simulator import Flags
from gaitd.sim_bridge.world.readout import Floats

GROWTH_PER_S = 0.02
FALLS_PER_MINUTE = 3.0  # at which a level holds steady
TRACKING_ERROR = 0.14  # above which it does not grow
SHORTFALL = 0.1  # of the usual speed. With no exploration and no load, a robot goes about that much faster


class Difficulty(dict[str, float]):
    """Levels by name, each up to 1."""

    def __init__(self, lowest: Mapping[str, float], reached: Mapping[str, float], period_s: float) -> None:
        super().__init__({name: max(level, reached.get(name, 0.0)) for name, level in lowest.items()})
        self._lowest, self._period_s = lowest, period_s

    def judge(self, name: str, facing: Flags, fell: Flags, errors: Floats, daring: float = 1.0) -> None:
        """After each period, by the robots that face this challenge. With `daring`, they may fall that much more."""
        if facing.any():
            self._move(name, errors[facing].mean() < TRACKING_ERROR, fell[facing].mean() / daring)

    def judge_speed(self, name: str, facing: Flags, fell: Flags, shortfalls: Floats) -> None:
        """A range is promised to users, so it also shrinks while the robots fall short of its end."""
        if facing.any():
            self._move(name, np.clip(2 - 2 * shortfalls[facing] / SHORTFALL, -2, 2).mean(), fell[facing].mean())

    def _move(self, name: str, coping: float, falls: float) -> None:
        level = self[name] + GROWTH_PER_S * float(self._period_s * coping - 60 * falls / FALLS_PER_MINUTE)
        self[name] = min(1.0, max(self._lowest[name], level))
