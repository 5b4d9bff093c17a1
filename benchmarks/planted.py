"""Robots that differ from their models in known ways, and the three minutes of motion that they are identified from."""

import dataclasses

import mujoco
import numpy as np

from gaitd.sim_bridge.identification.values import model_text, values_of, with_values
from gaitd.sim_bridge.world.motors import NO_LOAD_SPEED, set_number
from gaitd.sim_bridge.world.scene import build_spec, model_file

BACKLASH_RAD = 0.009  # from one side to the other: half a degree
# In shares of the policy's usual range.
WALKS = [(0.5, 0, 0), (0.2, 0.5, 0), (0.3, 0, 0.6), (-0.4, 0, 0), (0.7, 0, 0), (0.2, -0.5, -0.5)]


def hidden_values(robot, seed, delay_s, strength=(0.7, 1.0), load=0.1, friction=(0.01, 0.03)):
    """Each joint draws its own. `load` is of the robot's mass, on its back, and `friction` of each motor's rating."""
    model = build_spec(robot).compile()
    own, random, count = values_of(model), np.random.default_rng(seed), len(robot.joints)
    max_torque_nm = np.array([joint.max_torque_nm for joint in robot.joints.values()])
    added_kg = load * model.body_mass.sum()
    place_m = (-0.13, 0, 0.05) if robot.biped else (-0.08, 0.01, 0.06)  # from the torso's centre of mass
    return dataclasses.replace(
        own,
        delay_s=delay_s,
        armature=(own.armature + 0.001 * max_torque_nm) * random.uniform(0.6, 1.5, count),
        damping=(own.damping + 0.02 * max_torque_nm) * random.uniform(0.6, 1.5, count),
        friction_loss=max_torque_nm * random.uniform(*friction, count),
        strength=random.uniform(*strength, count),
        torso_kg=own.torso_kg + added_kg,
        centre_m=own.centre_m + np.multiply(place_m, added_kg / (own.torso_kg + added_kg)),
    )


def plant(robot, values, path, unmodelled=False):
    """`unmodelled` adds what the fit lacks: backlash beyond each encoder, and no torque left at the rated speed."""
    spec = with_values(robot, model_file(robot), values)
    for actuator, joint in zip(build_spec(robot).actuators, robot.joints.values(), strict=True) if unmodelled else ():
        hinge = spec.joint(actuator.target)
        set_number(spec, NO_LOAD_SPEED + hinge.name, joint.max_speed_rad_s)
        play = hinge.parent.add_joint(axis=hinge.axis, pos=hinge.pos, range=(-BACKLASH_RAD / 2, BACKLASH_RAD / 2))
        play.limited, play.solref_limit = mujoco.mjtLimited.mjLIMITED_TRUE, (2 * min(spec.option.timestep, 0.005), 1)
        play.armature, play.frictionloss, play.damping[0] = 0.1 * hinge.armature, 0, 0.1 * hinge.damping[0]
    path.write_text(model_text(spec, model_file(robot)))
    return path


def walks(usual_ranges):
    return [
        tuple(abs(share) * ends[share > 0] for share, ends in zip(shares, usual_ranges, strict=True))
        for shares in WALKS
    ]
