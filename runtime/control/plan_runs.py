"""Run `steps` requests. To the supervisor a plan is one more client that renews a walk, so its promises all hold."""

import copy
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from gaitd.kernels.control.health import Health
from gaitd.kernels.control.state import RobotState
from gaitd.kernels.estimation.ball_tracker import BallTracker
from gaitd.kernels.estimation.estimate import WHY_LOST, Estimate
from gaitd.kernels.estimation.footfalls import Footfalls
from gaitd.kernels.schema.channels import SIGHTING
from gaitd.kernels.schema.football import leg_length_m
from gaitd.policies.policy import Policy
from gaitd.runtime.control.floor_geometry import Pose
from gaitd.runtime.control.footsteps import SETTLE_S
from gaitd.runtime.control.kicks import UNSEEN
from gaitd.runtime.control.motion_generator import GAIT_IN
from gaitd.runtime.control.phases import SupervisorState
from gaitd.runtime.control.plan_checks import Abilities
from gaitd.runtime.control.step_plan import CutShortError, StepPlan
from gaitd.runtime.control.supervisor import Supervisor
from gaitd.runtime.protocol.messages import DEFAULT, KICK, LEASE_S, Kick, Request, Step, Stepping
from gaitd.runtime.setup import Setup


class PlanRuns:
    def __init__(
        self,
        setup: Setup,
        policies: Mapping[str, Policy],
        supervisor: Supervisor,
        health: Health,
        trusted: RobotState,
        estimate: Estimate | None,
    ) -> None:
        self._supervisor, self._health, self._estimate, self._feet = supervisor, health, estimate, setup.robot.feet
        self._footfalls = self._tracker = None
        self.memory: dict[str, NDArray[Any]] = {}
        if estimate and setup.robot.chain:
            self._footfalls = Footfalls(estimate, leg_length_m(setup.robot.chain))
            self.memory["estimator.footfalls"] = self._footfalls.memory
        if estimate and setup.plays_ball:
            self._tracker = BallTracker(estimate, trusted.channels[SIGHTING], policies[DEFAULT].period_s)
            self.memory |= self._tracker.memory
        self.abilities = Abilities(setup, policies, self._tracker)

    def update(self, request: Request | None, lifted: bool) -> str | None:
        """In place of the supervisor's, which it calls once."""
        state, footfalls, elapsed_s = self._supervisor.state, self._footfalls, self._health.elapsed_s
        landed = footfalls.step(elapsed_s, state.phase in GAIT_IN, state.phase == "standing") if footfalls else 0
        if self._tracker:
            self._tracker.step(elapsed_s)
        own = self._steer(state) if state.plan else None
        if request is None:
            refusal = None
            self._go_on(state, own, lifted)
        elif request.op == "steps":
            refusal = self._take(state, request, own, lifted)
        else:
            refusal = self._supervisor.update(request, lifted)
            if state.plan and request.op == "walk" and not refusal:
                state.plan, state.reason = None, "walk requested"
        if state.lender and not state.plan and state.phase in ("standing", "dead"):
            state.policy, state.lender = state.lender, None
        if footfalls and (landed or state.plan or state.step is None or state.step.plan == "running"):
            self._report(state, landed, self._feet[footfalls.last])
        return refusal

    @property
    def _pose(self) -> Pose:
        assert self._footfalls
        return Pose(*self._footfalls.pose.tolist())

    @property
    def _lost(self) -> str | None:
        why = self._estimate and WHY_LOST.get(int(self._estimate.lost))
        return f"odometry is lost: {why}" if why else None

    def _go_on(self, state: SupervisorState, own: Request | None, lifted: bool) -> str | None:
        if (refusal := self._supervisor.update(own, lifted)) and state.plan:
            state.end_walk(refusal)
        return refusal

    def _take(self, state: SupervisorState, request: Request, own: Request | None, lifted: bool) -> str | None:
        plan, active = state.plan, state.resumes or state.policy
        kept: tuple[Step, ...] = plan.steps if plan else ()
        if not request.append:  # a footstep that has begun is finished, but a kick can be called off
            kept = tuple(step for step in kept[:1] if not isinstance(step, Kick))
        steps, gait = kept + request.steps, self.abilities.gait_for(request.steps, active)
        refusal = self.abilities.refusal(request.steps, active, len(steps)) or self._untimely(state, request, gait)
        if refusal or not (plan or steps):
            self._go_on(state, own, lifted)
            return refusal
        if plan is None:
            first = Request("walk", state.velocity) if gait == active else Request("do", name=gait)
            if refusal := self._supervisor.update(first, lifted):
                return refusal
            state.plan, state.plan_cut = StepPlan(steps, self._pose), True
            state.lender = state.lender if gait == active else active
            return None
        if not kept and (steps or plan.steps):
            origin = self._pose if plan.steps else plan.origin
            state.plan = plan = StepPlan(steps, origin, cadence_hz=plan.cadence_hz, trim=plan.trim)
        plan.steps, plan.lease_s = steps, LEASE_S
        return self._go_on(state, own, lifted)

    def _untimely(self, state: SupervisorState, request: Request, gait: str) -> str | None:
        """Beyond what the supervisor refuses of any walk."""
        if state.phase == "rising":
            return "the robot is still rising. Wait for Standing"
        if request.append and state.plan_cut and not state.plan:
            return f"the steps were cut short: {state.reason}. Send a new plan, without append"
        if state.phase not in GAIT_IN or not request.steps:
            return None
        if gait != state.policy and (state.phase != "standing" or state.plan):
            return f"this gait cannot kick, and changes only while it stands. Stop first, or begin with `do {KICK}`"
        if isinstance(request.steps[0], Kick) and not state.plan and self._tracker and self._tracker.is_lost:
            return f"{UNSEEN}. Write the channel {SIGHTING}"
        return self._lost

    def _steer(self, state: SupervisorState) -> Request | None:
        assert state.plan
        state.plan = plan = copy.copy(state.plan)  # a rehearsal goes back to the old one
        plan.lease_s -= self._health.elapsed_s
        plan.elapsed_s += self._health.elapsed_s
        try:
            if why := "the walk's lease ended" if plan.lease_s < 1e-9 else self._lost:
                raise CutShortError(why)
            return self._walk(state, plan, self._pose, self._health.elapsed_s)
        except CutShortError as cause:
            state.end_walk(str(cause))
            return None

    def _walk(self, state: SupervisorState, plan: StepPlan, pose: Pose, elapsed_s: float) -> Request | None:
        if plan.steps and isinstance(kick := plan.steps[0], Kick):
            if walk := self.abilities.kicks[state.policy].follow(plan, kick, pose, elapsed_s):
                return walk
            plan.next_step(pose)
            if plan.steps:
                return Request("walk", state.velocity)
            _finish(state, "the ball was kicked")
        elif (footsteps := self.abilities.footsteps.get(state.policy)) is None:
            raise CutShortError("the kick was called off")
        elif plan.steps:
            return Request("walk", footsteps.follow(plan, pose, elapsed_s))
        elif not plan.stopped:
            if velocity := footsteps.hold(plan, pose, elapsed_s):
                return Request("walk", velocity)
            state.end_walk("the last step was taken")
            state.plan, plan.stopped, plan.elapsed_s = plan, True, 0.0
        elif state.phase != "standing":
            plan.elapsed_s = 0.0
        elif plan.elapsed_s >= SETTLE_S:
            plan.stopped, plan.elapsed_s = False, 0.0
            if footsteps.has_arrived(plan, pose):
                _finish(state, "the steps are done")
        return None

    def _report(self, state: SupervisorState, landed: int, foot: str) -> None:
        step, plan = state.step or Stepping(), state.plan
        count, support = step.count + landed, foot if landed else step.support
        if plan:
            state.step = Stepping(count, support, "running", len(plan.steps), state.velocity)
        else:
            state.step = Stepping(count, support, step.plan and ("cut short" if state.plan_cut else "done"))


def _finish(state: SupervisorState, reason: str) -> None:
    state.end_walk(reason)
    state.plan_cut = False
