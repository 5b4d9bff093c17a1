"""The shipped hexapod's gait on its own buffers, and manifests around graphs with known outputs."""

import json
import re

import numpy as np

from gaitd.kernels.control.state import Gait
from gaitd.kernels.schema.hexapod_body import GaitSettings
from gaitd.policies.hexapod.hexapod_policy import build_cpg
from gaitd.runtime.robot import SHIPPED, load_robot
from gaitd.sim_bridge.world.scene import model_file
from tests.support.policies import ports_for

ROBOT = load_robot("hexapod")
RISE_RAD = np.array([joint.rise_rad for joint in ROBOT.joints.values()])


def action(dh, dc):
    return 3 * (dh + 1) + dc + 1


def prefer(dh, dc):
    return np.eye(9)[action(dh, dc)]


def write_policy(folder, graph, **adaptation):
    (folder / "net.onnx").write_bytes(graph)
    table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in adaptation.items())
    (folder / "net.toml").write_text(f'version = 1\nkind = "hexapod"\nnetwork = "net.onnx"\n[adaptation]\n{table}')
    return folder / "net.toml"


def with_sensor(folder, tables=""):
    """The shipped hexapod's file, with a range sensor on a mast."""
    mast = "[range]\nposition_m = [0.14, 0, 0.22]\nmount_rpy_rad = [0, 0.5236, 0]\n"
    (path := folder / "ranging-robot.toml").write_text(f'version = 1\nbase = "hexapod"\n{mast}{tables}')
    return path


def half_size_hexapod(folder):
    """Half the lengths, an eighth of the masses, and a sixteenth of the torques."""

    def scale(text, factors):
        def scaled(found):
            return re.sub(r"\d+\.?\d*", lambda number: f"{float(number[0]) * factors[found[1]]:.5f}", found[0])

        return re.sub(rf'\b({"|".join(factors)}) ?= ?("[^"]*"|\[[^]]*\]|[\d.]+)', scaled, text)

    lengths = dict.fromkeys(("pos", "size", "fromto", "coxa_m", "thigh_m", "shin_m", "hip_m"), 1 / 2)
    torques = dict.fromkeys(("damping", "armature", "max_torque_nm", "kp", "damping_nm_s_rad"), 1 / 16)
    (folder / "half.xml").write_text(scale(model_file(ROBOT).read_text(), lengths | torques | {"mass": 1 / 8}))
    text = scale((SHIPPED / "hexapod.toml").read_text(), lengths | torques)
    (folder / "half.toml").write_text(text.replace('model = "hexapod"', 'model = "half.xml"'))
    return folder / "half.toml"


class Walker:
    def __init__(self, batch=None, **settings):
        self.ports = ports_for(ROBOT.anatomy, batch)
        self.legs, self.cpg = build_cpg(ROBOT.anatomy, GaitSettings(**settings), self.ports)

    def run(self, ticks, velocity=(0.08, 0, 0), gait=Gait.WALK):
        """Each tick's foot targets, as offsets from the stance, shaped (ticks, ..., 6, 3)."""
        self.ports.intent.gait, self.ports.intent.velocity_body = gait, velocity
        angles = []
        for _ in range(ticks):
            self.cpg.step()
            angles.append(self.ports.command.pos_rad.copy())
        return self.legs.forward(np.reshape(angles, (*np.shape(angles)[:-1], 6, 3)))[0] - self.legs.neutral_m
