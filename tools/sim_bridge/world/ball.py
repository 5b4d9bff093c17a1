"""A ball in a MuJoCo scene, for one robot or a batch."""

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gaitd.kernels.schema.football import SLOWING_M_S2, Football
from gaitd.sim_bridge.world.readout import Floats

NAME = "gaitd_ball"
OWN_BIT = 1 << 30  # of collisions. The first bit is the ground's, which all that is solid meets
# For each unit of mass. A contact lasts 30 ms, which any timestep of ours resolves, and gives back 0.6 of the speed.
STIFFNESS, DAMPING = 1e4, 32.0
FRICTION = 0.6


def add_ball(spec: mujoco.MjSpec, ball: Football, place_m: tuple[float, float] = (100, 0)) -> None:
    """Add it last, so that the robot keeps its places in every array. `BallInModel.slow` is its rolling resistance."""
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    for geom in spec.geoms:
        if geom.name in paired or geom.type == mujoco.mjtGeom.mjGEOM_PLANE:
            geom.conaffinity |= OWN_BIT
    body = spec.worldbody.add_body(name=NAME, pos=(*place_m, ball.radius_m), explicitinertial=True)
    body.mass, body.inertia, body.ipos = ball.mass_kg, [0.4 * ball.mass_kg * ball.radius_m**2] * 3, (0, 0, 0)
    # All of these are set, because a model's own defaults apply to whatever is added to it.
    body.add_freejoint(name=NAME)
    body.add_geom(
        name=NAME,
        type=mujoco.mjtGeom.mjGEOM_SPHERE,
        size=(ball.radius_m, 0, 0),
        pos=(0, 0, 0),
        contype=1 | OWN_BIT,
        conaffinity=1,
        condim=3,
        priority=max(geom.priority for geom in spec.geoms) + 1,
        friction=(FRICTION, 0, 0),
        solref=(-STIFFNESS, -DAMPING),
        solimp=(0.95, 0.95, 0.001, 0.5, 2),
        margin=0,
        gap=0,
        group=0,
        rgba=(1, 0.45, 0.1, 1),
    )


class BallInModel:
    """Views of the ball in `qpos` and `qvel`, which may have a leading axis. Positions and speeds are the world's."""

    def __init__(self, model: mujoco.MjModel, qpos: Floats, qvel: Floats) -> None:
        joint = model.joint(NAME)
        self.geom, self.radius_m = int(model.geom(NAME).id), float(model.geom(NAME).size[0])
        self._qpos, self._qvel = qpos[..., joint.qposadr[0] :][..., :7], qvel[..., joint.dofadr[0] :][..., :6]
        self.position_m, self.velocity_m_s = self._qpos[..., :3], self._qvel[..., :3]
        self.spin_rad_s = self._qvel[..., 3:]  # in its own frame

    def place(self, place_m: ArrayLike, velocity_m_s: ArrayLike = (0, 0), rows: NDArray[np.intp] | None = None) -> None:
        """On level ground, at rest or rolling. Both are x and y."""
        at = (...,) if rows is None else (rows,)
        self._qpos[*at, :2], self._qpos[*at, 2:] = place_m, (self.radius_m, 1, 0, 0, 0)
        self._qvel[*at, :] = 0
        self._qvel[*at, :2] = velocity_m_s
        self._qvel[*at, 3:5] = np.asarray(velocity_m_s)[..., ::-1] * (-1, 1) / self.radius_m

    def slow(self, elapsed_s: float) -> None:
        """Call it once a period. MuJoCo's own rolling friction is a pyramid, which bends a diagonal roll."""
        speed_m_s = np.hypot(self._qvel[..., :1], self._qvel[..., 1:2])
        loss_m_s = SLOWING_M_S2 * elapsed_s
        self._qvel *= 1 - loss_m_s / np.maximum(speed_m_s, loss_m_s) * (1, 1, 0, 1, 1, 1)
