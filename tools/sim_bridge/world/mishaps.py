"""Mechanical faults for a simulated robot. Joints are numbered in the robot file's order, and a fault stays."""

from gaitd.sim_bridge.world.world import World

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
