"""When a skill may start, and how it ends."""

from collections.abc import Mapping

from gaitd.kernels.control.health import Health, Response
from gaitd.policies.moves import Move
from gaitd.policies.policy import Policy
from gaitd.policies.skills.skill import Skill
from gaitd.runtime.control.phases import SupervisorState
from gaitd.runtime.control.posture import Body
from gaitd.runtime.protocol.messages import LIE_DOWN

NO_POSTURE = "upside down or sitting. Lay it flat, or stand it on its feet"
MAX_MOVES = 3  # for one request
MAX_LEAVING_S = 3.0  # waiting for both feet to be down, before the gait takes over regardless
STRAY_TICKS = 2  # one sample alone never trips anything


class SkillRuns:
    def __init__(self, policies: Mapping[str, Policy], health: Health, body: Body) -> None:
        self.skills = {name: policy for name, policy in policies.items() if isinstance(policy, Skill)}
        self.lies_down = LIE_DOWN in self.skills
        self._starts_lying = any(move.starts != "standing" for skill in self.skills.values() for move in skill.moves)
        self._health, self._body = health, body

    def move(self, state: SupervisorState) -> Move:
        return self.skills[state.policy].moves[state.move]

    def hangs(self, name: str) -> bool:
        return name in self.skills and self.skills[name].hangs

    def judges_tilt(self, state: SupervisorState) -> bool:
        """In place of the health monitor, whose limit is for walking."""
        if state.phase == "skill":
            return self.skills[state.policy].has_corridor(state.move)
        return state.phase == "fading" or (state.phase == "dead" and self._starts_lying)

    def start(self, state: SupervisorState, name: str) -> str | None:
        """Returns why it cannot."""
        posture, starts = self._body.posture, [move.starts for move in self.skills[name].moves]
        if posture not in starts:
            return f"{name} starts from {' or '.join(starts)}, and the robot is {posture or NO_POSTURE}"
        if state.phase == "dead" and posture == "standing":
            return "the robot is in PlayDead. Send stand first"
        if self.hangs(name) and state.phase != "hanging":
            return f"{name} needs the robot to hang, and its feet carry it. Lift it until it shows as airborne"
        if state.phase == "dead" and not self._body.at_rest:
            return "the body is still moving. Let it come to rest"
        state.begin_move(name, starts.index(posture))
        state.going_down |= self.move(state).then == "power_off"
        return None

    def lie_down(self, state: SupervisorState) -> bool:
        return self.lies_down and self.start(state, LIE_DOWN) is None

    def can_abort(self, state: SupervisorState) -> bool:
        return state.phase_ticks * self.skills[state.policy].period_s < self.move(state).commits_at_s

    def may_begin_again(self, state: SupervisorState) -> bool:
        return not state.leaving and self._body.posture == self.move(state).starts

    def advance(self, state: SupervisorState, may_recover: bool, lifted: bool) -> None:
        if not state.phase_ticks:  # it is reset only after this, and still tells of its last run
            return
        name, skill, move = state.policy, self.skills[state.policy], self.move(state)
        astray = skill.strays()
        state.stray_ticks = state.stray_ticks + 1 if astray else 0
        lies_down, abortable = move.then == "power_off", self.can_abort(state)
        strayed, is_up = state.stray_ticks >= STRAY_TICKS, abortable and move.starts == "standing"
        upset = strayed or (lies_down and self._health.disturbed)
        if skill.hangs:
            self._advance_hanging(state, astray if strayed else None, lifted)
        elif upset and is_up and may_recover and not (lies_down and state.penalized):  # someone may be handling it
            state.recover(f"{name} was disturbed")
        elif strayed and is_up and not lies_down:  # a gait that may not step still does better than no power
            state.reason = f"{name} was disturbed"
            state.enter("standing")
        elif strayed:
            state.latch(f"{name} failed, with {astray}", Response.CUT)
        elif skill.finished():
            self._finish(state, move)
        elif abortable and (not state.going_down if lies_down else state.leaving) and skill.leave():
            self._abort(state, move, skill.period_s)

    def _advance_hanging(self, state: SupervisorState, astray: str | None, lifted: bool) -> None:
        name = state.policy
        if not lifted:
            state.reason = "set down"
        elif astray:
            state.reason = f"{name} was stopped, with {astray}"
        elif self.skills[name].finished():
            state.reason, state.unfinished = f"{name} finished", None
        elif not state.leaving:
            return
        state.enter("hanging" if lifted else "standing")

    def _abort(self, state: SupervisorState, move: Move, period_s: float) -> None:
        state.waited_ticks += 1
        if move.starts != "standing":
            state.going_down = True
            state.enter("fading")
        elif move.then == "power_off" or self._body.planted() or state.waited_ticks * period_s >= MAX_LEAVING_S:
            state.enter("standing")  # while it waited, a robot that lies down would get too low

    def _finish(self, state: SupervisorState, move: Move) -> None:
        name = state.policy
        if move.then != "next_move":
            state.reason, state.unfinished = f"{name} finished", None
        if move.then == "stand":
            state.enter("standing")
        elif move.then == "power_off" or state.leaving:
            state.going_down = True
            state.enter("fading")
        elif refusal := "it is not up after three moves" if state.moves_made >= MAX_MOVES else self.start(state, name):
            state.latch(f"{name} failed: {refusal}", Response.CUT)
