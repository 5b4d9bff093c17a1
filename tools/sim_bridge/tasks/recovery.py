"""The help that a standing robot gets after a push: an order to step in place, a hint of one, or none."""

import numpy as np

from gaitd.runtime.control.transitions import RECOVER_S
from gaitd.sim_bridge.batch.simulator import Flags, Rows
from gaitd.sim_bridge.tasks.walk_recipe import Recipe
from gaitd.sim_bridge.tasks.walk_requests import WalkRequests

NOTICED_AFTER_S = (0.04, 0.2)  # by the supervisor
HINT_S = (0.1, 0.8)


class Recovery:
    def __init__(self, requests: WalkRequests, recipe: Recipe, period_s: float, random: np.random.Generator) -> None:
        self._requests, self._recipe, self._period_s, self._random = requests, recipe, period_s, random
        size = len(requests.goal)
        self._help = np.zeros(size)  # drawn before each push
        self._starts_in_s, self._hint_s = np.full((2, size), np.inf)
        self.loudness = np.ones(size)  # of the clock, as the network sees it

    @property
    def steps(self) -> Flags:
        """Those that will be told to step in place, as the supervisor would."""
        return self._help < self._recipe.stepping_share

    def reset(self, ids: Rows) -> None:
        self._help[ids], self.loudness[ids] = self._random.uniform(size=len(ids)), 1
        self._starts_in_s[ids] = self._hint_s[ids] = np.inf

    def step(self, disturbed: Flags) -> None:
        requests, uniform = self._requests, self._random.uniform
        self._starts_in_s -= self._period_s
        self._hint_s -= self._period_s
        if len(ids := np.flatnonzero(self._hint_s <= 0)):
            requests.halt(ids)
            self.reset(ids)
        if len(ids := np.flatnonzero(self._starts_in_s <= 0)):
            told, hinted = ids[self.steps[ids]], ids[~self.steps[ids]]
            requests.walk(ids, 0.0)
            requests.stop(told, RECOVER_S)
            self.reset(ids)
            self._hint_s[hinted], self.loudness[hinted] = uniform(*HINT_S, len(hinted)), uniform(size=len(hinted)) ** 2
        if len(ids := np.flatnonzero(disturbed)):
            helped = self._help[ids] < self._recipe.stepping_share + self._recipe.hinted_share
            self._starts_in_s[ids[helped]] = uniform(*NOTICED_AFTER_S, helped.sum())
            self.reset(ids[~helped])
