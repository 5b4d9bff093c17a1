"""The robot in 3D, posed from its own sensors."""

import mujoco
import numpy as np
import trimesh
import viser

from gaitd.analysis.signals import Array
from gaitd.kernels.control.state import roll_pitch_yaw
from gaitd.kernels.schema.chain import Chain
from gaitd.kernels.schema.football import football_for

ALERT = (235, 45, 45)
BALL = (255, 115, 25)
BONE = (150, 158, 172)
BONE_RADIUS_M = 0.015
MAX_HULL_POINTS = 400
GRID_M = 1.0
MAX_STEP_M = 0.25  # between two frames; more is a jump in time
AIRBORNE_SHARE = 0.08  # of the robot's size: how far above the floor it is then drawn
NO_MODEL = '<mujoco><worldbody><body><freejoint/><geom type="box" size=".25 .15 .06"/></body></worldbody></mujoco>'


class Figure:
    """Few robots know where they are, so the figure stays in the middle and the floor slides under its lowest point.

    Without a model it is a box that shows the attitude.
    """

    def __init__(self, scene: viser.SceneApi, model: mujoco.MjModel | None, chain: Chain | None = None) -> None:
        self._model = model = model or mujoco.MjModel.from_xml_string(NO_MODEL)
        self._data = mujoco.MjData(model)
        joint_ids = model.actuator_trnid[:, 0]
        self._qpos_index, self._joint_bodies = model.jnt_qposadr[joint_ids], model.jnt_bodyid[joint_ids]
        self._torso = model.body_rootid[self._joint_bodies[0]] if model.nu else 1
        self._torso_qpos = model.jnt_qposadr[model.body_jntadr[self._torso]]
        self._data.qpos[self._torso_qpos : self._torso_qpos + 3] = 0
        self._frames: dict[int, viser.FrameHandle] = {}
        points = []
        for body in np.flatnonzero(model.body_rootid == self._torso).tolist():
            self._frames[body] = scene.add_frame(f"/{body}", show_axes=False)
            for number, (colour, mesh) in enumerate(_shapes(model, body).items()):
                scene.add_mesh_simple(f"/{body}/{number}", mesh.vertices, mesh.faces, color=colour)
                hull = mesh.vertices[:: 1 + len(mesh.vertices) // MAX_HULL_POINTS]
                points.append(np.column_stack([np.full(len(hull), body), hull]))
        self._point_bodies, self._points = np.vstack(points)[:, 0].astype(int), np.vstack(points)[:, 1:]
        self._previous = world = self._pose()
        self._floor_m = np.zeros(2)
        size_m = float(np.linalg.norm(np.ptp(world, axis=0)))
        self._airborne_m = size_m * AIRBORNE_SHARE
        self._alert = scene.add_icosphere("/alert", size_m * 0.05, color=ALERT, opacity=0.6, visible=False)
        self._ball_m = football_for(chain).radius_m
        self._balls = [
            scene.add_icosphere(f"/{name}", self._ball_m, color=BALL, opacity=opacity, visible=False)
            for name, opacity in (("ball", None), ("sighting", 0.35))
        ]
        self._floor = scene.add_grid(
            "/floor",
            infinite_grid=True,
            cell_size=GRID_M / 5,
            section_size=GRID_M,
            cell_color=(214, 220, 229),
            section_color=(170, 180, 196),
            fade_distance=6 * size_m,
            fade_from="origin",
            shadow_opacity=0.2,
        )
        self._size_m, self._middle_m = size_m, max(np.ptp(world[:, 2]) * 0.47, 0.1)

    def aim(self, camera: viser.CameraHandle) -> None:
        camera.fov = 0.6
        camera.position = (1.35 * self._size_m, -1.15 * self._size_m, self._middle_m + 0.55 * self._size_m)
        camera.look_at = (0, 0, self._middle_m)

    def show(
        self, quat_wxyz: Array, joint_pos_rad: Array, position_m: Array, at_fault: int | None, airborne: bool = False
    ) -> None:
        """A value that is NaN stays as it was."""
        qpos, start = self._data.qpos, self._torso_qpos
        if np.isfinite(quat_wxyz).all():
            qpos[start + 3 : start + 7] = quat_wxyz
        if self._model.nu:
            qpos[self._qpos_index] = np.where(np.isfinite(joint_pos_rad), joint_pos_rad, qpos[self._qpos_index])
        world = self._pose()
        lowest = world[:, 2].argmin()
        slid_m = (world - self._previous)[lowest, :2]
        if np.isfinite(position_m).all():
            self._floor_m = -position_m[:2]
        elif np.abs(slid_m).max() < MAX_STEP_M:
            self._floor_m += slid_m
        self._previous = world
        self._floor.position = np.append(self._floor_m % GRID_M, 0)
        origins = self._data.xpos - (0, 0, world[lowest, 2] - airborne * self._airborne_m)
        for body, frame in self._frames.items():
            frame.position, frame.wxyz = origins[body], self._data.xquat[body].copy()
        self._alert.visible = at_fault is not None and self._model.nu > 0
        if self._alert.visible:
            self._alert.position = origins[self._joint_bodies[at_fault]]

    @property
    def torso_qpos(self) -> Array:
        """The position and the attitude at which it was last shown."""
        return np.concatenate([self._frames[self._torso].position, self._data.xquat[self._torso]])

    def show_ball(self, true_m: Array, seen_m: Array) -> None:
        """After `show`. The ball is solid, and its last sighting is faint. Each is hidden if it is NaN."""
        yaw_rad = roll_pitch_yaw(self._data.xquat[self._torso])[2]
        turn = trimesh.transformations.rotation_matrix(yaw_rad, (0, 0, 1))[:3, :3]
        for ball, place_m in zip(self._balls, (true_m, np.append(seen_m, self._ball_m)), strict=True):
            ball.visible = bool(np.isfinite(place_m).all())
            if ball.visible:
                ball.position = turn @ place_m

    def _pose(self) -> Array:
        """Where the surface points are, with the torso at the origin."""
        data, bodies = self._data, self._point_bodies
        mujoco.mj_kinematics(self._model, data)
        turned = np.einsum("nij,nj->ni", data.xmat.reshape(-1, 3, 3)[bodies], self._points)
        return np.asarray(data.xpos[bodies] + turned)


def _shapes(model: mujoco.MjModel, body: int) -> dict[tuple[int, int, int], trimesh.Trimesh]:
    """One mesh for each colour, in the body's frame. A body with nothing to draw gets bones to its children."""
    geoms = np.flatnonzero(model.geom_bodyid == body)
    visible = geoms[model.geom_group[geoms] < 3]  # by convention, higher groups are for collisions
    shapes: dict[tuple[int, int, int], list[trimesh.Trimesh]] = {}
    for geom in visible if len(visible) else geoms:
        if mesh := _mesh(model, int(geom)):
            material = model.geom_matid[geom]
            red, green, blue, _ = (model.geom_rgba[geom] if material < 0 else model.mat_rgba[material]) * 255
            placed = mesh.apply_transform(trimesh.transformations.quaternion_matrix(model.geom_quat[geom]))
            shapes.setdefault((int(red), int(green), int(blue)), []).append(
                placed.apply_translation(model.geom_pos[geom])
            )
    if not shapes:
        ends = [end for end in model.body_pos[model.body_parentid == body] if end.any()]
        bones = [trimesh.creation.cylinder(BONE_RADIUS_M * 0.7, segment=[(0, 0, 0), end], sections=12) for end in ends]
        shapes[BONE] = [trimesh.creation.icosphere(2, BONE_RADIUS_M), *bones]
    return {colour: trimesh.util.concatenate(meshes) for colour, meshes in shapes.items()}


def _mesh(model: mujoco.MjModel, geom: int) -> trimesh.Trimesh | None:
    size, kinds, make = model.geom_size[geom], mujoco.mjtGeom, trimesh.creation
    match kinds(model.geom_type[geom]):
        case kinds.mjGEOM_SPHERE:
            return make.icosphere(2, size[0])
        case kinds.mjGEOM_ELLIPSOID:
            return make.icosphere(3).apply_scale(size)
        case kinds.mjGEOM_CAPSULE:
            return make.capsule(2 * size[1], size[0], count=(20, 20))
        case kinds.mjGEOM_CYLINDER:
            return _faceted(make.cylinder(size[0], 2 * size[1], sections=32))
        case kinds.mjGEOM_BOX:
            return _faceted(make.box(2 * size))
        case kinds.mjGEOM_MESH:
            mesh = model.mesh(model.geom_dataid[geom])
            vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
            return trimesh.Trimesh(vertices, model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]], process=False)
    return None


def _faceted(mesh: trimesh.Trimesh) -> trimesh.Trimesh:
    """The browser smooths across shared vertices, which would round sharp edges."""
    mesh.unmerge_vertices()
    return mesh
