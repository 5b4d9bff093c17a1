"""The values that identification finds, and the model files that hold them."""

from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.world.motors import DELAY, STRENGTH, Motors, set_number
from gaitd.sim_bridge.world.readout import Floats, Readout
from gaitd.sim_bridge.world.scene import build_spec, robot_spec, torso_of

OF_JOINTS = ("armature", "damping", "friction_loss", "strength")


@dataclass(frozen=True, kw_only=True)
class Values:
    """Arrays of joints follow the robot file's order."""

    delay_s: float  # from a sample until the command that answers it acts
    armature: Floats  # kg m^2
    damping: Floats  # N m s / rad
    friction_loss: Floats  # N m
    strength: Floats
    torso_kg: float
    centre_m: Floats  # of the torso's mass, in its frame


def values_of(model: mujoco.MjModel) -> Values:
    """Of a model from `build_spec`."""
    readout, motors = Readout(model), Motors(model)
    dofs, torso = readout.qvel_index, model.body(readout.torso_id)
    return Values(
        delay_s=motors.delay_s,
        armature=model.dof_armature[dofs],
        damping=model.dof_damping[dofs],
        friction_loss=model.dof_frictionloss[dofs],
        strength=motors.strength,
        torso_kg=float(torso.mass[0]),
        centre_m=torso.ipos.copy(),
    )


def with_values(robot: Robot, model_path: Path, values: Values) -> mujoco.MjSpec:
    """The model as its file has it, but for these values."""
    hinges = [actuator.target for actuator in build_spec(robot, model_path).actuators]
    spec = robot_spec(robot, model_path)
    torso = torso_of(spec, hinges[0])
    compiled = spec.compile().body(torso.id)
    set_number(spec, DELAY, values.delay_s)
    for place, hinge in enumerate(hinges):
        joint = spec.joint(hinge)
        joint.armature, joint.frictionloss = values.armature[place], values.friction_loss[place]
        joint.damping[0] = values.damping[place]
        set_number(spec, STRENGTH + hinge, values.strength[place])
    torso.explicitinertial, torso.fullinertia = True, np.full(6, np.nan)
    torso.ialt.type, torso.iquat = mujoco.mjtOrientation.mjORIENTATION_QUAT, compiled.iquat
    torso.mass, torso.ipos = values.torso_kg, values.centre_m
    torso.inertia = compiled.inertia * values.torso_kg / compiled.mass
    return spec


def model_text(spec: mujoco.MjSpec, model_path: Path) -> str:
    """MJCF that loads from any folder. Meshes and textures stay where `model_path` has them."""
    if any(part.file for part in (*spec.meshes, *spec.textures, *spec.hfields)) and not spec.assets:
        folder = model_path.absolute().parent
        spec.meshdir, spec.texturedir = str(folder / spec.meshdir), str(folder / spec.texturedir)
    return str(spec.to_xml())
