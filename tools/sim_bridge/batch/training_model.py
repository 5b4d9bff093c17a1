"""A legged robot cut down for training: all but the legs is one rigid piece, and only the feet meet the ground."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.football import football_for
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.batch.ground import with_movable_ground
from gaitd.sim_bridge.batch.legs import Leg, find_legs
from gaitd.sim_bridge.world import ball
from gaitd.sim_bridge.world.harness import add_grip
from gaitd.sim_bridge.world.readout import Floats, Readout
from gaitd.sim_bridge.world.scene import build_spec, model_file, solid_geoms, torso_of

TIMESTEP_S = 0.005
# Of the leg's length. Without bones, a network catches a push by stepping through its other leg.
BONE_RADIUS, SHORTEST_BONE = 0.1, 0.2
NEAR = 0.02  # likewise. Limbs that come this close count as touching
FLOOR = 1  # a collision bit. Each leg has one of the next.
CONTACTS_FOUND = 1  # a contact sensor's choice of data


@dataclass(frozen=True)
class Body:
    """Everything a rollout worker needs, so that a worker on another machine reads no file.

    Legs are left and right of each pair, from the front. The model has an actuator for each of their motors and a site
    for each sole. Its sensors are the load on each sole, and then counts of contacts between limbs.
    """

    robot: Robot
    model: mujoco.MjModel
    legs: tuple[tuple[str, ...], ...]
    soles: list[int]  # their sites
    mirror_signs: Floats  # for each of `joints`: what its angle is multiplied by on the other side
    offset_rad: Floats  # likewise: the pose that actions are added to
    sole_half_size_m: Floats  # length and width
    sole_radius_m: float
    leg_length_m: float  # from the hip to the sole
    feet_m: Floats  # from the torso to each sole, with the legs at their offsets
    has_ball: bool
    imu_lag_s: float = 0.0  # the most by which its IMU may trail its encoders

    @property
    def joints(self) -> tuple[str, ...]:
        """In the network's order. A motor that turns both hips is named twice."""
        return tuple(itertools.chain(*self.legs))

    @property
    def motors(self) -> list[str]:
        return [self.model.actuator(index).name for index in range(self.model.nu)]

    @property
    def motor_offset_rad(self) -> Floats:
        return self.offset_rad[[self.joints.index(name) for name in self.motors]]

    @property
    def torso_height_m(self) -> float:
        return self.sole_radius_m - float(self.feet_m[:, 2].mean())

    @property
    def is_flat_footed(self) -> bool:
        return bool(self.sole_half_size_m[0] > 0.05 * self.leg_length_m)


