"""What the controller remembers of a `steps` request while it runs. Snapshots store it by these names."""

from msgspec import Struct

from gaitd.runtime.control.floor_geometry import Pose
from gaitd.runtime.protocol.messages import LEASE_S, NO_MOTION, Step, Vector


class StepPlan(Struct):
    """Every field is immutable, so that a shallow copy can undo a tick."""

    steps: tuple[Step, ...]  # the first is under way
    origin: Pose  # by odometry: where that one began. With none left, it is the goal
    lease_s: float = LEASE_S
    cadence_hz: float = 0.0  # steps a second, lately
    progress: float = 0.0  # through the first step, from 0 to 1
    elapsed_s: float = 0.0  # in that step, or in one part of the ending
    # The ending. Each vector is forward, left and yaw.
    mean_off: Vector = NO_MOTION  # with the sway averaged out
    trim: Vector = NO_MOTION  # the command that cancels the gait's creep
    aim: Vector = NO_MOTION  # off the goal, against the way that the last stop drifted
    stops: int = 0
    stopped: bool = False
    # A kick.
    playing: bool = False
    close_s: float = 0.0  # left of the time in which a ball that moves off counts as kicked

    def next_step(self, origin: Pose) -> None:
        self.steps, self.origin, self.elapsed_s, self.playing, self.close_s = self.steps[1:], origin, 0.0, False, 0.0


class CutShortError(Exception):
    """The plan cannot go on. The message says why."""
