"""What MJCF has no words for: how late and how strong a robot's motors are. A model holds them as custom numbers."""

import math

import mujoco
import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.schema.errors import InputError

DELAY = "gaitd_delay_s"
STRENGTH, NO_LOAD_SPEED = "gaitd_strength/", "gaitd_no_load_rad_s/"  # each followed by a hinge's name
RANGES = {DELAY: (0.0, 0.2), STRENGTH: (0.05, 20.0), NO_LOAD_SPEED: (0.1, 1000.0)}


def check_numbers(model: mujoco.MjModel, where: object) -> None:
    hinges = {model.joint(index).name for index in range(model.njnt)}
    for number in map(model.numeric, range(model.nnumeric)):
        if not number.name.casefold().startswith(("gaitd_delay", "gaitd_strength", "gaitd_no_load")):
            continue
        kind, slash, hinge = number.name.partition("/")
        if kind + slash not in RANGES or (slash and hinge not in hinges):
            raise InputError(
                f"{where}: the custom number {number.name} means nothing. "
                f"Use {DELAY}, or {STRENGTH} or {NO_LOAD_SPEED} with the exact name of a joint."
            )
        low, high = RANGES[kind + slash]
        if len(number.data) != 1 or not low <= number.data[0] <= high:
            raise InputError(f"{where}: {number.name} is out of range. Give one number from {low:g} to {high:g}.")


def set_number(spec: mujoco.MjSpec, name: str, value: float) -> None:
    (spec.numeric(name) or spec.add_numeric(name=name, size=1)).data = [value]


def number(model: mujoco.MjModel, name: str, default: float) -> float:
    index = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_NUMERIC, name)
    return default if index < 0 else float(model.numeric(index).data[0])


class Motors:
    """In the order of the model's actuators, whose gains and limits `build_spec` has scaled by their strength.

    Strength is the share of the torque that a motor is asked for which reaches its joint. The motor does not know it,
    and reports what it was asked for.
    """

    def __init__(self, model: mujoco.MjModel) -> None:
        joints = model.actuator_trnid[:, 0]
        self._model, self._dofs = model, model.jnt_dofadr[joints]
        hinges = [model.joint(joint).name for joint in joints]
        self.is_measured = number(model, DELAY, -1) >= 0  # so that it stands for one real robot
        self.delay_s = number(model, DELAY, 0.0)
        self.strength = np.array([number(model, STRENGTH + hinge, 1.0) for hinge in hinges])
        self._no_load_rad_s = np.array([number(model, NO_LOAD_SPEED + hinge, math.inf) for hinge in hinges])
        self.fade_with_speed = bool(np.isfinite(self._no_load_rad_s).any())
        self._stall_nm = model.actuator_forcerange.copy()

    def limit_torque(self, qvel: NDArray[np.float64]) -> None:
        """Along the motion, the most torque falls evenly to nothing at the no-load speed."""
        used = np.outer(qvel[self._dofs] / self._no_load_rad_s, (-1, 1))
        self._model.actuator_forcerange[:] = self._stall_nm * np.clip(1 - used, 0, 1)
