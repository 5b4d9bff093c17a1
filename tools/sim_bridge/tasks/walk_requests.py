"""What each robot is told in training: to walk, and to stop in the supervisor's own sequence."""

import numpy as np

from gaitd.kernels.control.state import Intent
from gaitd.runtime.control.motion_generator import GAIT_IN
from gaitd.runtime.control.phases import Phase
from gaitd.runtime.control.transitions import next_in_stop
from gaitd.runtime.robot import Motion
from gaitd.sim_bridge.batch.simulator import Flags, Rows
from gaitd.sim_bridge.world.readout import Floats

ORDER_S = (2.5, 6.0)
STAND_SHARE = 0.25
IN_PLACE_S = (0.0, 1.0)  # less than the daemon allows, so that stops have a margin
ZERO_AXIS_SHARE = 0.3
STRAIGHT_SHARE = 0.2
WIDE_SHARE = 0.4  # of orders, which go beyond the usual speeds on half their axes, but never backwards
OVERSPEED = 1.15  # so that the top of the range is not the edge of what was seen
ACCELERATION = (0.7, 4.0)  # times the robot file's


class WalkRequests:
    def __init__(
        self, intent: Intent, motion: Motion, usual: Floats, period_s: float, random: np.random.Generator
    ) -> None:
        size = intent.batch
        self._intent, self._usual, self._period_s, self._random = intent, usual, period_s, random
        self._base_step = np.array(motion.acceleration) * period_s
        self.goal = np.zeros((size, 3))
        self.next_in_s = np.zeros(size)
        self._velocity_step = np.zeros((size, 3))
        self._stopping: dict[int, tuple[Phase, int]] = {}  # by row: the phase, and the ticks to step in place

    def reset(self, ids: Rows) -> None:
        """Start standing, as the daemon does."""
        self.halt(ids)
        self.next_in_s[ids] = self._random.uniform(0, 1, len(ids))

    def halt(self, ids: Rows) -> None:
        """At once, even in mid-step."""
        self._enter(ids, "standing")
        self._intent.velocity_body[ids] = self.goal[ids] = 0

    def step(self, feet_down: Flags) -> Rows:
        """Move the intent on by one period. Returns the robots that are due a new order."""
        velocity = self._intent.velocity_body
        reached = np.all(velocity == self.goal, axis=1)
        for row, (phase, ticks_left) in list(self._stopping.items()):
            ticks_left -= phase == "stepping"
            after = next_in_stop(phase, reached[row], ticks_left <= 0, feet_down[row]) or phase
            self._stopping[row], self._intent.gait[row] = (after, ticks_left), GAIT_IN[after]
            if after == "standing":
                del self._stopping[row]
        velocity[:] = np.clip(self.goal, velocity - self._velocity_step, velocity + self._velocity_step)
        self.next_in_s -= self._period_s
        return np.flatnonzero(self.next_in_s <= 0)

    def draw(self, ids: Rows, top: Floats) -> None:
        """To stop, or to walk at up to these speeds."""
        uniform, count = self._random.uniform, len(ids)
        shares = uniform(-1, 1, (count, 3)) * (uniform(size=(count, 3)) > ZERO_AXIS_SHARE)
        shares[uniform(size=count) < STRAIGHT_SHARE, 1:] = 0
        wide = (uniform(size=(count, 1)) < WIDE_SHARE) & (uniform(size=(count, 3)) < 0.5) & (top > self._usual)
        beyond = np.sign(shares) * (self._usual + np.abs(shares) * (top - self._usual))
        beyond[:, 0] = np.abs(beyond[:, 0])
        stop = uniform(size=count) < STAND_SHARE
        self.walk(ids[~stop], OVERSPEED * np.where(wide, beyond, shares * self._usual)[~stop])
        self.stop(ids[stop])

    def walk(self, ids: Rows, velocity: Floats | float) -> None:
        self._enter(ids, "walking")
        self.goal[ids] = velocity
        self._velocity_step[ids] = self._base_step * self._random.uniform(*ACCELERATION, (len(ids), 1))
        self.next_in_s[ids] = self._random.uniform(*ORDER_S, len(ids))

    def steer(self, ids: Rows, velocity: Floats) -> None:
        """As the daemon steers itself: on each tick, with the robot file's own ramp."""
        self._enter(ids, "walking")
        self.goal[ids], self._velocity_step[ids] = velocity, self._base_step

    def stop(self, ids: Rows, in_place_s: float | None = None) -> None:
        self.goal[ids] = 0
        self.next_in_s[ids] = self._random.uniform(*ORDER_S, len(ids))
        for row in ids[self._intent.gait[ids] == GAIT_IN["walking"]].tolist():
            ticks = round((in_place_s or self._random.uniform(*IN_PLACE_S)) / self._period_s)
            self._stopping.setdefault(row, ("walking", ticks))

    def _enter(self, ids: Rows, phase: Phase) -> None:
        self._intent.gait[ids] = GAIT_IN[phase]
        for row in ids.tolist():
            self._stopping.pop(row, None)
