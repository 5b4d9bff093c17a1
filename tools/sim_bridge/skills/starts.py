"""Where a move begins: standing as a gait leaves a robot, or lying as a fall does."""

import itertools
import math
from collections import defaultdict
from pathlib import Path

import mujoco
import numpy as np

from gaitd.kernels.bus.wiring import quat_from_rpy
from gaitd.policies.moves import Posture
from gaitd.runtime.control.posture import posture_of
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.skills.limbs import Limbs
from gaitd.sim_bridge.skills.search_model import build_model
from gaitd.sim_bridge.skills.tries import Start
from gaitd.sim_bridge.world.readout import Floats, Readout
from gaitd.sim_bridge.world.world import World

# Gaits leave a robot in many stances.
STAGGER_RAD = 0.08  # of each hip, with one foot ahead of the other
KNEE_RAD, TOES_OUT_RAD, WIDTH = (0.0, 0.7), (-0.12, 0.12), (0.85, 1.3)  # from the rise pose, and the last times its own
PITCH_RAD = (-0.02, 0.06)
EACH = 24  # lying starts of one kind
ASTRAY_RAD = 0.6
PUSH = 1.5  # in m/s, for a robot whose torso is 1 m up
CLEARANCE = 0.01  # of a leg's length, for shapes that are drawn larger
SETTLE_S, TIPPING_S = 1.5, 0.6
SIDES: tuple[Posture, Posture] = ("left_side", "right_side")


class Starts:
    def __init__(self, robot: Robot, model_path: Path | None, limbs: Limbs, seed: int, slope_rad: float) -> None:
        self._slope_rad = slope_rad  # the steepest
        self._robot, self._model_path, self._limbs = robot, model_path, limbs
        self._random = np.random.default_rng([seed, 2])
        self._lying: dict[Posture | None, list[Start]] = defaultdict(list)

    def draw(self, posture: Posture, count: int, symmetric: bool, level: bool = False) -> list[Start]:
        """Their slopes go evenly round the compass."""
        turn = self._random.uniform(0, math.tau) + np.arange(count) * math.tau / count
        slopes_rad = (not level) * self._slope_rad * np.transpose([np.sin(turn) * (not symmetric), np.cos(turn)])
        slopes_rad *= self._random.uniform(0, 1, (count, 1)) ** (0.25 if posture == "standing" else 1)
        if posture == "standing":
            return [self._standing(roll_rad, pitch_rad, symmetric) for roll_rad, pitch_rad in slopes_rad]
        if not self._lying:
            self._drop()
        lying = self._lying[posture][: 1 if symmetric else None]
        picks = self._random.integers(len(lying), size=count)
        return [lying[pick]._replace(slope_rad=tuple(slope)) for pick, slope in zip(picks, slopes_rad, strict=True)]

    def _standing(self, roll_rad: float, pitch_rad: float, symmetric: bool) -> Start:
        limbs, uniform = self._limbs, self._random.uniform
        pose_rad = limbs.squat(limbs.rise_rad, *(uniform(*ends) for ends in (KNEE_RAD, PITCH_RAD, TOES_OUT_RAD, WIDTH)))
        lean_rad = limbs.level_pitch_rad(pose_rad) - pitch_rad  # the ankles take up the slope
        ankles, hips = ([joint, limbs.twin[joint]] for joint in (limbs.ankle, limbs.hip))
        stagger_rad = np.array([1, -1]) * uniform(-STAGGER_RAD, STAGGER_RAD) * (not symmetric)
        pose_rad[ankles] += limbs.pitches[ankles] * (pitch_rad - stagger_rad)
        pose_rad[hips] += limbs.pitches[hips] * stagger_rad
        height_m = limbs.legs[0].radius_m - (limbs.soles_m(pose_rad) @ (-np.sin(lean_rad), 0, np.cos(lean_rad))).min()
        return Start(np.array([0, 0, height_m, *quat_from_rpy(0.0, lean_rad, 0.0)]), pose_rad, (roll_rad, pitch_rad))

    def add(self, torso_qpos: Floats, pose_rad: Floats, side: Posture | None = None) -> None:
        """One more way to lie on a level floor. A robot that starts on its `side` may be tipping onto its back."""
        posture = posture_of(torso_qpos[3:], self._robot.safety.max_tilt_rad)
        posture = side if side and posture == "face_up" else posture
        raised_m = torso_qpos[2] + CLEARANCE * self._limbs.legs[0].length_m
        self._lying[posture].append(Start(np.array([0, 0, raised_m, *torso_qpos[3:]]), pose_rad))

    def _drop(self) -> None:
        """The first of each posture is symmetric. The rest are laid with their limbs astray, or pushed over."""
        robot, limbs, uniform = self._robot, self._limbs, self._random.uniform
        world = World(robot, self._model_path, "flat")  # which only places it, since its limbs may not collide
        model = build_model(robot, self._model_path, limbs, range(len(limbs.names)), half=False)
        data, readout = mujoco.MjData(model), Readout(model)
        torso_qpos = data.qpos[readout.torso_qpos]
        kp, kd = np.transpose([(joint.kp, joint.kd) for joint in robot.joints.values()])

        def put(start: Start) -> None:
            mujoco.mj_resetData(model, data)
            torso_qpos[:], data.qpos[readout.qpos_index] = start.torso_qpos, start.pose_rad

        def run(seconds: float, powered: bool) -> None:
            model.actuator_gainprm[:, 0], model.actuator_biasprm[:, 1:3] = powered * kp, np.c_[powered * -kp, -kd]
            mujoco.mj_step(model, data, round(seconds / model.opt.timestep))

        postures: tuple[Posture, ...] = ("face_down", "face_up", *SIDES)
        for posture, astray_rad in itertools.product(postures, np.linspace(0, ASTRAY_RAD, EACH)):
            world.lay(posture, limbs.within_range(limbs.rise_rad + astray_rad * uniform(-1, 1, len(kp))))
            put(Start(world.torso_qpos, world.joint_pos_rad))
            run(uniform(0.1, TIPPING_S) if posture in SIDES else SETTLE_S, False)
            self.add(torso_qpos, data.qpos[readout.qpos_index], posture if posture in SIDES else None)
        for heading_rad in np.linspace(0, math.tau, 3 * EACH):
            put(start := self._standing(0, 0, False))
            data.ctrl[:] = start.pose_rad
            data.ctrl[[*limbs.leg, *limbs.twin[limbs.leg]]] += uniform(-ASTRAY_RAD, ASTRAY_RAD, 2 * len(limbs.leg))
            data.qvel[:2] = PUSH * math.sqrt(world.size_m) * np.array([math.cos(heading_rad), math.sin(heading_rad)])
            while posture_of(torso_qpos[3:], robot.safety.max_tilt_rad) == "standing" and data.time < SETTLE_S:
                run(0.04, True)
            run(SETTLE_S, False)
            self.add(torso_qpos, data.qpos[readout.qpos_index])
