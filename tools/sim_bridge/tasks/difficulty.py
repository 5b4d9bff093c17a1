"""How hard each of a task's challenges is. Each grows while the robots cope with it, and shrinks while they fall."""

from collections.abc import Mapping

from gaitd.sim_bridge.batch.simulator import Flags
from gaitd.sim_bridge.world.readout import Floats

GROWTH_PER_S = 0.02
FALLS_PER_MINUTE = 3.0  # at which a level holds steady
TRACKING_ERROR = 0.14  # above which it does not grow


class Difficulty(dict[str, float]):
    """Levels by name, each up to 1."""

    def __init__(self, lowest: Mapping[str, float], reached: Mapping[str, float], period_s: float) -> None:
        super().__init__({name: max(level, reached.get(name, 0.0)) for name, level in lowest.items()})
        self._lowest, self._period_s = lowest, period_s

    def judge(self, name: str, facing: Flags, fell: Flags, errors: Floats, daring: float = 1.0) -> None:
        """After each period, by the robots that face this challenge. With `daring`, they may fall that much more."""
        if facing.any():
            coping = self._period_s * (errors[facing].mean() < TRACKING_ERROR)
            level = self[name] + GROWTH_PER_S * float(coping - 60 * fell[facing].mean() / (daring * FALLS_PER_MINUTE))
            self[name] = min(1.0, max(self._lowest[name], level))
