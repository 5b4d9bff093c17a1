"""Cut a stream of ticks, live or recorded, into episodes."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gaitd.kernels.adaptation import PARAMETERS
from gaitd.kernels.errors import InputError
from gaitd.policies.hexapod_manifest import HexapodManifest
from gaitd.runtime.setup import Setup
from gaitd.sim_bridge.hexapod.episodes import Episode
from gaitd.sim_bridge.hexapod.scoring import End, Score

MAX_POSITION_AGE_S = 0.25


class Sample(NamedTuple):
    """What an episode needs of one tick."""

    tick: int
    observation: ArrayLike
    parameters: ArrayLike
    quat_wxyz: ArrayLike
    position_m: ArrayLike
    heading_rad: float
    position_age_s: float


class Cutter:
    """An episode runs while the network steers. It also ends where the score does, and at any gap."""

    def __init__(self, setup: Setup, source: object, store: Callable[[Episode], object]) -> None:
        manifest = setup.bundle.manifest
        if not isinstance(manifest, HexapodManifest) or manifest.adaptation is None:
            raise InputError(
                f"{source}: policy {setup.bundle.name} takes no actions to learn from. "
                "Run a hexapod with an adapting policy, such as `--policy onboard`."
            )
        self._adaptation, self._store = manifest.adaptation, store
        self._upright = math.cos(setup.robot.safety.max_tilt_rad)
        self._score = Score()
        self._observations: list[NDArray[np.float32]] = []
        self._actions: list[int] = []
        self._totals: list[tuple[float, float, float]] = []  # as each decision was made
        self._last: Sample | None = None
        self._last_height_m = self._last_decision = self._distance_m = 0.0
        self._after_gap = False
        self.untracked_ticks = 0  # of walking with no position, and so no reward

    def add(self, sample: Sample) -> None:
        named = dict(zip(PARAMETERS, np.asarray(sample.parameters).tolist(), strict=True))
        last, decision = self._last, named["decisions"]
        tracked = sample.position_age_s <= MAX_POSITION_AGE_S and np.isfinite(sample.position_m).all()
        self.untracked_ticks += decision > 0 and not tracked
        joined = last is not None and sample.tick == last.tick + 1
        if not (joined and tracked):
            self.close(End.GAP)
            self._after_gap = decision > 0
        elif last and self._actions:
            heading = math.cos(sample.heading_rad), math.sin(sample.heading_rad), 0
            self._distance_m += float(np.subtract(sample.position_m, last.position_m) @ heading)
            _, x, y, _ = np.asarray(sample.quat_wxyz)
            self._score.add(self._distance_m, self._last_height_m, 1 - 2 * (x * x + y * y) < self._upright)
        # The count of decisions stands still on the ticks between them, and under a fault.
        decided = joined and decision > 0 and decision != self._last_decision
        stalled = self._score.steps[0] > len(self._actions) * self._adaptation.action_repeat
        if self._score.end[0] == End.STUCK and not decided:
            self._mark(sample)  # nothing follows a terminal step, so any observation will do
            self.close(End.STUCK)
        elif decision < self._last_decision or stalled:
            self.close(End.STOPPED)
        if decided and tracked and np.isfinite(sample.observation).all() and math.isfinite(named["action"]):
            if end := End(self._score.end[0]):
                self._mark(sample)
                self.close(end)
            self._after_gap &= decision > 1
            self._mark(sample)
            self._actions.append(int(named["action"]))
        self._last, self._last_height_m, self._last_decision = sample, named["step_height_m"], decision

    def close(self, end: End = End.STOPPED) -> None:
        """Store what is complete. A decision whose outcome was never seen is dropped."""
        if (count := len(self._observations) - 1) > 0:
            reward, progress_m, height_cost = np.diff(self._totals, axis=0).T
            self._store(
                Episode(
                    self._adaptation.sensing,
                    self._adaptation.action_repeat,
                    self._after_gap,
                    np.array(self._observations),
                    np.array(self._actions[:count]),
                    reward,
                    progress_m,
                    height_cost,
                    np.array([End.NONE] * (count - 1) + [end], np.int64),
                )
            )
        if self._observations:
            self._score.reset(slice(None))
            self._observations, self._actions, self._totals = [], [], []
            self._distance_m, self._after_gap = 0.0, False

    def _mark(self, sample: Sample) -> None:
        score = self._score
        self._observations.append(np.array(sample.observation, np.float32))
        self._totals.append((score.paper_reward[0], score.best_m[0], score.height_cost[0]))
