"""The first seconds of holosoma's dance on a G1, through the commands and the whole controller."""

import json

import mujoco
import numpy as np
import onnx
import pytest
from onnx import helper

from gaitd.onboarding.importing.import_policy import import_policy
from gaitd.onboarding.importing.model_facts import read_model
from gaitd.policies.importers.model_joints import known_robots
from gaitd.policies.network.clip import parse_clip
from gaitd.policies.network.graph import read_graph
from gaitd.runtime.control.controller import Controller
from gaitd.runtime.recording.reader import Recording
from gaitd.runtime.recording.replay import replay
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.lockstep import Lockstep
from tests.support import graphs
from tests.support.exports import gaitd
from tests.support.tracking import BEYOND_MIMIC, export, outputs_of, posed

DANCE = "published/holosoma/fastsac_g1_29dof_dancing.onnx"
N_FRAMES = 400


@pytest.fixture(scope="module")
def folder(reference, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dance")
    import_policy(
        reference / "foreign/unitree_g1", folder / "g1", reference / "robots/unitree_g1.xml", ["lie_down=false"], False
    )
    import_policy(reference / DANCE, folder / "dance", None, [], False)
    return folder


@pytest.fixture(scope="module")
def setup(folder):
    return load_setup(folder / "g1/robot.toml", skills={"dance": folder / "dance/policy.toml"})


@pytest.fixture(scope="module")
def beyond_mimic(reference, folder, setup):
    """The same network and a short clip, as BeyondMimic would export them: other orders, and 160 inputs."""
    bundle, order = setup.skills["dance"], np.random.default_rng(0).permutation(29)
    joints, back = [bundle.manifest.joints[place] for place in order], np.argsort(order)
    names, clip = [joint.name for joint in joints], parse_clip(bundle.clip, 29, "clip")
    model, frames = mujoco.MjModel.from_xml_path(str(reference / "robots/unitree_g1.xml")), []
    for angles_rad, _, position_m, quat_wxyz in zip(*(column[:N_FRAMES] for column in clip), strict=True):
        torso = posed(model, names, (0, 0, 0), (1, 0, 0, 0), angles_rad[order]).body("torso_link")
        mujoco.mju_mulQuat(root := np.empty(4), quat_wxyz.astype(float), torso.xquat * (1, -1, -1, -1))
        frames.append((position_m, root, angles_rad[order]))
    places = np.concatenate([131 + back, 70 + np.arange(3), 73 + back, 102 + back, back, 29 + back, 61 + np.arange(6)])
    actor = onnx.compose.add_prefix(onnx.load_from_string(bundle.network), "own_")
    nodes = [helper.make_node("MatMul", ["obs", "into"], ["own_obs"]), *actor.graph.node]
    nodes.append(helper.make_node("MatMul", ["own_actions", "out_of"], ["actions"]))
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in actor.graph.initializer}
    weights |= {"into": np.eye(160)[:, places], "out_of": np.eye(29)[:, order]}
    columns = {"joint_stiffness": "kp", "joint_damping": "kd", "default_joint_pos": "default_rad"}
    metadata = {key: ",".join(f"{getattr(joint, own):.3f}" for joint in joints) for key, own in columns.items()}
    metadata |= {"joint_names": ",".join(names), "action_scale": ",".join(["1.000"] * 29)}
    metadata |= {"anchor_body_name": "torso_link", "body_names": "pelvis,torso_link"}
    outputs = outputs_of(model, names, ("pelvis", "torso_link"), frames)
    network = graphs.model(nodes, {"obs": [1, 160]}, {"actions": [1, 29]}, weights)
    return export(folder / "beyond_mimic.onnx", outputs, BEYOND_MIMIC | metadata, network)


def dancing(setup, seconds):
    sim = Lockstep(setup, noise=1, harness=False)
    sim.world.reset(heading_rad=2.0)
    sim.rise()
    sim.run(1)
    assert sim.do("dance") is None
    sim.run(seconds)
    return sim


