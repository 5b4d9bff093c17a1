"""Each robot's own ground in a batch: a floor that tilts, and boxes that move, with no model compiled again."""

from collections.abc import Sequence

import mujoco
import numpy as np
from mujoco.batch import Batch
from numpy.typing import NDArray

from gaitd.sim_bridge.world.readout import Floats
from gaitd.sim_bridge.world.terrain import MAX_BOXES, Box

SPARE = Box((0.0, 0.0, -100.0), (0.1, 0.1, 0.1))
GROUP = 5  # of geoms, for rays to see the ground alone
LEVEL = (1.0, 0.0, 0.0, 0.0)


def with_movable_ground(spec: mujoco.MjSpec, boxes: int = MAX_BOXES) -> mujoco.MjModel:
    spec = spec.copy()
    for index in range(boxes):
        spec.worldbody.add_geom(
            name=f"terrain_{index}",
            type=mujoco.mjtGeom.mjGEOM_BOX,
            pos=np.add(SPARE.centre_m, (index, 0, 0)),  # in a row, so that MuJoCo's tree of bounds groups neighbours
            size=SPARE.half_size_m,
            contype=1,
            conaffinity=1,
        )
    spec.compiler.discardvisual = True
    model = spec.compile()
    model.geom_sameframe[model.geom_bodyid == 0] = 0
    model.geom_group[:] = GROUP * (model.body_weldid[model.geom_bodyid] == 0)
    return model


class Ground:
    def __init__(self, batch: Batch) -> None:
        self._batch, model = batch, batch.model
        self._floor = np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE)[0]
        self._boxes = [geom for geom in range(model.body_geomnum[0]) if model.geom(geom).name.startswith("terrain_")]
        # The world's nodes in the tree of bounds come first. This says which geoms lie under each.
        self._under = np.zeros((model.body_bvhnum[0], model.body_geomnum[0]), bool)
        for node in reversed(range(len(self._under))):
            if (geom := model.bvh_nodeid[node]) >= 0:
                self._under[node, geom] = True
            else:
                self._under[node] = self._under[model.bvh_child[node]].any(axis=0)
        self.is_flat = np.ones(batch.nsim, bool)

    def lay(self, row: int, boxes: Sequence[Box] = (), floor_quat_wxyz: Sequence[float] = LEVEL) -> None:
        """The floor turns about the origin."""
        is_flat = not boxes and floor_quat_wxyz == LEVEL
        if is_flat and self.is_flat[row]:
            return
        self.is_flat[row] = is_flat
        fields = ("geom_pos", "geom_quat", "geom_size", "geom_aabb", "geom_rbound", "bvh_aabb")
        centre_m, quat, size_m, bounds_m, radius_m, tree_m = (self._batch.expand(name)[row] for name in fields)
        quat[self._floor] = floor_quat_wxyz
        for geom, box in zip(self._boxes, [*boxes, *[SPARE] * MAX_BOXES], strict=False):
            centre_m[geom], quat[geom], size_m[geom] = box.centre_m, box.quat_wxyz, box.half_size_m
        bounds_m[self._boxes, 3:] = size_m[self._boxes]
        radius_m[self._boxes] = np.linalg.norm(size_m[self._boxes], axis=1)

        count = self._under.shape[1]
        axes = np.empty((count, 3, 3))
        for geom in range(count):
            mujoco.mju_quat2Mat(axes[geom].reshape(9), quat[geom])
        middle_m = centre_m[:count] + np.einsum("gij,gj->gi", axes, bounds_m[:count, :3])
        half_m = np.einsum("gij,gj->gi", np.abs(axes), bounds_m[:count, 3:])
        low_m = np.where(self._under[..., None], middle_m - half_m, np.inf).min(axis=1)
        high_m = np.where(self._under[..., None], middle_m + half_m, -np.inf).max(axis=1)
        tree_m[: len(low_m)] = np.hstack([high_m + low_m, high_m - low_m]) / 2

    def below(self, points_m: Floats, ids: NDArray[np.intp]) -> tuple[Floats, Floats]:
        """The height and the normal of the ground under each of these rows' points, which must be above it."""
        groups = np.arange(mujoco.mjNGROUP) == GROUP
        distance_m, _, normal = self._batch.ray(points_m, (0, 0, -1), groups, ids=ids, normal=True)
        return points_m[..., 2] - distance_m, normal
