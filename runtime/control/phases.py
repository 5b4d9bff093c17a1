"""The supervisor's phases, and what it remembers from one tick to the next."""

from typing import Literal

from msgspec import Struct

from gaitd.kernels.control.health import Response
from gaitd.runtime.control.step_plan import StepPlan
from gaitd.runtime.protocol.messages import DEFAULT, GET_UP, LIE_DOWN, NO_MOTION, Mode, Stepping, Transition, Vector

NO_LOAD = "its feet carry no load"

Phase = Literal[
    "dead",
    "rising",
    "standing",
    "walking",
    "braking",
    "stepping",
    "finishing",
    "planting",
    "frozen",
    "hanging",
    "lowering",
    "skill",
    "fading",
]
WITHOUT_POLICY: frozenset[Phase] = frozenset({"dead", "rising", "planting", "frozen", "hanging", "lowering", "fading"})
SHOWN_AS: dict[Phase, tuple[Mode, Transition | None]] = {
    "dead": ("PlayDead", None),
    "rising": ("Standing", "rising"),
    "standing": ("Standing", None),
    "walking": ("Walking", None),
    "braking": ("Walking", "walking in place"),
    "stepping": ("Walking", "walking in place"),
    "finishing": ("Walking", "walking in place"),
    "planting": ("Standing", None),
    "frozen": ("Standing", "frozen"),
    "hanging": ("Standing", None),
    "lowering": ("Standing", "lowering"),
    "skill": ("Standing", "skill"),
    "fading": ("Standing", "lowering"),
}
SHOWN_FOR_SKILL: dict[str, Phase] = {GET_UP: "rising", LIE_DOWN: "lowering"}


class SupervisorState(Struct):
    """All that the controller remembers outside arrays. Snapshots store it by these names."""

    phase: Phase = "dead"
    phase_ticks: int = 0
    reason: str = "started"
    lease_s: float = 0.0  # left of the last walk request
    barred_s: float = 0.0  # in which a walk request would only be renewing one that a lift ended or refused
    velocity: Vector = NO_MOTION
    in_place_ticks: int | None = None  # None while the walk is faster than that
    channels: dict[str, tuple[float, ...]] = {}  # the values that came with the walk
    policy: str = DEFAULT  # the active one
    resumes: str | None = None  # the gait that a skill took over from
    move: int = 0  # of that skill
    moves_made: int = 0
    stray_ticks: int = 0  # outside the move's corridor
    leaving: bool = False  # the skill is to end as soon as it safely can
    unfinished: str | None = None  # the skill that was last begun, unless it ran to its end
    from_low: bool = False  # the lowering began early in a rise, so the legs were never straight
    penalized: bool = False
    waited_ticks: int = 0  # standing, in order to lower or to freeze
    recovering: bool = False  # stepping and finishing because of a disturbance
    recovery_ticks: int = 0  # spent so, since the robot was last calm
    calm_ticks: int = 0
    going_down: bool = False
    down_ticks: int = 0  # since that was asked for
    fault: str | None = None
    response: int = 0
    estop: bool = False
    devices_answered: bool = False  # since the start or the last reset
    plan: StepPlan | None = None  # it ends with the walk
    plan_cut: bool = False  # the last one has not run to its end
    lender: str | None = None  # the gait that gave way to `kick`, and comes back once the robot stands
    step: Stepping | None = None
    # The motion generator keeps these three.
    speed_share: float = 1.0  # of the last walk request, that the gait can walk
    move_ticks: int = 0  # since the policy or a held pose took over
    velocity_reached: bool = True

    def end_walk(self, reason: str) -> None:
        self.lease_s, self.velocity, self.channels, self.reason = 0.0, NO_MOTION, {}, reason
        self.leaving, self.plan = self.phase == "skill", None

    def latch(self, cause: str, response: int) -> None:
        """Keep the first cause, and the gravest response."""
        self.fault = self.fault or cause
        if response <= self.response:
            return
        self.response = int(response)
        self.end_walk(cause)
        if response == Response.LOWER:
            self.go_down()
        if response == Response.CUT:
            self.power_down()

    def recover(self, reason: str) -> None:
        self.recovering, self.reason = True, reason
        self.enter("stepping")

    def begin_move(self, skill: str, move: int) -> None:
        self.moves_made = self.moves_made + 1 if self.resumes else 1
        self.resumes, self.policy, self.move, self.stray_ticks = self.resumes or self.policy, skill, move, 0
        self.unfinished = skill
        self.enter("skill")

    def go_down(self) -> None:
        if self.phase != "dead" and not self.going_down:
            self.going_down, self.waited_ticks = True, 0

    def power_down(self) -> None:
        self.going_down = False
        self.enter("dead")

    def enter(self, phase: Phase, from_low: bool = False) -> None:
        self.phase, self.phase_ticks, self.from_low = phase, 0, from_low
        self.waited_ticks *= self.recovering  # a recovery is part of the wait
        self.recovering &= phase in ("stepping", "finishing")
        if phase != "skill":
            self.policy, self.resumes, self.leaving = self.resumes or self.policy, None, False
