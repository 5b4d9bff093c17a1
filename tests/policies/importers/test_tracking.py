"""Tracking exports with known answers: MuJoCo gives every pose that the terms are compared with."""

import io
import json

import mujoco
import numpy as np
import pytest
from msgspec.structs import replace

from gaitd.kernels.control.state import roll_pitch_yaw
from gaitd.kernels.schema.errors import InputError
from gaitd.onboarding.importing.import_policy import import_policy
from gaitd.policies.bundle import build_policy, load_bundle
from tests.support import graphs
from tests.support.policies import load_policy, ports_for, small_anatomy
from tests.support.tracking import BEYOND_MIMIC, JOINTS, MJLAB_TRACKING, MODEL, export, posed, quat_of, sway

EASE, SETTLE = 50, 25  # ticks
DEFAULT_RAD = np.array([0.6, -0.3, 0.1])
IN_EXPORT = [1, 2, 0]  # the robot's joints
HOLOSOMA = {"dof_names": json.dumps(JOINTS), "kp": "[20, 30, 10]", "kd": "[0.2, 0.3, 0.1]"}
URDF = """<robot name="small">{}
  <joint name="hip" type="continuous"><parent link="root"/><child link="waist"/><axis xyz="0 0 1"/></joint>
  <joint name="knee" type="continuous"><parent link="waist"/><child link="chest"/><axis xyz="0 1 0"/>
    <origin rpy="0 0 0.3490659"/></joint>
  <joint name="ankle" type="continuous"><parent link="root"/><child link="leg"/></joint></robot>""".format(
    "".join(
        f'<link name="{name}"><inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>'
        "</inertial></link>"
        for name in ("root", "waist", "chest", "leg")
    )
)


@pytest.fixture
def imported(tmp_path):
    def run(outputs, metadata=BEYOND_MIMIC, *settings, model=MODEL):
        (tmp_path / "model.xml").write_text(model or "")
        source = export(tmp_path / "export.onnx", outputs, metadata)
        return import_policy(source, tmp_path / "out", model and tmp_path / "model.xml", list(settings), True)

    return run


@pytest.fixture
def loaded(tmp_path):
    return lambda: load_policy(tmp_path / "out/policy.toml", small_anatomy())


def put(state, tick):
    """The robot somewhere else than the clip, with an IMU whose yaw is not the position's. Returns its chest's pose."""
    quat_wxyz, angles_rad = quat_of(0.1, -0.002 * tick, -2 + 0.004 * tick), np.array([0.2, -0.1, 0.4]) + 0.001 * tick
    state.position_world_m = position_m = (-3, 0.005 * tick, 0.1)
    state.heading_world_rad = roll_pitch_yaw(quat_wxyz)[2]
    mujoco.mju_mulQuat(state.quat_wxyz, quat_of(0, 0, 0.7), quat_wxyz)
    state.joint_pos_rad[IN_EXPORT], state.joint_vel_rad_s[IN_EXPORT] = angles_rad, (4, 5, 6)
    state.velocity_body_m_s, state.gyro_body_rad_s = (0.1, 0.2, 0.3), (1, 2, 3)
    chest = posed(mujoco.MjModel.from_xml_string(MODEL), JOINTS, position_m, quat_wxyz, angles_rad).body("chest")
    return chest.xpos.copy(), chest.xmat.reshape(3, 3).copy()


def matrix_of(quat_wxyz):
    mujoco.mju_quat2Mat(matrix := np.empty(9), quat_wxyz)
    return matrix.reshape(3, 3)


