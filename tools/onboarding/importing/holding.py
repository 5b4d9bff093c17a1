"""Find gains and poses in which a robot stands with no policy: after rising, while frozen, and on its way down."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from gaitd.kernels.control.blend import blend
from gaitd.kernels.control.state import JointCommand
from gaitd.onboarding.importing.stance import Array, Stance
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.world.mishaps import weaken
from gaitd.sim_bridge.world.world import World

# Hold gains are these multiples of gravity's stiffness. A leg's joints are springs in series, so 1 would topple.
STIFFNESS_MARGINS = (5, 10)
# How far the torso sinks for the rest pose, deepest first. A biped that crouches deeply has little balance left.
DROPS = (0.55, 0.45, 0.35, 0.25, 0.15, 0.1, 0.05)
MAX_BIPED_DROP = 0.15
RISE_DROP = 0.01  # leaves straight legs room to shift the weight
NUDGE_M_S = 0.1
MAX_TILT_RAD = 0.15
PERIOD_S = 0.02
SLOPE_DEG, WEAK = 3, 0.7  # what a biped should hold on, facing any way, and the share of its ratings to do it with
CIRCLE_S = 10.0  # in which the slope turns through every direction. Any faster, and the robot would resonate


@dataclass(frozen=True)
class Holding:
    robot: Robot
    verdict: str
    torque_nm: Array  # the most that each joint needed


def find_holding(robot: Robot, stance: Stance, model_path: Path) -> Holding:
    """Tries the policy's default pose before a rebalanced one, soft gains before stiff, and deep rests first."""
    for hard in (True, False)[not stance.flat_footed :]:
        for described, rise_rad, own in _rises(robot, stance, model_path):
            for margin in STIFFNESS_MARGINS:
                upright = _posed(robot, stance, margin, rise_rad, rise_rad)
                if (upright_nm := _torques_to_hold(upright, model_path, hard)) is None:
                    continue
                verdict = f"rise_rad is {described}, held with hold_kp at {margin} times gravity's stiffness"
                verdict += f", also on {SLOPE_DEG} degrees" if hard else " on level ground only" * stance.flat_footed
                for drop in DROPS:
                    rest_rad = None if own.flat_footed and drop > MAX_BIPED_DROP else own.balanced(drop)
                    if rest_rad is not None:
                        low = _posed(robot, stance, margin, rise_rad, rest_rad)
                        if (low_nm := _torques_to_hold(low, model_path, hard)) is not None:
                            return Holding(low, f"{verdict}; rest_rad lowers the torso by {drop:.0%}", low_nm)
                return Holding(upright, f"{verdict}; no lower pose was stable, so it rests in that one too", upright_nm)
    default_rad = np.array([joint.rise_rad for joint in robot.joints.values()])
    motion = replace(robot.motion, settle_s=0.0, stands_unaided=False, needs_support=True)
    return Holding(
        replace(_posed(robot, stance, STIFFNESS_MARGINS[0], default_rad, default_rad), motion=motion),
        "no pose was found in which the model stands without the policy. So the policy follows the rise at once, the "
        "robot is never frozen, and it needs support while it rises and when power goes",
        stance.load_nm,
    )


def _rises(robot: Robot, stance: Stance, model_path: Path) -> Iterator[tuple[str, Array, Stance]]:
    """A default pose may have its soles aslant, since a network is free to lean."""
    yield "the policy's default pose", np.array([joint.rise_rad for joint in robot.joints.values()]), stance
    if (rebalanced_rad := stance.balanced(RISE_DROP)) is not None:
        yield "the default pose, rebalanced", rebalanced_rad, stance
    if (level_rad := stance.levelled()) is not None:
        level = Stance(_posed(robot, stance, 0, level_rad, level_rad), model_path)
        yield "the default pose, with level soles", level_rad, level
        if (rebalanced_rad := level.balanced(RISE_DROP)) is not None:
            yield "the default pose, with level soles and rebalanced", rebalanced_rad, level


def _posed(robot: Robot, stance: Stance, margin: float, rise_rad: Array, rest_rad: Array) -> Robot:
    # Sideways, a biped stands on its two legs as on springs, so its hips and knees must be as stiff as its ankles.
    loads_nm = np.where(stance.in_leg & stance.flat_footed, stance.load_nm[stance.in_leg].max(), stance.load_nm)
    joints = {}
    for (name, joint), load_nm, rise, rest in zip(robot.joints.items(), loads_nm, rise_rad, rest_rad, strict=True):
        low_rad, high_rad = joint.range_rad
        rise, rest = (min(max(round(float(angle), 3), low_rad), high_rad) + 0.0 for angle in (rise, rest))
        joints[name] = replace(joint, rise_rad=rise, rest_rad=None if rest == rise else rest)
        if (hold_kp := round(margin * float(load_nm))) > joint.kp:
            # Damping grows with the root of stiffness, which keeps the damping ratio.
            hold_kd = round(joint.kd * (hold_kp / joint.kp) ** 0.5, 2)
            joints[name] = replace(joints[name], hold_kp=float(hold_kp), hold_kd=hold_kd)
    return replace(robot, joints=joints)


def _torques_to_hold(robot: Robot, model_path: Path, hard: bool) -> Array | None:
    """Out of the harness: nudged both ways when risen, then lowered, still, and raised again. None if it fails.

    If `hard`, its motors are weak, and the floor tilts every way in both poses.
    """
    world, joints = World(robot, model_path, "flat"), robot.joints.values()
    risen, lowered, command = (JointCommand(len(joints)) for _ in range(3))
    risen.pos_rad, lowered.pos_rad = zip(*((joint.rise_rad, joint.lowered_rad) for joint in joints), strict=True)
    for pose in (risen, lowered):
        pose.kp, pose.kd = zip(*(joint.hold_gains for joint in joints), strict=True)
    peak_nm = np.zeros(len(joints))
    weaken(world, WEAK if hard else 1)

    def move(
        start: JointCommand,
        end: JointCommand,
        seconds: float,
        wait_s: float,
        nudge_m_s: float = 0.0,
        tilts: bool = False,
    ) -> bool:
        world.push((nudge_m_s, 0, 0))
        for tick in range(round((seconds + wait_s) / PERIOD_S)):
            blend(start, end, tick * PERIOD_S / seconds, command)
            command.set_powered(True)
            if tilts:
                turns = tick * PERIOD_S / seconds
                world.tilt_floor(math.radians(SLOPE_DEG) * min(8 * turns, 1, 8 * (1 - turns)), 1.35 * math.tau * turns)
            world.apply(command)
            world.advance(PERIOD_S)
            if not world.harnessed:
                np.maximum(peak_nm, np.abs(world.data.actuator_force), out=peak_nm)
            if world.fell or world.tilt_rad > MAX_TILT_RAD:
                return False
        return True

    holds = (
        move(lowered, risen, 0.5, 1.0)
        and move(risen, risen, 1.0, 0.0, NUDGE_M_S)
        and move(risen, risen, 1.0, 0.0, -NUDGE_M_S)
        and (not hard or move(risen, risen, CIRCLE_S, 0.0, tilts=True))
        and move(risen, lowered, robot.motion.lower_s, 0.5)
        and world.harness is not None
        and world.harness.is_at_rest(command.pos_rad, world.torso_qvel)
        and (not hard or move(lowered, lowered, CIRCLE_S, 0.0, tilts=True))
        and move(lowered, risen, robot.motion.rise_s, 0.5)
    )
    return peak_nm if holds else None