def build_body(robot: Robot, model_path: Path | None = None, has_ball: bool = False) -> Body:
    spec, where = build_spec(robot, model_path), model_file(robot, model_path)
    model = spec.compile()
    legs, signs = find_legs(robot, model, where)
    joints = [name for leg in legs for name in leg.joints]
    data = posed(model, {name: joint.rise_rad for name, joint in robot.joints.items()})
    half_size_m = np.mean([np.ptp(leg.sole_m[:, :2], axis=0) / 2 for leg in legs], axis=0)

    arms = [spec.geoms[geom] for geom in _geoms_beside_legs(model, data, legs)]
    moving_with = model.body_weldid[model.geom_bodyid]
    on_legs = [spec.geoms[geom] for geom in solid_geoms(model) if any(moving_with[geom] in leg.bodies for leg in legs)]
    _keep_only_feet_solid(spec, model, data, legs)
    for index, leg in enumerate(legs):
        _add_sole_and_bones(spec, data, leg, index, len(legs))
    hips = [(mujoco.mjtObj.mjOBJ_XBODY, spec.bodies[leg.bodies[0]].name) for leg in legs]
    for first, second in itertools.combinations(hips, 2):
        sensor = _count_contacts(spec, *first)
        sensor.reftype, sensor.refname = second
    for index, geom in enumerate(arms):
        geom.name, geom.conaffinity = f"arm_{index}", sum(_collision_bits(0, len(legs)))
        geom.margin = NEAR * legs[0].length_m
        _count_contacts(spec, mujoco.mjtObj.mjOBJ_GEOM, geom.name)
    fuse(spec, model, data, [name for name in robot.joints if name not in joints])
    add_grip(spec, torso_of(spec, spec.actuators[0].target))
    if has_ball:
        _add_ball(spec, robot, len(legs), on_legs)
    spec.option.timestep = TIMESTEP_S
    spec.option.tolerance = 1e-4
    spec.option.ls_tolerance = 0.1
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND | mujoco.mjtDisableBit.mjDSBL_WARMSTART
    spec.compiler.fusestatic = True
    model = with_movable_ground(spec)
    if model.jnt_type[0] != mujoco.mjtJoint.mjJNT_FREE or model.nv - model.njnt != 5 * (1 + has_ball):
        raise InputError(f"{where}: training needs a model of the robot alone. Remove the other moving bodies.")

    offsets = robot.biped.offset_rad * 2 if robot.biped else [robot.joints[name].rise_rad for name in joints]
    soles = [model.site(f"sole_{index}").id for index in range(len(legs))]
    return Body(
        robot=robot,
        model=model,
        legs=tuple(leg.joints for leg in legs),
        soles=soles,
        mirror_signs=signs,
        offset_rad=np.array(offsets, np.float64),
        sole_half_size_m=half_size_m,
        sole_radius_m=legs[0].radius_m,
        leg_length_m=legs[0].length_m,
        has_ball=has_ball,
        feet_m=posed(model, dict(zip(joints, offsets, strict=True))).site_xpos[soles],
    )


def posed(model: mujoco.MjModel, angles_rad: dict[str, float]) -> mujoco.MjData:
    """With the torso upright at the origin."""
    data, readout = mujoco.MjData(model), Readout(model)
    data.qpos[readout.torso_qpos] = (0, 0, 0, 1, 0, 0, 0)
    data.qpos[readout.qpos_index] = [angles_rad[model.actuator(index).name] for index in range(model.nu)]
    mujoco.mj_kinematics(model, data)
    return data


def _collision_bits(index: int, count: int) -> tuple[int, int]:
    """A leg's own bit, and those of the others."""
    own = 2 * FLOOR << index
    return own, 2 * FLOOR * (2**count - 1) - own


def _add_ball(spec: mujoco.MjSpec, robot: Robot, n_legs: int, met: list[mujoco.MjsGeom]) -> None:
    if n_legs != 2 or not robot.chain:
        raise InputError(f"{robot.name}: only a biped with a [chain] can kick. `gaitd chain` adds one to a robot file.")
    ball.add_ball(spec, football_for(robot.chain))
    for geom in met:
        geom.conaffinity |= ball.OWN_BIT


def _count_contacts(spec: mujoco.MjSpec, kind: mujoco.mjtObj, name: str) -> mujoco.MjsSensor:
    settings = (CONTACTS_FOUND, 0, 1)
    return spec.add_sensor(type=mujoco.mjtSensor.mjSENS_CONTACT, objtype=kind, objname=name, intprm=settings)


def _geoms_beside_legs(model: mujoco.MjModel, data: mujoco.MjData, legs: list[Leg]) -> list[int]:
    """The solid parts of other limbs that hang lower than the hips."""
    trunk_and_legs = set()
    for body in (leg.bodies[-1] for leg in legs):
        while body:
            trunk_and_legs.add(body)
            body = model.body_parentid[body]
    low = data.geom_xpos[:, 2] - model.geom_rbound < max(leg.anchors_m[:, 2].max() for leg in legs)
    limbs = model.body_weldid[model.geom_bodyid]
    return [geom for geom in solid_geoms(model) if low[geom] and limbs[geom] not in (0, *trunk_and_legs)]


