"""When one of the supervisor's phases gives way to the next."""

from gaitd.kernels.control.health import Health
from gaitd.policies.moves import MAX_COMMITTED_S
from gaitd.policies.policy import Policy
from gaitd.runtime.control.phases import NO_LOAD, Phase, SupervisorState
from gaitd.runtime.control.posture import Body
from gaitd.runtime.control.skill_runs import SkillRuns
from gaitd.runtime.protocol.messages import LEASE_S
from gaitd.runtime.robot import Motion

FREEZE_AFTER_S = 2.0
STEADY_S = 1.0  # of balancing before lowering, in which a push just before would show
MAX_UNSTEADY_S = 5.0  # waiting for the body to come to rest, before any moment of double support will do
RECOVER_S = 2.0  # of walking in place, after the last disturbance
MAX_RECOVERY_S = 15.0  # in all. Then the robot stands, whatever disturbs it
CALM_S = 3.5  # with no disturbance, after which that count starts again
MAX_FINISH_S = 3.0  # for the policy to get its feet down
REST_S = 0.3  # in the lowered pose, before power goes off
MAX_PLANTING_S = 3.0  # in the rise pose, for a robot that was taken over in motion to come to rest
PLANTED_S, RESTING_M_S = 0.4, 0.08
TO_PLANT_S = 8.0  # that a robot which needs support, and never stops stepping, must leave for that
FADE_S = 1.5  # for the gains to go to nothing
RISEN_SHARE = 0.85
UPRIGHT_SHARE = 0.4  # of a rise or a lowering, in which the legs are straight enough for the policy to take over
# Both are from the request, and keep a shutdown within the service's stop timeout.
RECOVER_UNTIL_S = 8.0
DOWN_WITHIN_S = 24.0
MIN_IN_PLACE_S = 0.2  # at zero velocity, however long the robot has walked in place already


def next_in_stop(phase: Phase, velocity_reached: bool, stepped_in_place: bool, feet_down: bool) -> Phase | None:
    """How a walk ends, here and in training: the phase that a stop goes on to on this tick, if any."""
    match phase:
        case "walking":
            return "braking"
        case "braking" if velocity_reached:
            return "stepping"
        case "stepping" if stepped_in_place:
            return "finishing"
        case "finishing" if feet_down:
            return "standing"
    return None