def played(policy, state, clip, frame):
    """Steps to this frame, and returns each term as the trainers define it."""
    start_m, start = put(state, 0)
    policy.step()
    for _ in range(EASE + frame - 1):
        policy.step()
    last_action = policy.output.copy()
    chest_m, chest = put(state, EASE + frame)
    policy.step()
    first = matrix_of(clip["body_quat_w"][0, 2])
    turn = matrix_of(quat_of(0, 0, np.arctan2(start[1, 0], start[0, 0]) - np.arctan2(first[1, 0], first[0, 0])))
    wanted_m = start_m + turn @ (clip["body_pos_w"][frame, 2] - clip["body_pos_w"][0, 2])
    rises_m = clip["body_pos_w"][:frame, 2, 2] - clip["body_pos_w"][0, 2, 2]
    wanted_m[2] -= 0.01 * 0.99 ** np.arange(frame) @ rises_m[::-1]  # what was put down to drift
    return {
        "command": [*clip["joint_pos"][frame], *clip["joint_vel"][frame]],
        "motion_anchor_pos_b": chest.T @ (wanted_m - chest_m),
        "motion_anchor_ori_b": (chest.T @ turn @ matrix_of(clip["body_quat_w"][frame, 2]))[:, :2].ravel(),
        "base_lin_vel": (0.1, 0.2, 0.3),
        "base_ang_vel": (1, 2, 3),
        "joint_pos": state.joint_pos_rad[IN_EXPORT] - DEFAULT_RAD,
        "joint_vel": (4, 5, 6),
        "actions": last_action,
    }


def without_estimate(metadata):
    kept = {key: value.split(",") for key, value in metadata.items() if key.startswith("observation_")}
    return metadata | {key: ",".join(each[:1] + each[2:3] + each[4:]) for key, each in kept.items()}


@pytest.mark.parametrize(
    ("trainer", "metadata", "order", "needs"),
    [
        ("BeyondMimic", BEYOND_MIMIC, [0, 1, 2, 3], {"position", "velocity"}),
        ("BeyondMimic", BEYOND_MIMIC, [1, 2, 3, 0], {"position", "velocity"}),
        ("BeyondMimic", without_estimate(BEYOND_MIMIC), [0, 1, 2, 3], set()),
        ("mjlab", MJLAB_TRACKING, [0, 1, 2, 3], {"position", "velocity"}),
        ("mjlab", without_estimate(MJLAB_TRACKING), [0, 1, 2, 3], set()),
    ],
)
def test_every_input_is_what_the_trainer_would_give(imported, loaded, trainer, metadata, order, needs):
    clip = sway()
    result = imported(clip | {"body_quat_w": clip["body_quat_w"][..., order]}, metadata)
    assert (result.translation.trainer, result.files) == (trainer, ["clip.npy", "policy.onnx", "policy.toml"])
    assert any(("w last" if order[0] else "w first") in line for line in result.job.assumptions)
    policy, ports = loaded()
    assert policy.needs_to_stand == needs
    terms = played(policy, ports.state, clip, 30)
    expected = np.concatenate([terms[label] for label in metadata["observation_names"].split(",")])
    np.testing.assert_allclose(policy.observation, expected, atol=1e-5)
    targets_rad = DEFAULT_RAD + (0.25, 0.5, 1) * clip["joint_pos"][30]
    np.testing.assert_allclose(ports.command.pos_rad[IN_EXPORT], targets_rad, atol=1e-6)


def test_holosomas_terms_are_sorted_and_its_own_urdf_places_the_anchor(imported, loaded):
    clip = sway()
    outputs = {name: clip[name] for name in ("joint_pos", "joint_vel")}
    outputs |= {"ref_pos_xyz": clip["body_pos_w"][:, 2], "ref_quat_xyzw": clip["body_quat_w"][:, 2, [1, 2, 3, 0]]}
    labels = ("motion_command", "motion_ref_ori_b", "base_ang_vel", "dof_pos", "dof_vel", "actions")
    terms = {label: {"func": f"holosoma.managers.observation.terms.wbt:{label}"} for label in labels}
    config = {
        "observation": {"groups": {"actor_obs": {"terms": terms}}},
        "command": {"setup_terms": {"motion_command": {"params": {"motion_config": {"body_name_ref": ["chest"]}}}}},
        "robot": {
            "control": {"action_scale": 0.25},
            "init_state": {"default_joint_angles": dict(zip(JOINTS, DEFAULT_RAD, strict=True))},
        },
    }
    metadata = HOLOSOMA | {"robot_urdf": json.dumps(URDF), "experiment_config": json.dumps(config)}
    assert imported(outputs, metadata, model=None).translation.manifest.action.scale == 0.25
    policy, ports = loaded()
    terms = played(policy, ports.state, clip, 30)
    order = ("actions", "base_ang_vel", "joint_pos", "joint_vel", "command", "motion_anchor_ori_b")
    np.testing.assert_allclose(policy.observation, np.concatenate([terms[label] for label in order]), atol=1e-5)


