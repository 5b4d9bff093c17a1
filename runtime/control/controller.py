"""One tick, from sensor state to joint command. The daemon, the simulator and replay all run this object."""

import copy
from collections.abc import Collection
from typing import Any

import msgspec
from numpy.typing import NDArray

from gaitd.kernels.control.health import Health, Response
from gaitd.kernels.control.limiter import Limiter
from gaitd.kernels.control.state import Intent, JointCommand, RobotState
from gaitd.kernels.estimation.lift import Lift
from gaitd.kernels.estimation.stage import Stage
from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.remote import FACTORY
from gaitd.policies.policy import Policy, Ports
from gaitd.runtime.control.battery import least_voltages_v
from gaitd.runtime.control.lookout import Lookout
from gaitd.runtime.control.motion_generator import MotionGenerator
from gaitd.runtime.control.phases import WITHOUT_POLICY
from gaitd.runtime.control.plan_runs import PlanRuns
from gaitd.runtime.control.policy_set import build_policies
from gaitd.runtime.control.posture import Body
from gaitd.runtime.control.snapshot import Memory, Snapshot
from gaitd.runtime.control.supervisor import Supervisor
from gaitd.runtime.protocol.messages import DEFAULT, GET_UP, PolicyInfo, Request, Status, Tick
from gaitd.runtime.setup import Setup


