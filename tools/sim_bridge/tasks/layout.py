"""The network that we train: the walking family's layout with a frequency offset, and its left-right symmetry."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike, NDArray

from gaitd.kernels.control.state import Intent, JointCommand, RobotState
from gaitd.policies.manifest import Commands, NetworkManifest, PolicyJoint
from gaitd.policies.network.walking import Layout, family_manifest
from gaitd.policies.pipeline import Pipeline
from gaitd.policies.policy import Ports
from gaitd.sim_bridge.batch.training_model import Body
from gaitd.sim_bridge.world.readout import Floats

SWING_SHARE = 0.4  # of a cycle
RUNNING_SHARE = 0.54  # at twice the usual speed, which no leg is long enough to walk
# A mirror swaps the legs, which is half a cycle of the clock.
MIRROR_SIGNS: dict[str, ArrayLike] = {
    "gravity": (1, -1, 1),
    "gyro": (-1, 1, -1),
    "command": (1, -1, -1),
    "clock_cos": -1,
    "clock_sin": -1,
    "frequency_offset": 1,
    "ball": (1, -1, 1, 1, -1, 1, -1, 1, 1, 1, 1),
}
Mirror = tuple[NDArray[np.intp], Floats]  # the image of x is x[order] * signs


class Pace(NamedTuple):
    """Lengths are in leg lengths."""

    frequency_hz: float
    speed_per_s: float
    swing_height: float


def pace_of(body: Body) -> Pace:
    return Pace(1.5, 1.75, 0.1) if len(body.legs) == 2 else Pace(2.0, 3.2, 0.18)


def usual_speeds(body: Body) -> Floats:
    """Forward, left and yaw rate: the range that is learned first. Speed goes with leg length."""
    forward_m_s = max(0.1, round(pace_of(body).speed_per_s * body.leg_length_m, 1))
    return np.array([forward_m_s, forward_m_s / 2, 1.0])


def foot_phases(body: Body) -> Floats:
    """Where in the cycle each foot is highest. Neighbours alternate, which is a trot on four legs."""
    pair, side = divmod(np.arange(len(body.legs)), 2)
    return 0.25 + (pair + side) % 2 / 2


def swing(phase: Floats, highest_at: Floats, share: Floats | float = SWING_SHARE) -> Floats:
    """How high each foot should be at these phases, from 0 to 1."""
    into_swing = np.clip((phase[:, None] - highest_at) / share, -0.5, 0.5)
    height: Floats = 0.5 + 0.5 * np.cos(2 * np.pi * into_swing)
    return height


def manifest_for(body: Body, top_speeds: Floats) -> NetworkManifest:
    """Backwards, it takes only the usual speed."""
    offsets_rad = body.offset_rad.tolist()
    joints = [PolicyJoint(name=name, default_rad=rad) for name, rad in zip(body.joints, offsets_rad, strict=True)]
    manifest = family_manifest(joints, Layout(frequency_offset=True, ball=body.has_ball))
    forward, left, yaw = top_speeds.tolist()
    assert manifest.clock
    usual = tuple(usual_speeds(body).tolist())
    commands = Commands(forward_m_s=(-usual[0], forward), left_m_s=(-left, left), yaw_rad_s=(-yaw, yaw), usual=usual)
    return replace(manifest, commands=commands, clock=replace(manifest.clock, frequency_hz=pace_of(body).frequency_hz))


def bind(body: Body, size: int) -> tuple[Ports, Pipeline]:
    """The daemon's kernels, for this many robots."""
    n_joints, manifest = len(body.robot.joints), manifest_for(body, usual_speeds(body))
    ports = Ports(RobotState(n_joints, size, manifest.all_channels), Intent(size), JointCommand(n_joints, size))
    return ports, Pipeline(manifest, body.robot.anatomy, ports)


def mirrors(body: Body) -> dict[str, Mirror]:
    places = np.split(np.arange(len(body.joints)), np.cumsum([len(leg) for leg in body.legs]))
    other_leg, plan = np.concatenate([places[leg ^ 1] for leg in range(len(body.legs))]), bind(body, 1)[1].plan
    order, signs = np.arange(plan.width), np.ones(plan.width)
    for term in plan.terms:
        slots = term.slots[0]
        signs[slots] = MIRROR_SIGNS.get(term.name, body.mirror_signs)
        if term.name not in MIRROR_SIGNS:
            order[slots] = slots[other_leg]
    output = np.append(other_leg, len(other_leg)), np.append(body.mirror_signs, 1)
    return {"observation": (order, signs), "output": output}