@pytest.mark.parametrize("n_frames", [2, 20, 21, 22])
def test_the_clips_length_is_found_and_a_root_anchor_needs_no_model(imported, n_frames):
    result = imported(sway(n_frames), BEYOND_MIMIC | {"anchor_body_name": "root"}, model=None)
    assert f"has {n_frames} frames, one for each tick: {n_frames / 50:g} s at 50 Hz" in str(result.job.assumptions)


@pytest.mark.parametrize("leaves_at", [10, 60, None])
def test_the_reference_eases_from_standing_and_back_however_it_ends(imported, loaded, leaves_at):
    imported(sway())
    (policy, ports), seen = loaded(), []
    ports.state.quat_wxyz, ports.state.heading_world_rad = quat_of(0, 0, 2), -1
    while not (policy.leave() if leaves_at and len(seen) >= leaves_at else policy.finished()):
        policy.step()
        seen.append(policy.observation[:15].copy())
    assert len(seen) == (leaves_at or EASE + 40) + EASE + SETTLE
    at_rest = [0] * 9 + [1, 0, 0, 1, 0, 0]
    np.testing.assert_allclose([seen[0], seen[-SETTLE], seen[-1]], [at_rest] * 3, atol=1e-6)
    steps = np.abs(np.diff(seen, axis=0))
    assert steps[:, :3].max() < 0.06
    assert steps[:, 3:6].max() < 0.3
    assert steps[:, 6:].max() < 0.05


def test_a_height_that_drifts_is_not_shown_as_an_error(imported, loaded):
    imported(sway(1000), BEYOND_MIMIC | {"anchor_body_name": "root"})
    policy, ports = loaded()
    for tick in range(1000):
        ports.state.position_world_m = (0, 0, -0.02 * tick / 50)
        policy.step()
    assert abs(policy.observation[8]) < 0.06


def bow(depth_rad, seconds):
    return sway(round(50 * seconds) + 20, lambda time_s: depth_rad * (0.1 < time_s < 0.1 + seconds))


@pytest.mark.parametrize(("depth_rad", "seconds", "waits_s"), [(0.9, 1, 1), (0.9, 9, 0), (2.0, 3, 3)])
def test_a_clip_is_left_once_it_is_upright_or_at_least_on_its_feet(imported, loaded, depth_rad, seconds, waits_s):
    move = imported(bow(depth_rad, seconds)).translation.manifest.moves[0]
    assert (move.on_feet, move.commits_at_s >= move.seconds) == (depth_rad < 1, True)
    (policy, _), ticks = loaded(), 0
    while ticks < EASE + 6 or not policy.leave():
        policy.step()
        ticks += 1
    assert ticks == pytest.approx(EASE + 6 + 50 * waits_s + EASE + SETTLE, abs=1)


@pytest.mark.parametrize(("pitch_rad", "strays"), [(1.2, False), (0.6, False), (0.3, True), (2.1, True)])
def test_the_corridor_follows_the_clips_tilt(imported, loaded, pitch_rad, strays):
    imported(bow(1.2, 1), BEYOND_MIMIC | {"anchor_body_name": "root"})
    policy, ports = loaded()
    ports.state.quat_wxyz = quat_of(0, pitch_rad, 0)
    for _ in range(EASE + 20):
        policy.step()
    assert policy.has_corridor(0)
    assert ("from its clip's" in (policy.strays() or "")) == strays


