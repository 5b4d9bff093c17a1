"""A camera that finds the ball all round the robot, as its vision and a turning head would: noisy, late and patchy."""

from collections import deque

import numpy as np

from gaitd.kernels.schema.channels import OF_BALL, SIGHTING

PERIOD_S, LATE_S = 1 / 30, 0.06
NOISE_SHARE = 0.03  # of the distance, on each axis
LOSES_EVERY_S, LOST_FOR_S = 3.0, (0.1, 0.5)


class Camera:
    """Points are forward + left * 1j of the body, and level with the floor."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng([seed, 4])
        self.blind_until_s = 0.0
        self._frames = 0
        self._before: tuple[float, complex] | None = None
        self._taken: deque[tuple[float, complex]] = deque()  # each with the time at which it is ready
        self._latest = -np.inf, 0j

    def watch(self, time_s: float, ball_m: complex) -> None:
        """Take the pictures that were due since the last call."""
        before_s, before_m = self._before or (time_s - PERIOD_S, ball_m)
        self._before = time_s, ball_m
        while (taken_s := self._frames * PERIOD_S) <= time_s:
            self._frames += 1
            if taken_s >= self.blind_until_s and self._random.uniform() < PERIOD_S / LOSES_EVERY_S:
                self.blind_until_s = taken_s + self._random.uniform(*LOST_FOR_S)
            if taken_s >= self.blind_until_s:
                true_m = before_m + (ball_m - before_m) * (taken_s - before_s) / (time_s - before_s)
                noise_m = NOISE_SHARE * abs(true_m) * complex(*self._random.standard_normal(2))
                self._taken.append((taken_s + LATE_S, true_m + noise_m))
        while self._taken and self._taken[0][0] <= time_s + 1e-9:
            self._latest = self._taken.popleft()

    def sighting(self, time_s: float) -> tuple[float, float, float, float]:
        """The channel, and its age."""
        (ready_s, seen_m), (low, high) = self._latest, OF_BALL[SIGHTING].range
        return min(max(seen_m.real, low), high), min(max(seen_m.imag, low), high), LATE_S, max(time_s - ready_s, 0)
