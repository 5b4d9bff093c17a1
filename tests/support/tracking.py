"""Exports for motion tracking, laid out as the trainers' own, around clips whose link poses come from MuJoCo."""

import mujoco
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.support import graphs
from tests.support.exports import MJLAB

PERIOD_S = 0.02
JOINTS = ("knee", "ankle", "hip")  # in the exports' order
MODEL = """<mujoco><worldbody><body name="root"><freejoint/><geom size="0.1"/>
  <body name="waist" pos="0.02 0 0.1"><joint name="hip" axis="0 0 1"/><geom size="0.1"/>
    <body name="chest" pos="0 0.03 0.2" euler="0 0 20"><joint name="knee" axis="0 1 0" pos="0.05 0 0"/>
      <geom size="0.1"/></body></body>
  <body name="leg" pos="0 0 -0.4"><joint name="ankle" axis="1 0 0"/><geom size="0.1"/></body>
</body></worldbody></mujoco>"""
TERMS = "command,motion_anchor_pos_b,motion_anchor_ori_b,base_lin_vel,base_ang_vel,joint_pos,joint_vel,actions"
SHARED = {key: value for key, value in MJLAB.items() if not key.startswith("observation_")} | {
    "command_names": "motion",
    "observation_names": TERMS,
    "anchor_body_name": "chest",
    "body_names": "root,leg,chest",
}
BEYOND_MIMIC = SHARED | {"observation_history_lengths": ",".join(["1.000"] * 8)}
MJLAB_TRACKING = SHARED | {
    f"observation_terms_{key}": ",".join([value] * 8)
    for key, value in (
        ("scale", "1.000"),
        ("clip", "-inf;inf"),
        ("history_length", "0.000"),
        ("flatten_history_dim", "1.000"),
    )
}


def quat_of(*rotation_rad):
    mujoco.mju_quatIntegrate(quat := np.array([1.0, 0, 0, 0]), rotation_rad, 1)
    return quat


def posed(model, joints, position_m, quat_wxyz, angles_rad):
    data = mujoco.MjData(model)
    data.qpos[:7] = (*position_m, *quat_wxyz)
    data.qpos[[model.joint(name).qposadr[0] for name in joints]] = angles_rad
    mujoco.mj_kinematics(model, data)
    return data


def outputs_of(model, joints, links, frames):
    """mjlab's and BeyondMimic's. A frame is the root's position and quaternion, and the joints."""
    poses, ids = [posed(model, joints, *frame) for frame in frames], [model.body(link).id for link in links]
    angles_rad, quats = np.array([frame[2] for frame in frames]), np.array([data.xquat[ids] for data in poses])
    gyros_rad_s = np.zeros((len(frames), len(links), 3))
    for frame, link in np.ndindex(len(frames) - 1, len(links)):
        mujoco.mju_subQuat(turn_rad := np.empty(3), quats[frame + 1, link], quats[frame, link])
        mujoco.mju_rotVecQuat(gyros_rad_s[frame, link], turn_rad / PERIOD_S, quats[frame, link])
    positions_m = np.array([data.xpos[ids] for data in poses])
    return {
        "joint_pos": angles_rad,
        "joint_vel": np.gradient(angles_rad, PERIOD_S, axis=0),
        "body_pos_w": positions_m,
        "body_quat_w": quats,
        "body_lin_vel_w": np.gradient(positions_m, PERIOD_S, axis=0),
        "body_ang_vel_w": gyros_rad_s,
    }


def sway(n_frames=40, lean=lambda time_s: 0.1 * np.sin(3 * time_s)):
    """A clip for MODEL that starts away from the origin, and turned."""
    frames = []
    for time_s in PERIOD_S * np.arange(n_frames):
        mujoco.mju_mulQuat(quat := np.empty(4), quat_of(0, 0, 1 + 0.5 * time_s), quat_of(0, lean(time_s), 0))
        angles_rad = 0.2 * np.sin(4 * time_s + np.arange(3)) * (1, 2, 3)
        frames.append(((2 + 0.3 * time_s, -1, 0.8 + 0.02 * np.sin(time_s)), quat, angles_rad))
    return outputs_of(mujoco.MjModel.from_xml_string(MODEL), JOINTS, SHARED["body_names"].split(","), frames)


def export(path, outputs, metadata, actor=None):
    """`actor` is a network from `obs` to `actions`."""
    gemm = helper.make_node("Gemm", ["obs", "weight"], ["actions"])
    width = 2 * 3 + 15 + 3 * 3 - 6 * ("base_lin_vel" not in metadata.get("observation_names", ""))
    weights = {"weight": np.eye(width, 3)}
    built = onnx.load_from_string(actor or graphs.model([gemm], {"obs": [1, width]}, {"actions": [1, 3]}, weights))
    graph = built.graph
    graph.input.append(helper.make_tensor_value_info("time_step", TensorProto.FLOAT, [1, 1]))
    constants = {"last_frame": np.array(len(outputs["joint_pos"]) - 1), "axis": np.array([1])}
    constants |= {f"all_{name}": np.asarray(table, np.float32) for name, table in outputs.items()}
    graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in constants.items())
    graph.node.append(helper.make_node("Cast", ["time_step"], ["whole"], to=TensorProto.INT64))
    graph.node.append(helper.make_node("Squeeze", ["whole", "axis"], ["flat"]))
    graph.node.append(helper.make_node("Min", ["flat", "last_frame"], ["frame"]))
    for name, table in outputs.items():
        graph.node.append(helper.make_node("Gather", [f"all_{name}", "frame"], [name]))
        graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, *table.shape[1:]]))
    helper.set_model_props(built, metadata)
    onnx.save(built, path)
    return path