class Controller:
    """Deterministic, with no clock and no I/O: time, sample ages and requests arrive as data."""

    policy: Policy  # the active one
    ports: Ports  # and its buffers

    def __init__(self, setup: Setup) -> None:
        robot, n_joints = setup.robot, len(setup.robot.joints)
        self.setup = setup
        self.channels = setup.channels()
        self.command = JointCommand(n_joints)
        self.refusal: str | None = None  # of the last step's request
        trusted, intent = self.new_state(), Intent()
        self.lookout = lookout = Lookout(robot, robot.range, trusted) if robot.range else None
        ground = lookout.ground if lookout else None
        self.ports_of = {name: Ports(trusted, intent, JointCommand(n_joints), ground) for name in setup.bundles}
        self.policies = policies = build_policies(setup, self.ports_of)
        self._health = Health(robot, least_voltages_v(robot), policies[DEFAULT], trusted, intent, self.command)
        self._stage = stage = Stage(robot, policies[DEFAULT].period_s, trusted, self.command) if robot.chain else None
        self.estimate = stage.estimator.estimate if stage else None
        self._supervisor = Supervisor(
            robot, policies, self._health, Body(trusted, self.estimate, robot, GET_UP in policies)
        )
        self.plans = PlanRuns(setup, policies, self._supervisor, self._health, trusted, self.estimate)
        self._motion = MotionGenerator(robot, policies, self.ports_of, self.command)
        self._factory = trusted.channels.get(FACTORY)
        period_s = policies[DEFAULT].period_s
        self.lift = lift = Lift(stage.estimator, robot.safety.min_foot_load) if stage else None
        self.limiter = Limiter(robot.joints.values(), period_s, trusted, self._motion.wanted, self.command)
        shared = {
            "trusted": trusted.records,
            "channels": trusted.channel_records,
            "sent": self.command.records,
            "health": self._health.memory,
            **(stage.memory if stage else {}),
            **({"estimator.lift": lift.memory} if lift else {}),
            **(lookout.memory if lookout else {}),
            **self._motion.memory,
            **self.plans.memory,
        }
        # A policy starts afresh whenever it takes over, so only the active one has anything to remember.
        self._memory_of = {name: Memory(shared | _arrays_of(policy)) for name, policy in policies.items()}
        self._starts_of = {name: Memory(_arrays_of(policy)).spares for name, policy in policies.items()}
        self._activate()

    def new_state(self) -> RobotState:
        """For `step`, with room for every channel."""
        return RobotState(self.command.n_joints, channels=self.channels)

    def describe(self) -> dict[str, PolicyInfo]:
        joints = list(self.setup.robot.joints)
        return {
            name: PolicyInfo(
                policy.period_s,
                policy.observation.size,
                policy.output.size,
                policy.parameter_names,
                policy.velocity_ranges,
                tuple(joints[index] for index in policy.joints),
                policy.usual_ranges,
            )
            for name, policy in self.policies.items()
        }

    @property
    def status(self) -> Status:
        status, share = self._supervisor.status, self._supervisor.state.speed_share
        return status if share == 1 else msgspec.structs.replace(status, speed_share=share)

    @property
    def min_voltages_v(self) -> list[float]:
        """The limit in force for each supply that has reported its voltage."""
        return self._health.min_voltages_v

    def step(self, state: RobotState, request: Request | None = None) -> JointCommand:
        """Returns `self.command`, which the next step overwrites. It never raises: an exception is a fault."""
        supervisor = self._supervisor
        now = supervisor.state
        phase, moves_made = now.phase, now.moves_made
        try:
            self._health.allows_any_tilt = supervisor.skill_runs.judges_tilt(now)
            self._sense(state, policy_runs := phase not in WITHOUT_POLICY)
            lifted = self.lift is not None and self.lift.step(self.command.powered, policy_runs)
            self.refusal = self.plans.update(request, lifted)
            if self.lookout and self.estimate:
                self.lookout.step(self.estimate, now, self.policy)
            if waits := self._factory is not None and self._factory[0] and now.phase != "dead":
                supervisor.await_motors()
                self.limiter.cut()  # nothing that was sent has acted, so it starts from the measured pose
            if waits or now.policy != self._active or now.moves_made != moves_made:
                self._change_policy()
                self._motion.hand_over(now)
            if now.phase != phase:
                self._motion.enter(now.phase, phase, now)
            if not now.move_ticks:
                self._health.unsettle()
            for name in now.channels:
                self.ports.state.channels[name][:] = (*now.channels[name], 0.0)
            if now.phase == "dead":
                self.limiter.cut()
                return self.command
            if self.policy.contacts is not None and self.estimate is not None:
                self.policy.contacts[:] = self.estimate.foot_contact
            self._motion.step(now)
            if (invalid := self.limiter.apply()) < 0:
                return self.command
            cause = f"the policy gave an invalid target or gain, first for {list(self.setup.robot.joints)[invalid]}"
        except Exception as error:
            cause = self.refusal = f"internal error: {error!r}"[:300]
        self.limiter.cut()
        now.latch(cause, Response.CUT)
        self._change_policy()
        return self.command

    def rehearse(self, state: RobotState, request: Request | None = None) -> None:
        """Step and undo it. Caches go cold between ticks, and this warms them while the sensors are still answering."""
        before, refusal, memory = copy.copy(self._supervisor.state), self.refusal, self._memory
        for array, spare in memory.spares:
            spare[...] = array
        self.step(state, request)
        for array, spare in memory.spares:
            array[...] = spare
        self._supervisor.state, self.refusal = before, refusal
        if self._active != before.policy:
            self._activate()

    def snapshot(self) -> bytes:
        return msgspec.msgpack.encode(Snapshot(self._supervisor.state, self._memory.save()))

    def restore(self, snapshot: bytes, *, without: Collection[str] = ()) -> None:
        """Continue from `snapshot`. If it came from another setup, `without` names parts such as "policy"."""
        try:
            saved = msgspec.msgpack.decode(snapshot, type=Snapshot)
            self._memory_of[saved.supervisor.policy].load(saved.fields, without)
        except (KeyError, ValueError) as error:
            raise InputError(f"the snapshot does not fit this robot and policy: {error}") from None
        self._supervisor.state = state = saved.supervisor
        self._activate()
        state.channels = {name: values for name, values in state.channels.items() if name in self.policy.channels}

    def tick(self, index: int, state: RobotState, request: Request | None, snapshot: bytes | None = None) -> Tick:
        """The record of the step just made. `snapshot` is one taken before that step."""
        policy = self.policy
        arrays = (state.data, self.command.data, policy.observation, policy.output, policy.parameters)
        state_, command, observation, output, parameters = (array.tobytes() for array in arrays)
        return Tick(
            index,
            request,
            self.refusal,
            self.status,
            state_,
            command,
            observation,
            output,
            parameters,
            snapshot=snapshot,
            channels=state.channel_data.tobytes(),
            estimate=b"" if self.estimate is None else self.estimate.data.tobytes(),
        )

    def _sense(self, state: RobotState, policy_runs: bool) -> None:
        health, stage = self._health, self._stage
        if stage is not None:
            stage.withdraw()
        health.inspect(state)
        if stage is not None:
            stage.step(health.elapsed_s, policy_runs)
        health.assess(0 if stage is None else stage.lost)

    def _change_policy(self) -> None:
        """No snapshot holds what the next one was left with, and a tick would record that even with power off."""
        if (name := self._supervisor.state.policy) != self._active:
            for array, start in self._starts_of[name]:
                array[...] = start
        self._activate()

    def _activate(self) -> None:
        now = self._supervisor.state
        self._active = name = now.policy
        self.policy, self.ports, self._memory = self.policies[name], self.ports_of[name], self._memory_of[name]
        self._health.watch(self.policy, self.policies[now.resumes or name].joints)
        self._motion.activate(name)


def _arrays_of(policy: Policy) -> dict[str, NDArray[Any]]:
    recorded = {name: getattr(policy, name) for name in ("observation", "output", "parameters")}
    return {f"policy.{name}": array for name, array in {**recorded, **policy.memory}.items()}
