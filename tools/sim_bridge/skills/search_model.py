"""The models that a search runs on: the whole robot, or its left half, which is enough for a symmetric move."""

import itertools
from collections.abc import Collection
from pathlib import Path

import mujoco
import numpy as np
from msgspec.structs import replace

from gaitd.kernels.schema.body import Joint
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.batch.ground import with_movable_ground
from gaitd.sim_bridge.batch.simulator import COARSE_TIMESTEP_S
from gaitd.sim_bridge.batch.training_model import fuse, posed
from gaitd.sim_bridge.skills.limbs import Limbs
from gaitd.sim_bridge.world.falls import head_of
from gaitd.sim_bridge.world.scene import build_spec, solid_geoms

TIMESTEP_S = 0.004
FULL_TORQUE_RAD = 0.35  # off its target. An arm that is tuned to hang would fold under the body's weight
LOCKED_KG = 1e5
OUT_OF_PLANE = [1, 3, 5]  # of a free joint: sideways, roll and yaw
FORCE, STRONGEST = 2, 2  # a contact sensor's choice of data, and of contact
# Where each sensor's readings start.
HEAD, WEIGHT, SOLE, SOLE_UP, HEAD_LOAD, CLASH, MIRROR_CLASH = range(0, 21, 3)
MIRROR_BIT = 2
APART_M = 0.004  # the least from a limb to the plane of symmetry


def skill_gains(joint: Joint, in_arm: bool) -> tuple[float, float]:
    kp, kd = joint.hold_gains
    if not in_arm:
        return kp, kd
    stiffer = max(1.0, joint.max_torque_nm / FULL_TORQUE_RAD / kp)
    most_kd = joint.implied_torque_limit_nm / joint.max_speed_rad_s  # more would keep it below its rated speed
    return round(kp * stiffer, 1), round(min(kd * stiffer**0.5, most_kd), 2)


def with_skill_gains(robot: Robot, limbs: Limbs) -> Robot:
    arms = [*limbs.arm, *limbs.twin[limbs.arm]]
    gains = [skill_gains(joint, place in arms) for place, joint in enumerate(robot.joints.values())]
    joints = zip(robot.joints.items(), gains, strict=True)
    return replace(robot, joints={name: replace(joint, kp=kp, kd=kd) for (name, joint), (kp, kd) in joints})


def build_model(
    robot: Robot, model_path: Path | None, limbs: Limbs, moving: Collection[int], half: bool
) -> mujoco.MjModel:
    """Joints that are not `moving` are fixed in the rise pose. The limbs collide with each other, as real ones do."""
    spec = build_spec(with_skill_gains(robot, limbs), model_path)
    model = spec.compile()
    data = posed(model, dict(zip(limbs.names, limbs.rise_rad, strict=True)))
    for hinge, drive in limbs.skeleton.drives.items():
        data.qpos[model.jnt_qposadr[hinge]] = drive.offset_rad + drive.ratio * robot.joints[drive.joint].rise_rad
    mujoco.mj_kinematics(model, data)
    for index, body in enumerate(spec.bodies):
        body.name = body.name or f"body_{index}"
    _make_limbs_collide(spec, model, data, limbs)
    _add_sensors(spec, model, data, limbs)
    right = [model.jnt_bodyid[hinge] for hinge in limbs.on_right if half]
    gone = [spec.bodies[body] for body in right if not _is_under(model, model.body_parentid[body], right)]
    if half:
        _halve(spec, model, limbs)
    kept = [
        name for name in limbs.names if not _is_under(model, model.jnt_bodyid[model.actuator(name).trnid[0]], right)
    ]
    fuse(spec, model, data, [name for name in kept if limbs.names.index(name) not in moving])
    for body in gone:
        spec.delete(body)
    spec.option.timestep, spec.option.tolerance, spec.option.ls_tolerance = TIMESTEP_S, 1e-5, 0.1
    # Shapes are resized for each robot, which the tree of bounds would not follow.
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND | mujoco.mjtDisableBit.mjDSBL_MIDPHASE
    model = with_movable_ground(spec, boxes=0)
    model.geom_sameframe[:] = 0
    model.geom_rbound[:] *= 1.2
    # A light foot on a stiff ankle would rock at the coarse timestep.
    ankles = limbs.leg[limbs.leg.index(limbs.ankle) :]
    for motor in (model.actuator(limbs.names[joint]) for joint in (*ankles, *(() if half else limbs.twin[ankles]))):
        armature = model.joint(motor.trnid[0]).armature
        armature[:] = max(armature[0], motor.gainprm[0] * COARSE_TIMESTEP_S**2)
    model.dof_armature[OUT_OF_PLANE] = half * LOCKED_KG
    return model


def _is_under(model: mujoco.MjModel, body: int, tops: Collection[int]) -> bool:
    return bool(body) and (body in tops or _is_under(model, model.body_parentid[body], tops))


