"""What a user's MuJoCo model says about its joints, and which files it is made of."""

import os
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.files import read_bytes
from gaitd.onboarding.importing.survey import survey
from gaitd.policies.importers.model_joints import ModelJoints
from gaitd.policies.manifest import Range
from gaitd.sim_bridge.world.notes import notes_of
from gaitd.sim_bridge.world.scene import load_spec
from gaitd.sim_bridge.world.urdf import is_urdf, speed_ratings_rad_s

MAX_ASSET_BYTES = 256 << 20
FOLDER = "model"


@dataclass(frozen=True)
class ModelFacts:
    path: Path
    name: str
    joints: ModelJoints
    range_rad: dict[str, Range]  # of the joints that have one
    max_torque_nm: dict[str, float]  # likewise
    max_speed_rad_s: dict[str, float]
    notes: list[str]


def read_model(path: Path) -> ModelFacts:
    spec = load_spec(path)
    model = spec.compile()
    joints = [model.joint(index) for index in range(model.njnt)]
    hinges = {joint.id: joint.name for joint in joints if joint.type[0] == mujoco.mjtJoint.mjJNT_HINGE and joint.name}
    if not hinges:
        raise InputError(f"{path}: it has no named hinge joints. Give the robot's own MJCF or URDF file.")
    torques_nm = {
        name: [model.jnt_actfrcrange[index]] * int(model.jnt_actfrclimited[index]) for index, name in hinges.items()
    }
    for index in range(model.nu):
        if model.actuator_trntype[index] == mujoco.mjtTrn.mjTRN_JOINT and model.actuator_trnid[index, 0] in hinges:
            name, gear = hinges[model.actuator_trnid[index, 0]], model.actuator_gear[index, 0]
            if model.actuator_forcelimited[index]:
                torques_nm[name].append(gear * model.actuator_forcerange[index])
            if model.actuator_ctrllimited[index] and not model.actuator_biasprm[index].any():  # a torque motor
                torques_nm[name].append(gear * model.actuator_gainprm[index, 0] * model.actuator_ctrlrange[index])
    return ModelFacts(
        path,
        spec.modelname,
        survey(model, hinges),
        {name: tuple(model.jnt_range[index].tolist()) for index, name in hinges.items() if model.jnt_limited[index]},
        {name: float(np.abs(ranges).max(axis=1).min()) for name, ranges in torques_nm.items() if ranges},
        speed_ratings_rad_s(model),
        notes_of(spec),
    )


def model_files(path: Path) -> tuple[str, dict[str, bytes]]:
    """The new name of the model, and the contents of it and of its includes, meshes and textures by new name."""
    if is_urdf(read_bytes(path, MAX_ASSET_BYTES)):  # its packages do not travel, so it goes as MJCF
        spec = load_spec(path)
        main_name = f"{FOLDER}/" * bool(spec.meshes) + f"{path.stem}.xml"
        meshes = {f"{FOLDER}/{name}": bytes(content) for name, content in spec.assets.items()}
        return main_name, meshes | {main_name: spec.to_xml().encode()}
    main = Path(os.path.normpath(path.absolute()))
    parts = {main} | {Path(os.path.normpath(name)) for name in mujoco.mju_getXMLDependencies(str(main))}
    root = Path(os.path.commonpath([part.parent for part in parts]))
    folder = Path(FOLDER if len(parts) > 1 else "")
    files = {str(folder / part.relative_to(root)): read_bytes(part, MAX_ASSET_BYTES) for part in parts if part.exists()}
    return str(folder / main.relative_to(root)), files


def robot_name(model_path: Path) -> str:
    """Makers call most of their models scene.xml, in a folder that names the robot."""
    folder = model_path.absolute().parent.name.removesuffix("_description")
    return (folder if model_path.stem.lower() == "scene" and folder else model_path.stem)[:64]