def test_the_presets_torso_is_the_models_and_has_the_axes_of_the_exports_own(reference, tmp_path):
    preset = known_robots()["g1"].links["torso_link"]
    (tmp_path / "g1.urdf").write_text(json.loads(read_graph(reference / DANCE).metadata["robot_urdf"]))
    for path in (reference / "robots/unitree_g1.xml", tmp_path / "g1.urdf"):
        torso = read_model(path).joints.links["torso_link"]
        assert [(own.joint, own.axis) for own in torso.hinges] == [(own.joint, own.axis) for own in preset.hinges]
        assert torso.position_m == pytest.approx(preset.position_m, abs=0.011)


def test_it_follows_the_clip_and_a_stop_hands_back_with_no_jump(setup):
    sim, joints_rad, targets_rad = dancing(setup, 0.98), [], []
    for _ in range(600):
        joints_rad.append(sim.world.joint_pos_rad)
        sim.step()
    clip = parse_clip(setup.skills["dance"].clip, 29, "clip")
    assert np.sqrt(np.mean((joints_rad - clip.joint_pos_rad[:600]) ** 2)) < 0.18
    sim.after_step.append(lambda sim: targets_rad.append(sim.controller.command.pos_rad.copy()))
    sim.request("stop")
    assert sim.run_until(lambda status: not status.resumes, 4)
    assert np.abs(sim.state.joint_vel_rad_s).max() < 1
    sim.run(0.5)
    assert np.abs(np.diff(targets_rad[-35:], axis=0)).max() < 0.2  # its walk has steps of 0.23
    assert sim.walk((0.5, 0, 0), 3)[-50:, 0].mean() > 0.35
    assert not sim.world.fell


def test_rehearsal_and_snapshots_are_exact_through_a_stop(setup):
    sim, twin = dancing(setup, 3), Controller(setup)
    sim.request("stop")
    twin.restore(sim.controller.snapshot())
    for _ in range(120):
        sim.step()
        twin.rehearse(sim.state)
        assert twin.step(sim.state).data.tobytes() == sim.controller.command.data.tobytes()
    assert not sim.status.resumes


def test_a_lift_ends_it(setup):
    sim = dancing(setup, 5)
    sim.hang()
    assert sim.run_until(lambda status: status.airborne and not status.resumes, 1)


def test_beyond_mimics_layout_dances_on_the_estimate_and_replays(folder, beyond_mimic, capsys, tmp_path):
    robot, skill = folder / "g1/robot.toml", f"dance={tmp_path / 'policy.toml'}"
    status, said = gaitd(capsys, "import", beyond_mimic, "--out", tmp_path, "--set", f"robot={robot}")
    assert (status, said["trainer"], [finding["check"] for finding in said["trial"]]) == (0, "BeyondMimic", ["skill"])
    assert not (tmp_path / "robot.toml").exists()
    record = ("--seconds", 1, "--record", tmp_path / "dance.mcap")
    _, said = gaitd(capsys, "sim", robot, "--skill", skill, "--do", "dance", *record)
    assert (said["skills"], said["fell"], said["fault"]) == (["dance"], False, None)
    _, said = gaitd(capsys, "doctor", robot, "--skill", skill)
    tried = [(own["check"], own["ok"]) for own in said["findings"] if own["device"] == "skills.dance"]
    assert tried == [("skill", True)]
    (tmp_path / "clip.npy").unlink()
    result = replay(Recording(tmp_path / "dance.mcap"))
    assert result.identical
    assert not result.tolerance


def test_a_wrong_scale_fails_the_trial(reference, folder, capsys, tmp_path):
    settings = ("--set", f"robot={folder / 'g1/robot.toml'}", "--set", "action_scale=0.25")
    status, said = gaitd(capsys, "import", reference / DANCE, "--out", tmp_path, *settings)
    assert status == 1
    assert "went wrong" in said["trial"][0]["detail"]
