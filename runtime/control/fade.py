"""Let a robot go limp slowly, before power goes."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.control.blend import blend
from gaitd.kernels.control.state import JointCommand
from gaitd.kernels.schema.body import Joint
from gaitd.runtime.control.transitions import FADE_S

GIVE_UP_RAD = 0.5  # a limb that the floor holds further off its target stops straining for it


class Fade:
    def __init__(self, joints: Collection[Joint], origin: JointCommand) -> None:
        self._origin, self._limp = origin, JointCommand(len(joints), origin.batch)
        self._limp.kd = [joint.kd for joint in joints]
        self._is_servo = np.array([joint.control == "position" for joint in joints])

    def start(self, sent: JointCommand, measured_rad: NDArray[np.float64]) -> None:
        self._origin.data[:] = sent.data
        self._origin.pos_rad = sent.pos_rad.clip(measured_rad - GIVE_UP_RAD, measured_rad + GIVE_UP_RAD)

    def step(self, elapsed_s: float, wanted: JointCommand) -> None:
        self._limp.pos_rad = self._origin.pos_rad
        blend(self._origin, self._limp, elapsed_s / FADE_S, wanted)
        wanted.kp = np.where(self._is_servo, self._origin.kp, wanted.kp)
