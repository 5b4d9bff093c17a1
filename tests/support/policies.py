"""A policy on its own ports, without the controller."""

from gaitd.kernels.state import Intent, JointCommand, RobotState
from gaitd.policies.base import Ports
from gaitd.policies.bundle import build_policy, load_bundle


def ports_for(anatomy, batch=None):
    n_joints = len(anatomy.joints)
    return Ports(RobotState(n_joints, batch), Intent(batch), JointCommand(n_joints, batch))


def load_policy(path, anatomy):
    ports = ports_for(anatomy)
    return build_policy(load_bundle(path, anatomy), anatomy, ports), ports
