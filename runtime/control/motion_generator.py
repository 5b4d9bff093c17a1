"""What the joints should do in each of the supervisor's phases."""

from collections.abc import Mapping

import numpy as np

from gaitd.kernels.control.blend import blend, ramp_velocity
from gaitd.kernels.control.free_joints import FreeJoints
from gaitd.kernels.control.state import Gait, JointCommand
from gaitd.policies.policy import Policy, Ports
from gaitd.policies.skills.skill import Skill
from gaitd.policies.steady_targets import steady_targets_rad
from gaitd.runtime.control.fade import Fade
from gaitd.runtime.control.phases import Phase, SupervisorState
from gaitd.runtime.control.rocking import RockingDamper
from gaitd.runtime.protocol.messages import DEFAULT
from gaitd.runtime.robot import Robot

HAND_OVER_S = 0.3  # to a policy, from a held pose or from another policy
CROUCH = 0.15  # of the way from the rise pose to the rest pose. A straight leg could not feel the ground
TO_CROUCH_S = 0.6
TO_PLANTED_S = 0.2
YIELD_S = 0.2  # a time constant
HURRY = 3  # ticks that a hand-over skips on each tick of a recovery
GAIT_IN: dict[Phase, Gait] = {
    "standing": Gait.STAND,
    "walking": Gait.WALK,
    "braking": Gait.WALK,
    "stepping": Gait.WALK,
    "finishing": Gait.FINISH,
}


class MotionGenerator:
    """Fills `wanted` from the active policy or from a held pose, and eases every change between them."""

    def __init__(
        self, robot: Robot, policies: Mapping[str, Policy], ports: Mapping[str, Ports], sent: JointCommand
    ) -> None:
        joints = list(robot.joints.values())
        self.wanted = JointCommand(len(joints))
        self._sent, self._motion = sent, robot.motion
        self._free_rad = np.array([joint.rise_rad for joint in joints])
        speed_rad_s = robot.motion.free_joint_speed_rad_s
        self._set = {
            name: (policy, own, FreeJoints(robot.joints, policy, speed_rad_s, own.state, own.command, self._free_rad))
            for (name, policy), own in zip(policies.items(), ports.values(), strict=True)
        }
        self._free_masks = {name: ~np.isin(range(len(joints)), policy.joints) for name, policy in policies.items()}
        self.activate(DEFAULT)
        self._max_velocity_step = tuple(limit * self._policy.period_s for limit in robot.motion.acceleration)
        self._origin, self._risen, self._lowered, self._crouched = (JointCommand(len(joints)) for _ in range(4))
        self._fade = Fade(joints, self._origin)
        for pose in (self._risen, self._lowered, self._crouched):
            pose.kp, pose.kd = zip(*(joint.hold_gains for joint in joints), strict=True)
        self._risen.pos_rad = [joint.rise_rad for joint in joints]
        self._lowered.pos_rad = [joint.lowered_rad for joint in joints]
        self._crouched.pos_rad = self._risen.pos_rad + CROUCH * (self._lowered.pos_rad - self._risen.pos_rad)
        self._is_servo = np.array([joint.control == "position" for joint in joints])
        self._damper = RockingDamper(robot, self._policy.period_s, self._ports.state)
        self.memory = {"origin": self._origin.records, "intent": self._ports.intent.records, "free_rad": self._free_rad}
        self.memory["rocking_m_s"] = self._damper.left_m_s

    def activate(self, name: str) -> None:
        self._policy, self._ports, self._free = self._set[name]
        self._is_free = self._free_masks[name]

    def enter(self, phase: Phase, previous: Phase, state: SupervisorState) -> None:
        self._ports.intent.gait = GAIT_IN.get(phase, Gait.STAND)
        if phase not in GAIT_IN or previous not in GAIT_IN:
            self.hand_over(state)

    def hand_over(self, state: SupervisorState) -> None:
        """From the last command sent, to the active policy or to a held pose."""
        state.move_ticks = self._damper.left_m_s[0] = 0
        self._ports.intent.velocity_body = 0
        if isinstance(self._policy, Skill):
            self._policy.take_over(state.move, self._sent)
            self._origin.data[:] = self._sent.data
            if not self._sent.powered:
                self._origin.pos_rad = self._ports.state.joint_pos_rad
        elif state.phase in GAIT_IN:
            self._policy.reset()
            self._origin.data[:] = self._sent.data
            self._free_rad[:] = self._sent.pos_rad
        elif state.phase == "fading":
            self._fade.start(self._sent, self._ports.state.joint_pos_rad)
        else:
            self._hold_here(bearing=state.phase != "hanging")

    def step(self, state: SupervisorState) -> None:
        moved_s = state.move_ticks * self._policy.period_s
        state.move_ticks += 1
        if state.phase in GAIT_IN:
            velocity = state.velocity
            if state.lease_s:
                velocity, state.speed_share = self._policy.within_reach(velocity)
            state.velocity_reached = ramp_velocity(self._ports.intent, velocity, self._max_velocity_step)
            if state.recovering:  # with no ramp, which would hold back a clock that has a min_command
                self._ports.intent.velocity_body = self._policy.in_place_velocity or 0
                state.move_ticks += HURRY  # half a policy cannot catch a fall
            self._policy.step()
            self._free.step(state.going_down or state.penalized or state.fault is not None)
            blend(self._origin, self._ports.command, moved_s / HAND_OVER_S, self.wanted)
        elif state.phase == "skill":
            self._policy.step()
            blend(self._origin, self._ports.command, moved_s / HAND_OVER_S, self.wanted)
        elif state.phase == "fading":
            self._fade.step(moved_s, self.wanted)
        elif state.phase == "rising":
            blend(self._origin, self._risen, moved_s / self._motion.rise_s, self.wanted)
        elif state.phase == "lowering":
            blend(self._origin, self._lowered, moved_s / self._motion.lower_s, self.wanted)
        elif state.phase == "planting":
            blend(self._origin, self._risen, moved_s / TO_PLANTED_S, self.wanted)
            np.copyto(self.wanted.pos_rad, self._sent.pos_rad, where=self._is_free)
            self._damper.correct(self.wanted)
        elif state.phase == "hanging":
            self._yield()
            blend(self._origin, self._crouched, moved_s / TO_CROUCH_S, self.wanted)
            # A raised arm would swing down at whoever is lifting the robot.
            np.copyto(self.wanted.pos_rad, self._sent.pos_rad, where=self._is_free)
        else:
            self.wanted.data[:] = self._origin.data

    def _yield(self) -> None:
        """Let the origin trail the joints. That damps swinging legs, where a higher kd could make a motor chatter."""
        share = ~self._is_servo * min(self._policy.period_s / YIELD_S, 1)
        self._origin.pos_rad += share * (self._ports.state.joint_pos_rad - self._origin.pos_rad)

    def _hold_here(self, bearing: bool) -> None:
        """Change to the holding gains, with targets that keep each joint's torque, if it is `bearing` a load.

        Freezing the last request under walking gains would topple a humanoid.
        """
        origin, measured_rad = self._origin, self._ports.state.joint_pos_rad
        origin.kp, origin.kd = self._risen.kp, self._risen.kd
        origin.pos_rad = steady_targets_rad(self._sent, measured_rad, origin.kp, self._is_servo, bearing)
