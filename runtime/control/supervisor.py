"""The state machine: which requests it accepts, and how it answers a fault. It has no clock and no I/O."""

from collections.abc import Mapping

from gaitd.kernels.control.health import Health, Response
from gaitd.policies.policy import Policy
from gaitd.runtime.control.faults import DEVICE_FAILURES, describe, describe_stale
from gaitd.runtime.control.phases import NO_LOAD, SHOWN_AS, SHOWN_FOR_SKILL, SupervisorState
from gaitd.runtime.control.posture import Body
from gaitd.runtime.control.skill_runs import SkillRuns
from gaitd.runtime.control.transitions import Transitions
from gaitd.runtime.control.walk_checks import check_channels, check_velocity, is_in_place
from gaitd.runtime.protocol.messages import DEFAULT, GET_UP, LEASE_S, LIE_DOWN, Request, Status
from gaitd.runtime.robot import Robot

PENALIZED = "the robot is penalized. Send unpenalize first"
LYING = f"not fit to stand: the robot lies, and has no {GET_UP} skill. Set it upright"


class Supervisor:
    def __init__(self, robot: Robot, policies: Mapping[str, Policy], health: Health, body: Body) -> None:
        self.state = SupervisorState()
        self._robot = robot
        self._policies = policies
        self._health, self._body = health, body
        self.skill_runs = SkillRuns(policies, health, body)
        self._transitions = Transitions(robot.motion, self._gait.period_s, health, body, self.skill_runs)

    @property
    def _gait(self) -> Policy:
        return self._policies[self.state.resumes or self.state.policy]

    @property
    def status(self) -> Status:
        state = self.state
        skill = None if state.policy == DEFAULT else state.policy
        shown = SHOWN_AS[SHOWN_FOR_SKILL.get(state.policy, state.phase) if state.resumes else state.phase]
        airborne = state.phase == "hanging" or self.skill_runs.hangs(state.policy)
        flags, of_skill = (state.recovering, airborne), (state.resumes, state.unfinished)
        return Status(
            *shown, state.fault, state.estop, state.penalized, state.reason, skill, *flags, *of_skill, state.step
        )

    def update(self, request: Request | None, lifted: bool = False) -> str | None:
        """Advance one tick, after the health monitor has. Returns why the request was refused, if it was."""
        state, health = self.state, self._health
        state.phase_ticks += 1
        if state.barred_s:
            state.barred_s = max(state.barred_s - health.elapsed_s, 0.0)
        if state.lease_s:
            state.lease_s -= health.elapsed_s
            if health.cannot_walk:
                state.end_walk(self._describe(health.cannot_walk))
            elif state.lease_s < 1e-9:  # a lease of whole periods ends on its last tick, despite rounding
                state.end_walk("the walk's lease ended")
        if health.response:
            self._respond()
        else:
            state.devices_answered = True
        refusal = None
        if request is not None:
            refusal = self._walk(request) if request.op == "walk" else self._handle(request)
        self._transitions.advance(state, self._gait, lifted)
        return refusal

    def await_motors(self) -> None:
        """The maker's controller still has them, so what has begun begins again. There is nothing to lower."""
        state = self.state
        if state.going_down or (state.phase == "skill" and not self.skill_runs.may_begin_again(state)):
            state.power_down()
        else:
            state.enter(state.phase)

    def _respond(self) -> None:
        state, health = self.state, self._health
        if state.phase == "dead" and not (state.devices_answered and health.cause in DEVICE_FAILURES):
            return
        if health.response > state.response:
            state.latch(self._describe(health.cause), health.response)

    def _handle(self, request: Request) -> str | None:
        state = self.state
        if request.op in ("stop", "stand"):
            state.barred_s = 0.0
        match request.op:
            case "stand":
                return self._stand()
            case "do":
                return self._do(str(request.name))
            case "reset":
                return self._reset()
            case "estop":
                state.estop = True
                state.latch("emergency stop", Response.CUT)
            case "stop":
                state.end_walk("stop requested")
            case "playdead":
                state.end_walk("playdead requested")
                state.go_down()
            case "penalize":
                state.end_walk("penalized")
                state.penalized = True
            case "unpenalize":
                state.penalized = False
            case _:
                return f"unknown request {request.op!r}"
        return None

    def _stand(self) -> str | None:
        state = self.state
        if state.fault:
            return f"fault: {state.fault}. Clear the cause, then send reset"
        if state.phase == "dead" and self._health.response:
            return f"not fit to stand: {self._describe(self._health.cause)}"
        if state.phase == "dead" and self._body.posture != "standing":
            return self._start(GET_UP) if GET_UP in self.skill_runs.skills else LYING
        move = self.skill_runs.move(state) if state.phase == "skill" else None
        if state.phase == "fading" or (move and move.then == "power_off" and not self.skill_runs.can_abort(state)):
            return "the robot is too far down to turn back. Wait for PlayDead"
        state.end_walk("stand requested")
        state.going_down = False
        if move and move.starts != "standing":  # it is on its way up already
            state.leaving = state.penalized
        if state.phase in ("dead", "lowering"):
            state.enter("rising")
        return None

    def _do(self, name: str) -> str | None:
        state = self.state
        if name not in self._policies:
            return f"unknown skill or gait {name!r}"
        if state.phase == "dead" and name == DEFAULT:  # or a gait that has lost its inputs would block every rise
            state.policy, state.unfinished = name, None
            return None
        if name == LIE_DOWN:
            return self._handle(Request("playdead"))
        if state.phase == "dead" and name in self.skill_runs.skills and not state.fault:
            unfit = self._health.response and f"not fit to move: {self._describe(self._health.cause)}"
            return unfit or self._start(name)
        if state.phase == "hanging" and self.skill_runs.hangs(name) and not (state.fault or state.going_down):
            return self._start(name)
        if refusal := self._cannot_move():
            return refusal
        if state.phase != "standing" or state.lease_s or state.plan:
            return "the policy can only change while the robot stands. Send stop, and wait for Standing"
        return self._start(name)

    def _start(self, name: str) -> str | None:
        state = self.state
        if stale := self._health.stale(self._policies[name].needs_to_stand):
            return describe_stale(stale, self._health, self._robot)
        if name not in self.skill_runs.skills:
            state.policy, state.reason, state.unfinished = name, f"changed to {name}", None
            return None
        if refusal := PENALIZED if state.penalized else self.skill_runs.start(state, name):
            return refusal
        state.reason = f"{name} requested"
        return None

    def _cannot_move(self) -> str | None:
        state = self.state
        if state.fault:
            return f"fault: {state.fault}. Clear the cause, then send reset"
        if state.phase == "dead" or state.going_down:
            return "the robot is in PlayDead or on its way there. Send stand first"
        if state.phase == "hanging":
            return f"the robot is airborne: {NO_LOAD}. Set it down first"
        return PENALIZED if state.penalized else None

    def _walk(self, request: Request) -> str | None:
        state = self.state
        if state.barred_s or state.phase == "hanging":
            state.barred_s = LEASE_S
            return self._cannot_move() or "the robot was lifted during this walk. Send stop, then walk again"
        if refusal := self._cannot_move():
            return refusal
        if state.phase == "skill":
            return f"{state.policy} is running. Wait for it, or send stop"
        if self._health.cannot_walk:
            return self._describe(self._health.cannot_walk)
        if request.velocity != state.velocity and (refusal := check_velocity(self._gait, request.velocity)):
            return refusal
        if (channels := request.channels) and (refusal := check_channels(self._gait, channels)):
            return refusal
        if request.velocity != state.velocity or state.phase != "walking":
            state.in_place_ticks = (state.in_place_ticks or 0) if is_in_place(self._gait, request.velocity) else None
        state.lease_s, state.velocity, state.channels = LEASE_S, request.velocity, channels
        return None

    def _reset(self) -> str | None:
        state = self.state
        if state.phase != "dead" and state.response == Response.LOWER:
            return f"fault: {state.fault}. Wait until the robot is down"
        if state.phase != "dead" and self._health.response:
            return f"the cause remains: {self._describe(self._health.cause)}"
        state.fault, state.response, state.estop = None, 0, False
        state.devices_answered = False  # they may take a while to come back
        return None

    def _describe(self, cause: int) -> str:
        return describe(cause, self._health, self._robot)
