"""A biped's limbs, found from its model, and the poses that can be worked out from their geometry."""

import mujoco
import numpy as np

from gaitd.kernels.schema.errors import InputError
from gaitd.policies.skills.pitching import Pitching
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.batch.legs import MIRROR, find_legs
from gaitd.sim_bridge.world.readout import Floats
from gaitd.sim_bridge.world.skeleton import Skeleton

CENTRAL_M = 0.01
ARM_JOINTS = 4  # a shoulder and an elbow. Wrists are too weak to push with
IDLE_M_RAD = 0.01  # a joint that adds less reach than this stays where it is
FOLDED_RAD, DEEP_RAD = 2.1, 1.8  # a knee that folds further than the first puts the weight behind the heels
IK_STEPS, NUDGE_RAD = 12, 1e-3
INSIDE_RAD = 0.08  # of each range, for a target. A joint that reaches its stop can trip its drive


class Limbs:
    """A pose has an angle for each joint of the robot file, and joints are named by their places in it."""

    def __init__(self, robot: Robot, model: mujoco.MjModel, where: object) -> None:
        self.names = names = list(robot.joints)
        self.rise_rad = np.array([joint.rise_rad for joint in robot.joints.values()])
        low_rad, high_rad = np.transpose([joint.range_rad for joint in robot.joints.values()])
        self.low_rad = np.minimum(low_rad + INSIDE_RAD, self.rise_rad)
        self.high_rad = np.maximum(high_rad - INSIDE_RAD, self.rise_rad)
        self.legs = legs = find_legs(robot, model, where)[0]
        self.leg = [names.index(name) for name in legs[0].joints]
        pitching = Pitching(robot.chain, names)
        if len(legs) != 2 or not len(pitching.sides):
            raise InputError(f"{where}: the search needs two legs that each pitch at a hip, a knee and an ankle.")
        left = [each[pitching.sides.argmax()] for each in (pitching.hips, pitching.knees, pitching.ankles)]
        self.hip, self.knee, self.ankle = (int(np.abs(pitches).argmax()) for pitches in left)
        # For each joint of both legs, 1 if it turns the toes down and -1 if it turns them up.
        self.pitches = np.sign((pitching.hips + pitching.knees + pitching.ankles).sum(axis=0))
        self.ankles = {names[joint]: self.pitches[joint] for joint in np.abs(pitching.ankles).argmax(axis=1)}

        self.skeleton = skeleton = Skeleton(model, robot.joints, where)
        data = self._pose(self.rise_rad)
        self._soles_m = [(leg.sole_m - data.xpos[leg.bodies[-1]]) @ self._axes(leg.bodies[-1]) for leg in legs]
        self._level_foot = self._axes(legs[0].bodies[-1]).copy()
        joint_of = {hinge: names.index(drive.joint) for hinge, drive in skeleton.drives.items()}
        self.twin, self.sign = np.arange(len(names)), np.ones(len(names))
        for hinge, joint in joint_of.items():
            twin, alignment = self._twin_of(hinge)
            if joint_of[twin] != joint or twin == hinge:
                self.twin[joint], self.sign[joint] = joint_of[twin], np.sign(alignment)
        self.on_right = [hinge for hinge in joint_of if data.xanchor[hinge, 1] < -CENTRAL_M]
        on_left = [hinge for hinge in joint_of if data.xanchor[hinge, 1] > CENTRAL_M]
        arm = sorted(hinge for hinge in on_left if joint_of[hinge] not in self.leg)
        self.arm = [joint_of[hinge] for hinge in arm[:ARM_JOINTS]]
        self.central = [hinge for hinge in joint_of if hinge not in (*on_left, *self.on_right)]
        self.trunk = [joint_of[hinge] for hinge in self.central]
        if arm:
            geoms = np.flatnonzero([arm[0] in skeleton.path_to(body) for body in model.geom_bodyid if body])
            geoms += np.count_nonzero(model.geom_bodyid == 0)
            self._hand = max(geoms, key=lambda geom: np.linalg.norm(data.geom_xpos[geom] - data.xanchor[arm[0]]))

    def mirrored(self, pose_rad: Floats) -> Floats:
        flipped_rad: Floats = self.rise_rad + self.sign * (pose_rad - self.rise_rad)[..., self.twin]
        return flipped_rad

    def symmetric(self, pose_rad: Floats) -> Floats:
        """The right limbs copy the left ones."""
        right = [self.twin[joint] for joint in (*self.leg, *self.arm)]
        pose_rad = pose_rad.copy()
        pose_rad[..., right] = self.mirrored(pose_rad)[..., right]
        return pose_rad

    def within_range(self, pose_rad: Floats) -> Floats:
        return pose_rad.clip(self.low_rad, self.high_rad)

    def level_pitch_rad(self, pose_rad: Floats) -> float:
        """The body's pitch when it stands in this pose on level soles."""
        up = self._foot_turn(pose_rad)[:, 2]
        return float(np.arctan2(-up[0], up[2]))

    def bent(self, pose_rad: Floats, hip_rad: float, knee_rad: float, ankle_rad: float) -> Floats:
        """With the legs flexed this far from the rise pose, as in a squat, or as far as they go."""
        pose_rad, joints = pose_rad.copy(), [self.hip, self.knee, self.ankle]
        pose_rad[joints] = self.rise_rad[joints] + self.pitches[joints] * (-hip_rad, knee_rad, -ankle_rad)
        return self.symmetric(self.within_range(pose_rad))

    def reaching(self, forward: float, left: float, up: float, start_rad: Floats | None = None) -> Floats:
        """The rise pose or this one, with the left arm stretched in this direction and the right one its mirror."""
        pose_rad = start_rad = self.rise_rad if start_rad is None else start_rad
        for step_rad in np.repeat([0.2, 0.05], [15, 4]):
            for joint in self.arm:
                options_rad = self.within_range(
                    pose_rad + np.outer([0, -step_rad, step_rad], np.eye(len(pose_rad))[joint])
                )
                reach_m = [self._pose(each).geom_xpos[self._hand] @ (forward, left, up) for each in options_rad]
                pose_rad = options_rad[np.argmax(reach_m - IDLE_M_RAD * np.abs(options_rad - start_rad).sum(axis=1))]
        return self.symmetric(pose_rad)

    def squat(
        self, pose_rad: Floats, knee_rad: float, pitch_rad: float, toes_out_rad: float = 0.0, width: float = 1.0
    ) -> Floats:
        """With the weight over the middle of level soles, which are `width` times as far apart as in the rise pose.

        The knees' flexion, the body's pitch and the turn of the toes are met as nearly as that allows.
        """
        knee_rad = abs(self.bent(pose_rad, 0, knee_rad, 0) - self.rise_rad)[self.knee]
        knee_rad = DEEP_RAD if knee_rad > FOLDED_RAD else knee_rad
        pose_rad = self.bent(pose_rad, pitch_rad + knee_rad / 2, knee_rad, knee_rad / 2)
        wanted = np.array(
            [0, 0, width * self.legs[0].sole_m[:, 1].mean(), pose_rad[self.knee], pitch_rad, toes_out_rad]
        )
        weights = np.array([3, 30 / self.legs[0].length_m, 5 / self.legs[0].length_m, 1, 0.5, 0.5])
        nudges_rad = self.symmetric(pose_rad + NUDGE_RAD * np.eye(len(pose_rad))[self.leg]) - pose_rad
        for _ in range(IK_STEPS):
            now, *nudged = (weights * (self._stance(pose_rad + each) - wanted) for each in (0, *nudges_rad))
            slopes = (nudged - now).T / NUDGE_RAD
            at_stop = (self.within_range(pose_rad - 1e-6 * np.sign(now @ slopes) @ nudges_rad) == pose_rad)[self.leg]
            slopes *= ~at_stop
            step_rad = np.linalg.solve(slopes.T @ slopes + 0.05 * np.eye(len(self.leg)), -now @ slopes)
            pose_rad = self.within_range(pose_rad + step_rad.clip(-0.2, 0.2) @ nudges_rad / NUDGE_RAD)
        return pose_rad

    def soles_m(self, pose_rad: Floats) -> Floats:
        """The corners of both soles, in the body's frame."""
        data, feet = self._pose(pose_rad), [leg.bodies[-1] for leg in self.legs]
        return np.vstack([data.xpos[f] + own @ self._axes(f).T for f, own in zip(feet, self._soles_m, strict=True)])

    def _stance(self, pose_rad: Floats) -> Floats:
        """The left sole's roll, the weight's lead over it, its place to the left, the knee, the pitch, and its turn."""
        turn, pitch_rad, skeleton = self._foot_turn(pose_rad), self.level_pitch_rad(pose_rad), self.skeleton
        sole_m, forward = self.soles_m(pose_rad)[: len(self._soles_m[0])], (np.cos(pitch_rad), 0, np.sin(pitch_rad))
        masses_kg = skeleton.model.body_mass[skeleton.bodies]
        weight_m = np.average(skeleton.data.xipos[skeleton.bodies], axis=0, weights=masses_kg)
        lead_m = weight_m @ forward - ((sole_m @ forward).min() + (sole_m @ forward).max()) / 2
        return np.array(
            [turn[1, 2], lead_m, sole_m[:, 1].mean(), pose_rad[self.knee], pitch_rad, np.arcsin(turn[1, 0])]
        )

    def _foot_turn(self, pose_rad: Floats) -> Floats:
        """The rotation of the left foot from the rise pose, in the body's frame."""
        self._pose(pose_rad)
        return self._axes(self.legs[0].bodies[-1]) @ self._level_foot.T

    def _twin_of(self, hinge: int) -> tuple[int, float]:
        """The hinge that a mirror shows in its place, and the cosine between their axes there."""
        skeleton, data = self.skeleton, self.skeleton.data
        alignments = data.xaxis @ (data.xaxis[hinge] * -MIRROR)

        def depth(each: int) -> int:
            return len(skeleton.path_to(skeleton.model.jnt_bodyid[each]))

        def unlikeness(other: int) -> float:
            apart_m = np.linalg.norm(data.xanchor[other] - data.xanchor[hinge] * MIRROR)
            return float(10 * apart_m - abs(alignments[other]) + abs(depth(other) - depth(hinge)))

        twin = hinge if abs(data.xanchor[hinge, 1]) <= CENTRAL_M else min(skeleton.drives, key=unlikeness)
        return twin, alignments[twin]

    def _pose(self, pose_rad: Floats) -> mujoco.MjData:
        self.skeleton.pose(dict(zip(self.names, pose_rad, strict=True)))
        return self.skeleton.data

    def _axes(self, body: int) -> Floats:
        axes: Floats = self.skeleton.data.xmat[body].reshape(3, 3)
        return axes
