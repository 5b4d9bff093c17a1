"""The statics of a standing robot: the load on each joint, and balanced poses at other heights."""

from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.schema.errors import InputError
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.world.world import World

Array = NDArray[np.float64]
NEAR_FLOOR = 0.15  # of the torso's height: a default pose need not have all its feet level
SOLE_DEPTH = 0.03  # likewise
RANGE_MARGIN_RAD = 0.05
REACHED_WITHIN_M = 0.003
SOLE_LEVER_M = 0.2  # weighs a sole's tilt against its position
IK_STEPS = 60
LEVELLING_STEPS = 5
LEVEL_RAD, MAX_LEVELLING_RAD = 0.01, 0.3


class Stance:
    """Arrays of joints follow the robot file's order. The robot stands upright, in its rise pose."""

    def __init__(self, robot: Robot, model_path: Path) -> None:
        self._world = world = World(robot, model_path, "flat")
        self._model, self._data = model, data = world.model, world.data
        self._rise_rad = np.array([joint.rise_rad for joint in robot.joints.values()])
        self._range_rad = np.array([joint.range_rad for joint in robot.joints.values()])
        self.height_m, self._size_m = world.standing_height_m, world.size_m
        self._feet = self._find_feet()
        self._place(self._rise_rad, np.array([0, 0, self.height_m]))
        if not self._feet:
            raise InputError(f"{model_path}: nothing on the robot can touch the floor. Give its feet collision geoms.")
        self.flat_footed = len(self._feet) <= 2
        self._collisions = self._self_collisions()
        # A point of each foot, in its own frame and in the world's, and the way the foot faces.
        self._anchors = {
            body: (data.xmat[body].reshape(3, 3).T @ (point - data.xpos[body]), point, data.xquat[body].copy())
            for body, point in self._feet.items()
        }
        bodies = model.dof_bodyid[world.qvel_index]
        self.in_leg = np.array([any(body in self._chain(foot) for foot in self._feet) for body in bodies])
        self.load_nm = self._loads(bodies)

    def balanced(self, drop: float) -> Array | None:
        """A pose with the torso lower by this fraction, the feet flat where they are, and the weight between them."""
        pose_rad, torso_m = self._rise_rad.copy(), np.array([0, 0, self.height_m - drop * self._size_m])
        low_rad = np.minimum(self._range_rad[:, 0] + RANGE_MARGIN_RAD, self._rise_rad)
        high_rad = np.maximum(self._range_rad[:, 1] - RANGE_MARGIN_RAD, self._rise_rad)
        forward = self._model.body_dofadr[self._world.torso_id]
        free = [forward, forward + 1, *self._world.qvel_index[self.in_leg]]
        for _ in range(IK_STEPS):
            self._place(pose_rad, torso_m)
            error, jacobian = self._error()
            step = np.linalg.lstsq(jacobian[:, free], error, rcond=1e-3)[0]
            step *= min(1.0, 0.1 / max(np.abs(step).max(), 1e-9))
            torso_m[:2] += step[:2]
            pose_rad[self.in_leg] += step[2:]
            pose_rad = pose_rad.clip(low_rad, high_rad)
        reached = np.abs(error).max() < REACHED_WITHIN_M
        return pose_rad if reached and self._self_collisions() <= self._collisions else None

    def levelled(self) -> Array | None:
        """The rise pose with its soles as level as at the joints' zeros. None if they are so, or are far from it."""
        model, data = self._model, self._data
        self._place(np.zeros_like(self._rise_rad), np.zeros(3))
        normals = {body: data.xmat[body, 6:].copy() for body in self._feet}  # in each foot's frame
        dofs = list(self._world.qvel_index)
        pose_rad = self._rise_rad.copy()
        for body in self._feet if self.flat_footed else ():
            chain = self._chain(body)
            ankles = [place for place, dof in enumerate(dofs) if model.dof_bodyid[dof] in chain[:2]]
            for _ in range(LEVELLING_STEPS):
                self._place(pose_rad, np.zeros(3))
                angular = np.zeros((3, model.nv))
                mujoco.mj_jacBody(model, data, None, angular, body)
                turn_rad = np.cross(data.xmat[body].reshape(3, 3) @ normals[body], (0, 0, 1))
                pose_rad[ankles] += np.linalg.lstsq(angular[:2, np.take(dofs, ankles)], turn_rad[:2], rcond=1e-3)[0]
        moved_rad = np.abs(pose_rad - self._rise_rad).max()
        return pose_rad.clip(*self._range_rad.T) if LEVEL_RAD < moved_rad < MAX_LEVELLING_RAD else None

    def _place(self, pose_rad: Array, torso_m: Array) -> None:
        self._data.qpos[self._world.qpos_index] = pose_rad
        self._world.torso_qpos[:] = (*torso_m, 1, 0, 0, 0)
        mujoco.mj_fwdPosition(self._model, self._data)

    def _chain(self, body: int) -> list[int]:
        """The body and its ancestors."""
        return [body, *self._chain(self._model.body_parentid[body])] if body else []

    def _find_feet(self) -> dict[int, Array]:
        """The last link of each limb that reaches the floor, and the middle of its sole."""
        sunk_m = NEAR_FLOOR * self._size_m
        self._place(self._rise_rad, np.array([0, 0, self.height_m - sunk_m]))
        contact = self._data.contact
        touches: dict[int, list[Array]] = {}
        links = self._model.body_weldid[self._model.geom_bodyid[contact.geom]]  # a shin's cover is no second foot
        for bodies, point_m, gap_m in zip(links, contact.pos, contact.dist, strict=True):
            if bodies.min() == 0:
                touches.setdefault(int(bodies.max()), []).append(np.array([*point_m[:2], gap_m + sunk_m]))
        feet = {}
        for body, found in touches.items():
            if not any(body in self._chain(other)[1:] for other in touches):
                points_m = np.array(found)
                sole_m = points_m[points_m[:, 2] < points_m[:, 2].min() + SOLE_DEPTH * self._size_m]
                feet[body] = (sole_m.min(axis=0) + sole_m.max(axis=0)) / 2
        return feet

    def _loads(self, bodies: NDArray[np.intp]) -> Array:
        """The weight that each joint carries, times its distance: gravity's stiffness, and its largest moment."""
        model, data, torso = self._model, self._data, self._world.torso_id
        moments = model.body_subtreemass[:, None] * data.subtree_com
        mass_kg, moment = model.body_subtreemass[bodies], moments[bodies]
        # A leg's joint carries the rest of the robot, with the other legs' help. Any other carries what hangs from it.
        mass_kg = np.where(self.in_leg, model.body_subtreemass[torso] - mass_kg, mass_kg)
        moment = np.where(self.in_leg[:, None], moments[torso] - moment, moment)
        anchors_m = data.xanchor[model.dof_jntid[self._world.qvel_index]]
        lever = np.linalg.norm(moment - mass_kg[:, None] * anchors_m, axis=1)
        loads_nm: Array = np.linalg.norm(model.opt.gravity) * lever / np.where(self.in_leg, len(self._feet), 1)
        return loads_nm

    def _error(self) -> tuple[Array, Array]:
        model, data, torso = self._model, self._data, self._world.torso_id
        errors, rows = [], []
        for body, (local_m, goal_m, goal_quat) in self._anchors.items():
            point_m = data.xpos[body] + data.xmat[body].reshape(3, 3) @ local_m
            linear, angular = np.zeros((2, 3, model.nv))
            mujoco.mj_jac(model, data, linear, angular, point_m, body)
            errors.append(goal_m - point_m)
            rows.append(linear)
            if self.flat_footed:
                turn_rad = np.zeros(3)
                mujoco.mju_subQuat(turn_rad, goal_quat, data.xquat[body])
                errors.append(SOLE_LEVER_M * data.xmat[body].reshape(3, 3) @ turn_rad)
                rows.append(SOLE_LEVER_M * angular)
        centre = np.zeros((3, model.nv))
        mujoco.mj_jacSubtreeCom(model, data, centre, torso)
        errors.append((np.mean(list(self._feet.values()), axis=0) - data.subtree_com[torso])[:2])
        return np.concatenate(errors), np.concatenate([*rows, centre[:2]])

    def _self_collisions(self) -> set[tuple[int, int]]:
        pairs = self._model.geom_bodyid[self._data.contact.geom]
        return {(first, second) for first, second in pairs.tolist() if first and second}
