"""Turn a robot file and a MuJoCo model, ours or the user's, into a scene that can be simulated."""

import sys
from pathlib import Path

import mujoco

from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.files import is_path, match_name, read_bytes
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.world.model_limits import MAX_MODEL_BYTES, check_size
from gaitd.sim_bridge.world.motors import STRENGTH, check_numbers, number
from gaitd.sim_bridge.world.scenery import lay_ground
from gaitd.sim_bridge.world.urdf import is_urdf, parse_urdf

SHIPPED = Path(__file__).parent / "models"
MAX_DEGREES_OF_FREEDOM = 1000
MAX_TIMESTEP_S = 0.005  # stiff position control is unstable beyond it
MIN_SOLVER_ITERATIONS = 50  # models tuned for a GPU allow one, which cannot carry the harness
STAND_IN_KG_M2 = 0.01
DEFAULT_ARMATURE_KG_M2 = 0.01  # for a model that gives none: light links chatter under PD control without it
HARD_CONTACT_S = 0.005  # a time constant, for such a model too

# MuJoCo would print its warnings on standard output, and leave a log file in the user's folder.
mujoco.set_mju_user_warning(lambda message: print(f"MuJoCo: {message}", file=sys.stderr))


def model_file(robot: Robot, model_path: Path | None = None) -> Path:
    if model_path is not None:
        return model_path
    if robot.model is None:
        raise InputError(f"{robot.name} has no MuJoCo model. Pass --model F, or set `model` in its robot file.")
    if is_path(robot.model):
        return Path(robot.model)
    shipped = sorted(path.stem for path in SHIPPED.glob("*.xml"))
    return SHIPPED / f"{match_name(robot.model, shipped, 'model', f'{robot.name}: model')}.xml"


def load_spec(path: Path) -> mujoco.MjSpec:
    """The model as its file has it, known to compile."""
    check_size(path)
    content = read_bytes(path, MAX_MODEL_BYTES)
    name = str(path) if path.suffix == ".xml" else f"{path}.xml"  # MuJoCo picks its parser by this exact ending
    try:
        spec = parse_urdf(content, path) if is_urdf(content) else mujoco.MjSpec.from_file(name, include={name: content})
        _join_root_joints(spec)
        model = spec.compile()
        if model.nv <= MAX_DEGREES_OF_FREEDOM:
            mujoco.mj_forward(model, mujoco.MjData(model))  # compiling does not look for contacts, which may not fit
    except InputError:
        raise
    except (ValueError, MemoryError, mujoco.FatalError) as error:
        cause = " ".join(str(error).split()).removeprefix("Error: ").rstrip(".")
        raise InputError(f"{path}: MuJoCo cannot load it: {cause}. Give a valid MJCF or URDF file.") from None
    if model.nv > MAX_DEGREES_OF_FREEDOM:
        raise InputError(
            f"{path}: too large to simulate: {model.nv} degrees of freedom, and the limit is {MAX_DEGREES_OF_FREEDOM}. "
            "Give a model of the robot alone."
        )
    check_numbers(model, path)
    return spec


def robot_spec(robot: Robot, path: Path) -> mujoco.MjSpec:
    """The model, with a stand-in for each motor that it is known to lack, as a model of the legs lacks the arms'."""
    spec = load_spec(path)
    hinges = {joint.name.casefold(): joint for joint in spec.joints}
    known = [hinges[name.casefold()] for name in robot.joints if name.casefold() in hinges]
    for name, joint in robot.joints.items():
        if known and not joint.in_model and name.casefold() not in hinges:
            body = torso_of(spec, known[0].name).add_body(mass=1e-3, inertia=(1e-6,) * 3, explicitinertial=True)
            body.add_joint(
                name=name, axis=(0, 0, 1), armature=STAND_IN_KG_M2, limited=mujoco.mjtLimited.mjLIMITED_FALSE
            )
    return spec


