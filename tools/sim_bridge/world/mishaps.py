"""Mechanical faults for a simulated robot. Joints are numbered in the robot file's order, and a fault stays."""

import math

import numpy as np

from gaitd.sim_bridge.world.world import World

SHOVE = 1.1  # as a Froude number, which fits any size
IMMOVABLE = 1e6  # as an armature and as a damping. Unlike a constraint, these can be given to a compiled model


def jam(world: World, joint: int) -> None:
    """Seize the joint where it is. Its motor goes on pushing."""
    dof = world.qvel_index[joint]
    world.model.dof_armature[dof] = world.model.dof_damping[dof] = IMMOVABLE
    world.data.qvel[dof] = 0


def slacken(world: World, joint: int) -> None:
    """Take all torque from the joint's motor, which goes on answering."""
    world.model.actuator_forcerange[joint] = 0


def weaken(world: World, share: float) -> None:
    """Leave every motor this share of its torque."""
    world.model.actuator_forcerange[:] *= share


def set_friction(world: World, friction: float) -> None:
    world.model.geom_friction[:, 0] = world.model.pair_friction[:, :2] = friction


def shove_over(world: World, toward_rad: float) -> None:
    """Harder than any walk can catch, and above its weight, so that it tips."""
    speed_m_s = SHOVE * math.sqrt(9.81 * world.size_m)
    world.push((speed_m_s * math.cos(toward_rad), speed_m_s * math.sin(toward_rad), 0))
    bearing_rad = toward_rad - world.heading_rad
    world.torso_qvel[3:5] += np.multiply((-math.sin(bearing_rad), math.cos(bearing_rad)), speed_m_s / world.size_m)