def _add_sensors(spec: mujoco.MjSpec, model: mujoco.MjModel, data: mujoco.MjData, limbs: Limbs) -> None:
    kinds, objects = mujoco.mjtSensor, mujoco.mjtObj
    torso, leg = spec.bodies[limbs.skeleton.root].name, limbs.legs[0]
    head, foot = head_of(model, data, limbs.skeleton.root), leg.bodies[-1]
    skull = spec.bodies[model.geom_bodyid[head]]
    skull.add_site(name="gaitd_head", pos=model.geom_pos[head])
    middle_m = (leg.sole_m.min(axis=0) + leg.sole_m.max(axis=0)) / 2 - data.xpos[foot]
    spec.bodies[foot].add_site(
        name="gaitd_sole", pos=middle_m @ data.xmat[foot].reshape(3, 3), quat=data.xquat[foot] * (1, -1, -1, -1)
    )
    spec.add_sensor(type=kinds.mjSENS_FRAMEPOS, objtype=objects.mjOBJ_SITE, objname="gaitd_head")
    spec.add_sensor(type=kinds.mjSENS_SUBTREECOM, objtype=objects.mjOBJ_BODY, objname=torso)
    spec.add_sensor(type=kinds.mjSENS_FRAMEPOS, objtype=objects.mjOBJ_SITE, objname="gaitd_sole")
    spec.add_sensor(type=kinds.mjSENS_FRAMEZAXIS, objtype=objects.mjOBJ_SITE, objname="gaitd_sole")
    force = {"type": kinds.mjSENS_CONTACT, "intprm": (FORCE, STRONGEST, 1)}
    spec.geoms[head].name = spec.geoms[head].name or "gaitd_head"
    spec.add_sensor(
        objtype=objects.mjOBJ_GEOM, objname=spec.geoms[head].name, reftype=objects.mjOBJ_BODY, refname="world", **force
    )
    spec.add_sensor(objtype=objects.mjOBJ_XBODY, objname=torso, reftype=objects.mjOBJ_XBODY, refname=torso, **force)
    # In a half, this stands for the other side's limbs.
    mirror = spec.worldbody.add_body().add_geom(name="gaitd_mirror", type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
    mirror.pos, mirror.quat = (0, APART_M, 0), (1, -1, 0, 0)
    mirror.contype, mirror.conaffinity, mirror.condim, mirror.priority = 0, MIRROR_BIT, 1, 1
    spec.add_sensor(objtype=objects.mjOBJ_GEOM, objname=mirror.name, **force)


def _make_limbs_collide(spec: mujoco.MjSpec, model: mujoco.MjModel, data: mujoco.MjData, limbs: Limbs) -> None:
    """But for the parts of the trunk, and those that touch in the rise pose, which overlap at their joints."""
    solid, skeleton = solid_geoms(model), limbs.skeleton
    trunk = [body for body in skeleton.bodies if set(skeleton.path_to(body)) <= set(limbs.central)]
    for pair in spec.pairs:
        spec.delete(pair)
    for geom in solid:
        spec.geoms[geom].contype, spec.geoms[geom].conaffinity, spec.geoms[geom].condim = 1, 1, 3
    touching = {
        (model.geom_bodyid[first], model.geom_bodyid[second])
        for first, second in itertools.combinations(solid, 2)
        if 0 < model.geom_bodyid[first] != model.geom_bodyid[second]
        and mujoco.mj_geomDistance(model, data, first, second, 0.01, None) < 0.002
    }
    for exclude in spec.excludes:
        spec.delete(exclude)
    for first, second in sorted(touching.union(itertools.combinations(trunk, 2))):
        spec.add_exclude(bodyname1=spec.bodies[first].name, bodyname2=spec.bodies[second].name)


def _halve(spec: mujoco.MjSpec, model: mujoco.MjModel, limbs: Limbs) -> None:
    """The trunk's mass, and each motor that serves both sides."""
    sided = [model.jnt_bodyid[model.actuator(joint).trnid[0]] for joint in (*limbs.leg, *limbs.arm)]
    for index in limbs.skeleton.bodies:
        body, share = spec.bodies[index], 1 if _is_under(model, index, sided) else 0.5
        body.explicitinertial, body.fullinertia = True, [np.nan] * 6
        body.mass, body.inertia = share * model.body_mass[index], share * model.body_inertia[index]
        body.ipos, body.iquat = model.body_ipos[index], model.body_iquat[index]
        body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
        for geom in body.geoms:
            geom.contype |= MIRROR_BIT * (share == 1 and geom.contype)
    for joint in np.flatnonzero(limbs.twin == np.arange(len(limbs.twin))):
        motor = spec.actuators[joint]
        for values in (motor.gainprm, motor.biasprm, motor.forcerange):
            values *= 0.5