def build_spec(robot: Robot, model_path: Path | None = None, *, keep_scenery: bool = False) -> mujoco.MjSpec:
    """The robot on a floor, with one position actuator per joint, in the robot file's order and under its names."""
    path = model_file(robot, model_path)
    spec = robot_spec(robot, path)
    hinges = [joint.name for joint in spec.joints if joint.type == mujoco.mjtJoint.mjJNT_HINGE and joint.name]
    where = f"{path}: looking for the joints of {robot.name}"
    targets = [match_name(name, hinges, "hinge joint", where) for name in robot.joints]
    _free_the_torso(spec, targets[0])
    _hold_unlisted_joints(spec, set(hinges) - set(targets))
    for element in (*spec.keys, *spec.sensors, *spec.actuators):
        spec.delete(element)
    model = spec.compile()
    modelled = [target for target, joint in zip(targets, robot.joints.values(), strict=True) if joint.in_model]
    if untuned := not any(spec.joint(target).armature for target in modelled):
        for target in targets:
            spec.joint(target).armature = DEFAULT_ARMATURE_KG_M2
    for (name, joint), target in zip(robot.joints.items(), targets, strict=True):
        strength = number(model, STRENGTH + target, 1.0)
        most_nm = joint.max_torque_nm * min(strength, 1)  # a servo may be stiffer than its file says, but no stronger
        actuator = spec.add_actuator(name=name, target=target, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        actuator.set_to_position(kp=strength * joint.kp, kv=strength * joint.kd)
        actuator.gear[0] = 1
        actuator.ctrllimited = mujoco.mjtLimited.mjLIMITED_FALSE  # networks aim past the range to get torque
        actuator.forcelimited = mujoco.mjtLimited.mjLIMITED_TRUE
        actuator.forcerange = (-most_nm, most_nm)
    lay_ground(spec, solid_geoms(model), model, keep_scenery)
    if untuned:
        _harden_contacts(spec)
    spec.option.timestep = min(spec.option.timestep, MAX_TIMESTEP_S)
    spec.option.iterations = max(spec.option.iterations, MIN_SOLVER_ITERATIONS)
    spec.option.ls_iterations = max(spec.option.ls_iterations, MIN_SOLVER_ITERATIONS)
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST  # stable under the actuators' damping
    return spec


def torso_of(spec: mujoco.MjSpec, joint_name: str) -> mujoco.MjsBody:
    """The body at the root of the tree that holds this joint. The IMU is taken to be fixed to it."""
    body = spec.joint(joint_name).parent
    while body.parent.name != spec.worldbody.name:
        body = body.parent
    return body


def solid_geoms(model: mujoco.MjModel) -> list[int]:
    """Those that can collide with anything."""
    solid = (model.geom_contype | model.geom_conaffinity) != 0
    solid[model.pair_geom1] = solid[model.pair_geom2] = True
    return [geom for geom in range(model.ngeom) if solid[geom]]


def _harden_contacts(spec: mujoco.MjSpec) -> None:
    """MuJoCo's default contact gives for 20 ms, which is much of a quick hop. Floors are harder than that."""
    default = list(mujoco.MjSpec().default.geom.solref)
    for geom in spec.geoms:
        if list(geom.solref) == default:
            geom.solref[0] = HARD_CONTACT_S


def _join_root_joints(spec: mujoco.MjSpec) -> None:
    """Three slides with a ball, or with three hinges, are a free joint spelt out."""
    kinds = mujoco.mjtJoint
    for body in spec.worldbody.bodies:
        turns = [joint.type for joint in body.joints if joint.type != kinds.mjJNT_SLIDE]
        if len(body.joints) - len(turns) == 3 and turns in ([kinds.mjJNT_BALL], [kinds.mjJNT_HINGE] * 3):
            start = int(spec.compile().jnt_qposadr[body.joints[0].id])
            poses = [(key.name, list(key.qpos)) for key in spec.keys]
            names, width = {joint.name for joint in body.joints} - {""}, 6 + (len(turns) == 1)
            users = [own for own in spec.actuators if own.target in names] + [
                own for own in spec.sensors if own.objname in names
            ]
            for element in (*spec.keys, *users, *body.joints):
                spec.delete(element)
            body.add_freejoint()
            for name, qpos in poses:
                spec.add_key(name=name, qpos=qpos and [*qpos[:start], 0, 0, 0, 1, 0, 0, 0, *qpos[start + width :]])


def _free_the_torso(spec: mujoco.MjSpec, joint_name: str) -> None:
    torso = torso_of(spec, joint_name)
    if not torso.joints:
        torso.add_freejoint()
    elif torso.joints[0].type != mujoco.mjtJoint.mjJNT_FREE:
        raise InputError(
            f"model {spec.modelname!r}: body {torso.name!r} is jointed to the world. "
            "Put the robot under one torso body that has a <freejoint/>."
        )


def _hold_unlisted_joints(spec: mujoco.MjSpec, unlisted: set[str]) -> None:
    """A motor that the robot file leaves out would otherwise flop about."""
    for name in sorted(unlisted & {actuator.target for actuator in spec.actuators}):
        spec.add_equality(
            type=mujoco.mjtEq.mjEQ_JOINT, objtype=mujoco.mjtObj.mjOBJ_JOINT, name1=name, data=[0.0] * mujoco.mjNEQDATA
        )
