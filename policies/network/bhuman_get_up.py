"""B-Human's networks for getting up, over every joint of a Booster robot in the order of its SDK."""

import math
from dataclasses import dataclass

from gaitd.kernels.schema.errors import InputError
from gaitd.policies.manifest import FORMAT_VERSION, Action, NetworkManifest, PolicyJoint, Term
from gaitd.policies.moves import Gate, Keyframe, Move, Posture
from gaitd.policies.policy import Anatomy

N_HEAD, N_ARM = 2, 4
SHOULDER_ROLL_RAD = math.radians(83)
READY_S = 1.0
GAINS = {23: ((200, 5), (50, 3), (50, 1)), 22: ((80, 4), (25, 2), (40, 1))}  # hips, knees and waist; ankles; arms
FACE_DOWN_S, FACE_UP_S = {23: 3.83, 22: 3.5}, 4.0
ARCH_RAD = 0.9
ROLL_RAD = (-1.0, 1.0)
UPRIGHT_RAD = (-0.5, 0.5)


@dataclass(frozen=True)
class GetUpLayout:
    n_joints: int
    name = "get_up"

    @property
    def widths(self) -> tuple[int, int]:
        return 7 + 3 * self.n_joints, self.n_joints

    @property
    def robot(self) -> str:
        return "t1" if self.n_joints == 23 else "k1"

    def manifest(self, anatomy: Anatomy, network: str | None = None) -> NetworkManifest:
        names, biped = list(anatomy.joints), anatomy.biped
        if biped is None or len(names) != self.n_joints or tuple(names[-12:]) != biped.left + biped.right:
            raise InputError(
                f"{network}: it has the widths of B-Human's network for getting up, for a Booster robot with "
                f"{self.n_joints} joints, which {anatomy.name} is not. Use one made for it, or write a manifest."
            )
        legs, ankles, arms = GAINS[self.n_joints]
        gains = (
            [(None, None)] * N_HEAD + [arms] * 2 * N_ARM + [legs] * bool(biped.waist) + ([legs] * 4 + [ankles] * 2) * 2
        )
        offsets_rad = [0.0] * (self.n_joints - 12) + [*biped.offset_rad] * 2
        ready_rad = [0.0] * self.n_joints
        ready_rad[N_HEAD + 1], ready_rad[N_HEAD + N_ARM + 1] = -SHOULDER_ROLL_RAD, SHOULDER_ROLL_RAD
        ready = Keyframe(seconds=READY_S, pose_rad=tuple(ready_rad))
        return NetworkManifest(
            version=FORMAT_VERSION,
            network=network,
            period_s=0.02,
            joints=tuple(
                PolicyJoint(name=name, default_rad=offset_rad, kp=kp, kd=kd)
                for name, offset_rad, (kp, kd) in zip(names, offsets_rad, gains, strict=True)
            ),
            action=Action(
                scale=1.0, clip=(-3.0, 3.0), target_clip_rad=tuple(joint.range_rad for joint in anatomy.joints.values())
            ),
            observations=(
                *(Term(term=name) for name in ("gravity", "gyro", "progress", "joint_pos_rel")),
                Term(term="joint_vel", scale=0.1),
                Term(term="last_target_rel"),
            ),
            moves=(
                _rise("face_down", ready, FACE_DOWN_S[self.n_joints]),
                _rise("face_up", ready, FACE_UP_S),
                *(_roll_over(side, ready_rad) for side in ("left_side", "right_side")),
            ),
        )

    def assumptions(self, anatomy: Anatomy) -> tuple[str, ...]:
        return (
            "{} inputs and {} outputs: B-Human's layout for getting up, with their gains".format(*self.widths),
            f"joint order: {', '.join(anatomy.joints)}",
        )


def _rise(starts: Posture, ready: Keyframe, seconds: float) -> Move:
    """It may turn any way about its hips' axis, and must end upright."""
    end_s = READY_S + seconds
    gates = Gate(at_s=end_s - 1, roll_rad=ROLL_RAD), Gate(at_s=end_s, pitch_rad=UPRIGHT_RAD, roll_rad=UPRIGHT_RAD)
    return Move(starts=starts, keyframes=(ready,), network_s=seconds, corridor=gates, abortable_s=READY_S)


def _roll_over(side: Posture, ready_rad: list[float]) -> Move:
    """The legs swing back, which unbalances it."""
    arched_rad = list(ready_rad)
    arched_rad[-12] = arched_rad[-6] = ARCH_RAD
    keyframes = Keyframe(seconds=0.7, pose_rad=tuple(arched_rad)), Keyframe(seconds=0.7, pose_rad=tuple(ready_rad))
    return Move(starts=side, then="next_move", keyframes=keyframes, corridor=(Gate(at_s=0),), abortable_s=1.4)