def _keep_only_feet_solid(spec: mujoco.MjSpec, model: mujoco.MjModel, data: mujoco.MjData, legs: list[Leg]) -> None:
    for geom in spec.geoms:
        geom.contype, geom.conaffinity, geom.condim = 0, FLOOR * (geom.type == mujoco.mjtGeom.mjGEOM_PLANE), 3
    for index, leg in enumerate(legs):
        from_sole_m = np.linalg.norm(data.geom_xpos[:, None] - leg.sole_m, axis=2).min(axis=1)
        on_sole = (model.body_weldid[model.geom_bodyid] == leg.bodies[-1]) & (from_sole_m <= 1.05 * model.geom_rbound)
        own, others = _collision_bits(index, len(legs))
        for geom in filter(on_sole.__getitem__, solid_geoms(model)):
            spec.geoms[geom].contype, spec.geoms[geom].conaffinity = (
                (FLOOR, 0) if len(leg.sole_m) > 1 else (FLOOR | own, others)
            )
    for element in (*spec.pairs, *spec.sites, *spec.cameras, *spec.lights):
        spec.delete(element)


def _add_sole_and_bones(spec: mujoco.MjSpec, data: mujoco.MjData, leg: Leg, index: int, count: int) -> None:
    def local(points_m: Floats, body: int) -> Floats:
        moved: Floats = (points_m - data.xpos[body]) @ data.xmat[body].reshape(3, 3)
        return moved

    low_m, high_m, foot = leg.sole_m.min(axis=0), leg.sole_m.max(axis=0), leg.bodies[-1]
    centre_m = np.array([*(low_m + high_m)[:2] / 2, low_m[2]])
    site = spec.bodies[foot].add_site(
        name=f"sole_{index}",
        type=mujoco.mjtGeom.mjGEOM_BOX,
        size=(high_m - low_m) / 2 + leg.radius_m + 0.03,
        pos=local(centre_m, foot),
        quat=data.xquat[foot] * (1, -1, -1, -1),
    )
    spec.add_sensor(type=mujoco.mjtSensor.mjSENS_TOUCH, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=site.name)
    hip = spec.bodies[leg.bodies[0]]
    hip.name = hip.name or f"leg_{index}"
    own, others = _collision_bits(index, count)
    if len(leg.sole_m) > 1:
        shell = spec.bodies[foot].add_geom(type=site.type, pos=site.pos, quat=site.quat, density=0)
        shell.size = (high_m - low_m) / 2 + leg.radius_m + leg.length_m * np.array([NEAR, NEAR, 4 * NEAR])
        shell.contype, shell.conaffinity = own, others
    radius_m = min(max(BONE_RADIUS * leg.length_m, 0.4 * (high_m - low_m)[1]), 0.8 * abs(centre_m[1]))
    for body, ends_m in zip(leg.bodies, itertools.pairwise([*leg.anchors_m, centre_m]), strict=True):
        if -np.diff(ends_m, axis=0)[0, 2] > SHORTEST_BONE * leg.length_m:
            bone = spec.bodies[body].add_geom(type=mujoco.mjtGeom.mjGEOM_CAPSULE, size=(radius_m, 0, 0), density=0)
            bone.fromto, bone.contype, bone.conaffinity = local(np.array(ends_m), body).ravel(), own, others


def fuse(spec: mujoco.MjSpec, model: mujoco.MjModel, data: mujoco.MjData, motors: list[str]) -> None:
    """Remove these motors' joints, leaving their bodies as they are posed in `data`."""
    for name in motors:
        joint = spec.joint(spec.actuator(name).target)
        own = model.jnt_bodyid[model.actuator(name).trnid[0]]
        parent = model.body_parentid[own]
        quat = np.empty(4)
        mujoco.mju_mulQuat(quat, data.xquat[parent] * (1, -1, -1, -1), data.xquat[own])
        joint.parent.pos = (data.xpos[own] - data.xpos[parent]) @ data.xmat[parent].reshape(3, 3)
        joint.parent.quat = quat
        joint.parent.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
        spec.delete(spec.actuator(name))
        spec.delete(joint)
