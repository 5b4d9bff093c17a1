"""Count the swings in which a leg meets an obstacle's face."""

import mujoco
import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.hexapod.cpg import Cpg
from gaitd.policies.hexapod.hexapod_policy import build_legs
from gaitd.runtime.robot import Robot

Flags = NDArray[np.bool_]
FACE = 0.7  # the most that a face's normal points up: it is steeper than 45 degrees
NORMAL, STRONGEST = 1 << 5, 2  # a contact sensor's data, and which contact it gives


class Strikes:
    def __init__(self, count: int) -> None:
        self.total = np.zeros(count)
        self._struck = np.zeros((count, 6), bool)  # in this swing

    def reset(self, rows: NDArray[np.intp]) -> None:
        self.total[rows] = self._struck[rows] = 0

    def add(self, cpg: Cpg, at_face: Flags) -> None:
        swinging = cpg.phase < 1 - cpg.duty[..., None]
        self.total += (at_face & swinging & ~self._struck).sum(axis=1)
        self._struck = (self._struck | at_face) & swinging


def add_leg_sensors(spec: mujoco.MjSpec, robot: Robot) -> None:
    """For a batch, whose contacts cannot be read: the normal of each leg's strongest one."""
    for index, joint in enumerate(build_legs(robot.anatomy).joints[::3]):
        hip = spec.joint(spec.actuators[joint].target).parent
        hip.name = hip.name or f"leg_{index}"
        kind, settings = mujoco.mjtSensor.mjSENS_CONTACT, (NORMAL, STRONGEST, 1)
        spec.add_sensor(type=kind, objtype=mujoco.mjtObj.mjOBJ_XBODY, objname=hip.name, intprm=settings)


def sensed_faces(readings: NDArray[np.float64]) -> Flags:
    normals = readings.reshape(-1, 6, 3)
    at_face: Flags = np.hypot(normals[..., 0], normals[..., 1]) > np.sqrt(1 - FACE**2)
    return at_face


class TouchedFaces:
    """For one robot, from all of its contacts with the terrain."""

    def __init__(self, robot: Robot, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        hips = model.jnt_bodyid[model.actuator_trnid[list(build_legs(robot.anatomy).joints[::3]), 0]].tolist()
        leg_of = np.full(model.nbody, 6)
        for body in range(1, model.nbody):  # parents come first
            leg_of[body] = hips.index(body) if body in hips else leg_of[model.body_parentid[body]]
        self._data, self._leg_of_geom, self._is_ground = data, leg_of[model.geom_bodyid], model.geom_bodyid == 0

    def __call__(self) -> Flags:
        contact, at_face = self._data.contact, np.zeros(7, bool)
        if len(geoms := contact.geom[np.abs(contact.frame[:, 2]) < FACE]):
            at_face[self._leg_of_geom[geoms[self._is_ground[geoms].any(axis=1)]]] = True
        return at_face[None, :6]