def changed(name, change):
    return (clip := sway()) | {name: change(clip[name])}


@pytest.mark.parametrize(
    ("outputs", "metadata", "model", "message"),
    [
        (sway, {}, None, "does not say where the link chest is.*Add --model"),
        (sway, {}, MODEL.replace('"0 1 0"', '"1 0 0"'), r"chest is \d+ degrees from where"),
        (sway, {}, MODEL.replace("0 0 20", "90 0 0"), "does not point up"),
        (sway, {"anchor_body_name": "head"}, MODEL, "unknown tracked link"),
        (sway, {"body_names": "root,chest"}, MODEL, "cannot be read for the joints and links"),
        (lambda: changed("joint_vel", lambda own: 0.6 * own), {}, MODEL, "0.0333 s apart.*--set period_s"),
        (lambda: changed("joint_pos", lambda own: own * np.nan), {}, MODEL, "frame 0 of the clip has NaN"),
        (lambda: sway(lean=lambda time_s: 2 * time_s), {}, MODEL, "must start and end upright"),
        (lambda: bow(2.0, 7), {}, MODEL, "off its feet for 7.0 s"),
        (lambda: {"joint_pos": np.zeros((9, 3))}, {}, MODEL, "has no output joint_vel"),
    ],
)
def test_a_doubtful_export_is_refused_and_nothing_is_written(imported, tmp_path, outputs, metadata, model, message):
    with pytest.raises(InputError, match=message):
        imported(outputs(), BEYOND_MIMIC | metadata, model=model)
    assert not (tmp_path / "out").exists()


def test_an_export_with_no_metadata_is_refused(imported):
    with pytest.raises(InputError, match="lacks the metadata"):
        imported(sway(), {})


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: npy(table)[:-4], "cut short"),
        (lambda table: npy(table.astype(object)), "not a NumPy .npy file of numbers"),
        (lambda table: npy(table[:, 1:]), "Give 13 floats for each frame"),
        (lambda table: npy(2 * table), "length is not 1"),
        (lambda table: npy(table[:20]), "network_s = 2.9"),
        (lambda table: None, "its clip is missing"),
    ],
)
def test_a_bad_clip_is_refused_at_load(imported, tmp_path, change, message):
    imported(sway())
    bundle = load_bundle(tmp_path / "out/policy.toml", anatomy := small_anatomy())
    with pytest.raises(InputError, match=message):
        build_policy(replace(bundle, clip=change(np.load(tmp_path / "out/clip.npy"))), anatomy, ports_for(anatomy))


def test_the_hash_covers_the_clip_and_the_manifest_imports_again(imported, loaded, tmp_path):
    imported(sway())
    import_policy(tmp_path / "out/policy.toml", tmp_path / "again", None, [], False)
    table = np.load(tmp_path / "again/clip.npy")
    assert npy(table) == (tmp_path / "out/clip.npy").read_bytes()
    np.save(tmp_path / "out/clip.npy", table[::-1])
    with pytest.raises(InputError, match="the clip is not its own"):
        loaded()


@pytest.mark.parametrize(("robot", "n_joints"), [("t1", 23), ("k1", 22)])
def test_a_bare_network_for_getting_up_becomes_a_skill(tmp_path, robot, n_joints):
    (tmp_path / "up.onnx").write_bytes(graphs.constant(7 + 3 * n_joints, [0] * n_joints))
    result = import_policy(tmp_path / "up.onnx", tmp_path / "out", None, [], False)
    assert (result.base_robot, result.files) == (robot, ["policy.onnx", "policy.toml"])
    assert [move.starts for move in result.translation.manifest.moves][:2] == ["face_down", "face_up"]
