"""Tell a fall from lying down, by how fast the head comes down. Like the harness, it sees nothing of the controller."""

import mujoco
import numpy as np

HARD_M_S = 1.0
UP_SHARE, UP_RAD = 0.85, 0.3  # of the head's standing height, and the most tilt
LOW_SHARE = 0.45
STILL_M_S, STILL_S = 0.05, 0.5


def head_of(model: mujoco.MjModel, data: mujoco.MjData, torso_id: int) -> int:
    """The robot's highest geom, as it is posed. One that is only drawn may be gone from another copy of the model."""
    own = model.body_rootid[model.geom_bodyid] == torso_id
    solid = own & ((model.geom_contype | model.geom_conaffinity) != 0)
    upper = solid if data.geom_xpos[solid, 2].max(initial=-np.inf) > data.xpos[torso_id, 2] else own
    return int(np.where(upper, data.geom_xpos[:, 2], -np.inf).argmax())


class Descent:
    """`data` must be posed standing, with its lowest point at `floor_m`."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, torso_id: int, floor_m: float) -> None:
        self._data, self._head = data, head_of(model, data, torso_id)
        self._head_m = data.geom_xpos[self._head]
        self._standing_m = float(self._head_m[2]) - floor_m
        self.reset()

    def reset(self, lying: bool = False) -> None:
        self._last_m = self._head_m.copy()
        self.peak_m_s = 0.0  # of the head, downwards. Whoever measures a motion sets it to zero first
        self._since_up_m_s, self._still_s, self.lying = 0.0, 0.0, lying

    @property
    def hard(self) -> bool:
        """Whether it has come down fast since it was last up. What it does once it lies is no fall."""
        return not self.lying and self._since_up_m_s > HARD_M_S

    @property
    def is_low(self) -> bool:
        return bool(self._head_m[2] < LOW_SHARE * self._standing_m)

    def update(self, elapsed_s: float, tilt_rad: float, down: bool) -> None:
        velocity_m_s = (self._head_m - self._last_m) / elapsed_s
        self._last_m[:] = self._head_m
        sinking_m_s = -float(velocity_m_s[2])
        self.peak_m_s, self._since_up_m_s = max(self.peak_m_s, sinking_m_s), max(self._since_up_m_s, sinking_m_s)
        if tilt_rad < UP_RAD and not down and self._head_m[2] > UP_SHARE * self._standing_m:
            self._since_up_m_s, self.lying = 0.0, False
        self._still_s = (self._still_s + elapsed_s) * (down and float(velocity_m_s @ velocity_m_s) < STILL_M_S**2)
        self.lying |= self._still_s >= STILL_S
