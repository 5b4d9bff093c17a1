"""Notice each step that a robot takes, from the estimator's contacts."""

import numpy as np

from gaitd.kernels.estimation.estimate import Estimate

# With less time in the air, or less lift in leg lengths, a foot has only bounced or shuffled.
MIN_SWING_S, MIN_LIFT = 0.07, 0.01
LANDED_SHARE = 0.25  # of what it bears on half the feet. The estimator's own contacts come up to three ticks early


class Footfalls:
    def __init__(self, estimate: Estimate, leg_m: float) -> None:
        self._feet = estimate.records["feet"].reshape(-1)[["contact", "load", "height_m"]]
        self._landed_load, self._min_lift_m = LANDED_SHARE / max(estimate.n_feet / 2, 1), MIN_LIFT * leg_m
        self.memory = {"footfalls.up_s": np.zeros(estimate.n_feet), "footfalls.lift_m": np.zeros(estimate.n_feet)}
        self._up_s, self._lift_m = self.memory.values()

    def landed(self, elapsed_s: float, has_gait: bool) -> list[int]:
        """The feet that have come down on this tick. Only a gait takes steps."""
        landed, up_s, lift_m = [], self._up_s, self._lift_m
        for foot, (contact, load, height_m) in enumerate(self._feet.tolist()):
            if has_gait and not contact:
                up_s[foot], lift_m[foot] = up_s[foot] + elapsed_s, max(lift_m[foot], height_m)
            elif up_s[foot] and (load > self._landed_load or not has_gait):
                if has_gait and up_s[foot] >= MIN_SWING_S and lift_m[foot] >= self._min_lift_m:
                    landed.append(foot)
                up_s[foot] = lift_m[foot] = 0
        return landed