class Transitions:
    def __init__(self, motion: Motion, period_s: float, health: Health, body: Body, skill_runs: SkillRuns) -> None:
        self._motion, self._period_s, self._health = motion, period_s, health
        self._body, self._skill_runs = body, skill_runs
        self._marches = False  # the gait, set on every tick
        self._needs_support = motion.needs_support and not skill_runs.lies_down

    def advance(self, state: SupervisorState, policy: Policy, lifted: bool) -> None:
        """`policy` is the gait, also while a skill runs."""
        motion, self._marches = self._motion, policy.steps_while_standing
        state.down_ticks = state.going_down * (state.down_ticks + 1)
        if state.recovering or state.recovery_ticks:
            self._time_recovery(state)
        match state.phase:
            case "walking" if state.lease_s and not lifted:
                if state.in_place_ticks is not None:
                    state.in_place_ticks += state.velocity_reached
            case "hanging" if not lifted:
                state.reason = "set down"
                state.enter("standing")
            case "standing" | "walking" | "braking" | "stepping" | "finishing" | "planting" | "frozen" if lifted:
                self._hang(state)
            case "hanging" if state.going_down and (self._lasted(state, STEADY_S) or self._is_late(state)):
                state.enter("fading")
            case "standing" | "braking" | "stepping" | "finishing" if state.lease_s:
                state.reason = "walk requested"
                state.in_place_ticks = state.in_place_ticks and 0
                state.enter("walking")
            case "standing" | "stepping" | "finishing" if self._health.disturbed and self._may_step(state, policy):
                state.recover("disturbed")
            case "standing" if self._is_to_hold(state):
                self._hold_when_steady(state, policy)
            case "standing":
                state.waited_ticks = 0
            case "walking" | "braking" | "stepping" | "finishing":
                stepped = self._lasted(state, RECOVER_S if state.recovering else self._in_place_left_s(state))
                feet_down = policy.finished() or self._lasted(state, MAX_FINISH_S)
                if phase := next_in_stop(state.phase, state.velocity_reached, stepped, feet_down):
                    state.enter(phase)
            case "skill" if lifted and self._skill_runs.move(state).stays_up:
                self._hang(state)
            case "skill":
                self._skill_runs.advance(state, self._may_recover(state, policy), lifted)
            case "rising" | "lowering" if self._health.disturbed and self._can_be_saved(state, policy, lifted):
                state.recover("disturbed")
            case "planting" if not self._is_to_hold(state):
                state.enter("standing")
            case "planting":
                self._plant(state)
            case "frozen" if state.going_down:
                self._lower(state)
            case "rising":
                self._rise(state, lifted)
            case "frozen" if not state.penalized:
                state.reason = "unpenalized"
                state.enter("standing")
            case "lowering" if self._lasted(state, motion.lower_s + REST_S):
                state.power_down()
            case "fading" if self._lasted(state, FADE_S):
                state.power_down()

    def _rise(self, state: SupervisorState, lifted: bool) -> None:
        motion = self._motion
        # Whoever holds it may be letting go by then, and it would collapse from a crouch.
        nearly_up = self._lasted(state, RISEN_SHARE * motion.rise_s)
        if state.going_down and not (nearly_up and (self._skill_runs.lies_down or self._needs_support)):
            state.enter("lowering", from_low=not self._is_upright(state))
        elif not self._lasted(state, motion.rise_s + motion.settle_s):
            return
        elif lifted:
            self._hang(state)
        elif state.going_down:
            self._lower(state)
        else:
            state.enter("standing")

    def _hang(self, state: SupervisorState) -> None:
        if state.lease_s:
            state.barred_s = LEASE_S
        state.end_walk(NO_LOAD)
        state.enter("hanging")

    def _time_recovery(self, state: SupervisorState) -> None:
        state.calm_ticks = 0 if self._health.disturbed else state.calm_ticks + 1
        if state.recovering:
            state.recovery_ticks += 1
            state.waited_ticks += state.going_down or state.penalized
        elif state.calm_ticks >= self._ticks(CALM_S):
            state.recovery_ticks = state.calm_ticks = 0

    def _may_recover(self, state: SupervisorState, policy: Policy) -> bool:
        """Not for ever, and not once it has kept lowering or freezing waiting too long."""
        late = state.down_ticks >= self._ticks(RECOVER_UNTIL_S) or self._waited(state, MAX_UNSTEADY_S)
        return policy.balances and state.recovery_ticks < self._ticks(MAX_RECOVERY_S) and not late

    def _may_step(self, state: SupervisorState, policy: Policy) -> bool:
        return policy.in_place_velocity is not None and self._may_recover(state, policy)

    def _can_be_saved(self, state: SupervisorState, policy: Policy, lifted: bool) -> bool:
        return self._is_upright(state) and not (lifted or state.penalized) and self._may_recover(state, policy)

    def _is_upright(self, state: SupervisorState) -> bool:
        if state.phase == "rising":
            return self._lasted(state, (1 - UPRIGHT_SHARE) * self._motion.rise_s)
        return not (state.from_low or self._lasted(state, UPRIGHT_SHARE * self._motion.lower_s))

    def _is_to_hold(self, state: SupervisorState) -> bool:
        return state.going_down or (state.penalized and self._motion.stands_unaided)

    def _hold_when_steady(self, state: SupervisorState, policy: Policy) -> None:
        """Both take the policy away, which would drop a robot that is still recovering from a step or a push."""
        if state.going_down and self._needs_support and not (self._marches and self._is_late(state, TO_PLANT_S)):
            self._lower(state)
            return
        state.waited_ticks += 1
        never_still = self._waited(state, FREEZE_AFTER_S if self._marches else MAX_UNSTEADY_S)
        late = self._is_late(state)
        steady = self._health.still or (never_still and self._body.planted())
        if not (late or (steady and self._lasted(state, STEADY_S))):
            return
        if late or self._waited(state, STEADY_S if state.going_down else FREEZE_AFTER_S):
            if self._health.still or not policy.balances:
                self._take_over(state)
            else:
                state.enter("planting")

    def _plant(self, state: SupervisorState) -> None:
        state.waited_ticks = (state.waited_ticks + 1) * self._body.planted(RESTING_M_S)
        if self._body.topples and not self._is_late(state):
            state.enter("standing")
        elif self._waited(state, PLANTED_S) or self._lasted(state, MAX_PLANTING_S) or self._is_late(state, 0):
            self._take_over(state)

    def _is_late(self, state: SupervisorState, spare_s: float = MAX_PLANTING_S) -> bool:
        """Whether a robot that is to go down must begin to within `spare_s`, whatever it is doing."""
        last_s = MAX_COMMITTED_S + FADE_S if self._skill_runs.lies_down else self._motion.lower_s + REST_S
        return state.down_ticks >= self._ticks(DOWN_WITHIN_S - last_s - spare_s)

    def _take_over(self, state: SupervisorState) -> None:
        if state.going_down:
            self._lower(state)
        else:
            state.reason = "penalized"
            state.enter("frozen")

    def _lower(self, state: SupervisorState) -> None:
        if self._needs_support and not self._is_late(state, TO_PLANT_S * self._marches):  # someone may yet lift it
            state.enter("standing")
        elif not self._skill_runs.lie_down(state):
            state.enter("lowering")

    def _in_place_left_s(self, state: SupervisorState) -> float:
        """A client that held the robot on a spot has done the walking in place, and more would only let it drift."""
        needed_s, done_s = self._motion.walk_in_place_s, (state.in_place_ticks or 0) * self._period_s
        return max(needed_s - done_s, min(needed_s, MIN_IN_PLACE_S))

    def _ticks(self, duration_s: float) -> int:
        return round(duration_s / self._period_s)

    def _lasted(self, state: SupervisorState, duration_s: float) -> bool:
        return state.phase_ticks >= self._ticks(duration_s)

    def _waited(self, state: SupervisorState, duration_s: float) -> bool:
        return state.waited_ticks >= self._ticks(duration_s)
