"""A skill that shakes the joints of a hanging robot, so that `gaitd identify` can tell how they answer."""

import math

import numpy as np
from msgspec.structs import replace

from gaitd.kernels.control.state import JointCommand
from gaitd.kernels.schema.chain import Chain
from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.files import match_name
from gaitd.policies.manifest import KeyframesManifest, PolicyJoint, SweepManifest
from gaitd.policies.moves import Keyframe
from gaitd.policies.policy import Anatomy, Ports
from gaitd.policies.skills.skill import Skill

LOWEST_HZ, HIGHEST_HZ = 0.5, 7.0
CYCLE_S = 17.0  # from the lowest frequency to the highest and back
GOLDEN = 0.382  # of that cycle from each joint to the next, so that no two are in step
EASE_S = 1.0
MAX_SPEED_RAD_S, SPEED_SHARE = 1.5, 0.5  # of a target. The share is of the joint's rating, like the next
TORQUE_SHARE = 0.3
STOP_MARGIN_RAD = 0.05
# Of the way from the rise pose to the rest pose. In a straighter leg, a sticky knee would be taken for the ground.
CROUCH = 0.38
# A joint that resonates is driven less, until it swings no wider than its target may.
MEAN_S, BACK_OFF_S, RECOVER_S = 1.5, 0.25, 2.0
OVERSHOOT = 1.1
LEAST_SWING_RAD = 0.01
ASTRAY_RAD = 0.4  # from its target


class Sweep(Skill):
    """Each joint's target is a sine of its own, under the gains that it walks with. A biped crouches for it."""

    hangs = True

    def __init__(self, manifest: SweepManifest, anatomy: Anatomy, ports: Ports, period_s: float, source: str) -> None:
        where = f"{source}: joints (for the robot {anatomy.name})"
        names = [match_name(name, anatomy.joints, "joint", where) for name in manifest.joints or anatomy.joints]
        if not anatomy.chain:
            raise InputError(f"{source}: {anatomy.name} cannot tell that it hangs. Run `gaitd chain` on its file.")
        joints = [anatomy.joints[name] for name in names]
        move = replace(manifest.moves[0], keyframes=(Keyframe(seconds=manifest.seconds, pose_rad=(0.0,) * len(names)),))
        gains = tuple(PolicyJoint(name=name, kp=own.kp, kd=own.kd) for name, own in zip(names, joints, strict=True))
        keyframes = KeyframesManifest(version=manifest.version, joints=gains, moves=(move,))
        super().__init__(keyframes, None, anatomy, ports, period_s, source)
        low_rad, high_rad = np.transpose([joint.range_rad for joint in joints])
        self._names, self._seconds = names, manifest.seconds
        clear_rad = _keeping_feet_apart(anatomy.chain, dict.fromkeys(names, manifest.amplitude_rad))
        self._swing_rad = np.clip((high_rad - low_rad) / 2 - STOP_MARGIN_RAD, 0, [*clear_rad.values()])
        room_rad = np.minimum(self._swing_rad + STOP_MARGIN_RAD, (high_rad - low_rad) / 2)
        self._centres_rad = np.array([low_rad + room_rad, high_rad - room_rad])
        if len(anatomy.feet) == 2 and len(names) == len(anatomy.joints):
            for place, joint in enumerate(joints):
                if bend_rad := CROUCH * (joint.lowered_rad - joint.rise_rad):
                    self._centres_rad[:, place] = np.clip(joint.rise_rad + bend_rad, *self._centres_rad[:, place])
        self._speed_rad_s = np.minimum([SPEED_SHARE * joint.max_speed_rad_s for joint in joints], MAX_SPEED_RAD_S)
        self._lead_rad = np.array([TORQUE_SHARE * joint.max_torque_nm / joint.kp for joint in joints])
        self._highest_hz = min(HIGHEST_HZ, 1 / (6 * period_s))
        self._stagger = GOLDEN * np.arange(len(names))
        self._waves = np.zeros((3, len(names)))  # each one's phase, its share of the full swing, and its joint's mean
        self.memory = {**self.memory, "waves": self._waves}

    def take_over(self, move: int, sent: JointCommand) -> None:
        self.reset(move)
        self._held_rad[:] = sent.pos_rad
        self._waves[0], self._waves[1], self._waves[2] = 0, 1, self._ports.state.joint_pos_rad[self._driven]

    def step(self) -> None:
        command, (phase_rad, share, mean_rad), dt = self._ports.command, self._waves, self.period_s
        time_s, measured_rad = self._playing[1] * dt, self._ports.state.joint_pos_rad[self._driven]
        self._playing[1] += 1
        self.parameters[0] = min(time_s / self._seconds, 1)
        rising = np.abs((time_s / CYCLE_S + self._stagger) % 1 * 2 - 1)
        rate_rad_s = math.tau * LOWEST_HZ * (self._highest_hz / LOWEST_HZ) ** rising
        phase_rad += rate_rad_s * dt
        mean_rad += (measured_rad - mean_rad) * dt / MEAN_S
        wide = np.abs(measured_rad - mean_rad) > OVERSHOOT * self._swing_rad
        share += np.where(wide, -share * dt / BACK_OFF_S, (1 - share) * dt / RECOVER_S)

        eased = np.clip(min(time_s, self._seconds - time_s) / EASE_S, 0, 1)
        held_rad = self._held_rad[self._driven]
        centre_rad = held_rad + min(time_s / EASE_S, 1) * (np.clip(held_rad, *self._centres_rad) - held_rad)
        swing_rad = eased * share * np.minimum(self._swing_rad, self._speed_rad_s / rate_rad_s)
        wanted_rad = centre_rad + swing_rad * np.sin(phase_rad)
        gentle_rad = np.clip(wanted_rad, measured_rad - self._lead_rad, measured_rad + self._lead_rad)
        command.pos_rad = self._held_rad
        command.pos_rad[self._driven] = np.clip(gentle_rad, centre_rad - swing_rad, centre_rad + swing_rad)
        command.kp, command.kd = self._gains.T

    def has_corridor(self, move: int) -> bool:
        return False  # so the robot file's limit on tilt holds

    def strays(self) -> str | None:
        off_rad = np.abs(self._ports.state.joint_pos_rad - self._ports.command.pos_rad)[self._driven]
        return f"{self._names[off_rad.argmax()]} far from its target" if off_rad.max() > ASTRAY_RAD else None


def _keeping_feet_apart(chain: Chain, swings_rad: dict[str, float]) -> dict[str, float]:
    """Narrow the swing that moves each foot furthest sideways, so that the foot stays on its own side of the body."""
    for foot in chain.feet:
        levers_m = {
            link.joint: float(np.abs(np.cross(link.axis, np.subtract(foot.points_m, link.anchor_m))[:, 1]).max())
            for link in map(chain.links.__getitem__, chain.path_to(foot.link))
            if link.joint in swings_rad
        }
        room_m = (min(abs(point[1]) for point in foot.points_m) - foot.radius_m) / OVERSHOOT
        for joint in sorted(levers_m, key=levers_m.__getitem__, reverse=True):
            over_m = sum(levers_m[each] * swings_rad[each] for each in levers_m) - room_m
            if over_m > 1e-9 and levers_m[joint]:
                swings_rad[joint] = max(swings_rad[joint] - over_m / levers_m[joint], LEAST_SWING_RAD)
    return swings_rad
