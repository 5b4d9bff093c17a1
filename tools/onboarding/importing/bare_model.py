"""Work out a robot file from a model alone, for a robot that has no policy yet."""

from pathlib import Path

from msgspec.structs import replace

from gaitd.kernels.schema.body import Joint
from gaitd.kernels.schema.errors import InputError
from gaitd.onboarding.importing.holding import find_holding
from gaitd.onboarding.importing.import_policy import write_folder
from gaitd.onboarding.importing.model_facts import model_files, read_model, robot_name
from gaitd.onboarding.importing.robot_file import FULL_TURN_RAD, LEAST_SPEED_RAD_S
from gaitd.onboarding.importing.robot_text import TITLE, robot_table
from gaitd.onboarding.importing.stance import Stance
from gaitd.policies.importers.sources import POLICY, ROBOT
from gaitd.policies.manifest_text import document
from gaitd.runtime.robot import Robot, load_robot

FULL_TORQUE_AT_RAD = 0.6  # of error. That gives a Go2 hip a kp of 40, and published networks use 20 to 40
DAMPING_S = 0.025  # kd / kp
# How far the torso sinks from its highest, for the pose that the walk is learned around.
FLAT_FOOTED_DROP, POINT_FOOTED_DROP = 0.03, 0.2


def write_robot(model_path: Path, folder: Path) -> Path:
    """The robot file and a copy of the model. A robot file that is there is kept: it may have been edited."""
    model, files = model_files(model_path)
    if (folder / ROBOT).exists():
        if Path(load_robot(folder / ROBOT).model or "").name != Path(model).name:
            raise InputError(f"{folder / ROBOT}: it is for another model than {model_path}. Choose another --out.")
    else:
        robot, verdict = _derive(model_path)
        notes = [
            TITLE,
            f"Assumed: kp gives the rated torque at {FULL_TORQUE_AT_RAD:g} rad of error, "
            f"and kd is {DAMPING_S:g} s times kp; a motor with no rated speed does {LEAST_SPEED_RAD_S:g} rad/s.",
            f"Assumed: {verdict}.",
        ]
        files[ROBOT] = document(robot_table(robot) | {"policy": POLICY, "model": model}, notes).encode()
    write_folder(folder, files, force=False, fix="Choose another --out.")
    return folder / ROBOT


def _derive(path: Path) -> tuple[Robot, str]:
    facts = read_model(path)
    joints = {}
    for name in facts.joints.actuated or facts.joints.hinges:
        if name not in facts.max_torque_nm:
            raise InputError(
                f"{path}: {name} has no rated torque, from which its gains would come. Give it an `effort` in a URDF "
                "or an `actuatorfrcrange` in MJCF, or write a robot file."
            )
        low_rad, high_rad = (round(limit_rad, 6) for limit_rad in facts.range_rad.get(name, FULL_TURN_RAD))
        kp = round(facts.max_torque_nm[name] / FULL_TORQUE_AT_RAD, 2)
        joints[name] = Joint(
            control="impedance",
            range_rad=(low_rad, high_rad),
            max_torque_nm=facts.max_torque_nm[name],
            max_speed_rad_s=facts.max_speed_rad_s.get(name, LEAST_SPEED_RAD_S),
            kp=kp,
            kd=round(kp * DAMPING_S, 3),
            rise_rad=min(max(0.0, low_rad), high_rad),
        )
    robot = Robot(version=1, name=robot_name(path), joints=joints)
    stance = Stance(robot, path)
    if (pose_rad := stance.balanced(FLAT_FOOTED_DROP if stance.flat_footed else POINT_FOOTED_DROP)) is None:
        raise InputError(f"{path}: no crouch was found from its joints' zeros. Write a robot file with rise_rad.")
    posed = {name: replace(joints[name], rise_rad=float(rad)) for name, rad in zip(joints, pose_rad, strict=True)}
    robot = replace(robot, joints=posed)
    holding = find_holding(robot, Stance(robot, path), path)
    return holding.robot, holding.verdict.replace("the policy's default pose", "a balanced crouch")
