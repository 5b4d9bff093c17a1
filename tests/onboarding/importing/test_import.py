import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from msgspec.structs import replace

from gaitd.cli.main import main
from gaitd.drivers.assembly import build_driver
from gaitd.kernels.schema.errors import InputError
from gaitd.onboarding.policy_check import check_in_simulation, walk_each_way
from gaitd.policies.bundle import load_bundle
from gaitd.runtime.control.controller import Controller
from gaitd.runtime.control.preflight import check_fit
from gaitd.runtime.robot import SHIPPED, load_robot
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.sim_bridge.world.scene import model_file
from tests.support import graphs
from tests.support.exports import DEPLOY, MJLAB, SDK_NAMES, gaitd, write_onnx, write_run
from tests.support.policies import small_anatomy, small_table, write_policy

WALK = ("--walk", 0.5, 0, 0, "--seconds", 8)
G1_SOURCES = {"unitree": "unitree_g1", "holosoma": "holosoma_g1/fastsac_g1_29dof.onnx"}


def test_the_import_stands_alone_and_lists_each_joint(tmp_path, capsys):
    source = write_run(tmp_path / "run", DEPLOY)
    network = source / "exported/policy.onnx"
    onnx.save(onnx.load(network), network, save_as_external_data=True, location="policy.onnx.data", size_threshold=0)
    status, result = gaitd(capsys, "import", source, "--set", SDK_NAMES, "--out", tmp_path / "out")
    assert status == 0
    assert "knee: default 0.6 rad, kp 20, kd 0.2" in result["assumptions"]
    shutil.rmtree(source)
    assert load_bundle(tmp_path / "out/policy.toml", small_anatomy()).manifest.history.frames == 2
    weights = tmp_path / "out/policy.onnx.data"
    weights.write_bytes(weights.read_bytes()[::-1])
    status, result = gaitd(capsys, "sim", "t1", "--policy", tmp_path / "out/policy.toml")
    assert (status, "not the network that this manifest was written for" in result["error"]) == (2, True)


def test_an_edited_file_is_never_replaced_unasked(tmp_path, capsys):
    words = ("import", write_onnx(tmp_path, MJLAB), "--out", tmp_path / "out")
    assert gaitd(capsys, *words)[0] == gaitd(capsys, *words)[0] == 0
    (tmp_path / "out/policy.toml").write_text("edited")
    status, result = gaitd(capsys, *words)
    assert (status, "--force" in result["error"]) == (2, True)
    assert (tmp_path / "out/policy.toml").read_text() == "edited"
    assert gaitd(capsys, *words, "--force")[0] == 0
    assert "observations" in (tmp_path / "out/policy.toml").read_text()


@pytest.mark.parametrize(("output", "status"), [(1, 0), (1.001, 2)])
def test_the_trainers_examples_are_checked_and_a_refusal_writes_nothing(tmp_path, capsys, output, status):
    (tmp_path / "pairs.json").write_text(json.dumps([{"input": [0] * 12, "output": [output] * 3}]))
    words = (write_onnx(tmp_path, MJLAB), "--set", f"examples={tmp_path}/pairs.json", "--out", tmp_path / "out")
    assert gaitd(capsys, "import", *words)[0] == status
    assert (tmp_path / "out").exists() == (status == 0)


@pytest.mark.parametrize(("robot", "settings"), [("t1", ()), ("k1", ()), ("nao", ("--set", "robot=nao"))])
def test_a_walking_network_imports_as_it_would_load(tmp_path, capsys, robot, settings):
    source, anatomy = write_onnx(tmp_path, widths=(48, 13)), load_robot(robot).anatomy
    assert gaitd(capsys, "import", source, *settings, "--out", tmp_path / "out")[0] == 0
    written, bare = (load_bundle(path, anatomy).manifest for path in (tmp_path / "out/policy.toml", source))
    assert replace(written, network=bare.network, network_sha256=None) == bare


def test_a_shipped_robot_is_recognised_by_its_model(tmp_path, capsys):
    words = (write_onnx(tmp_path, widths=(47, 12)), "--model", model_file(load_robot("k1")), "--out", tmp_path / "out")
    status, result = gaitd(capsys, "import", *words)
    assert (status, load_robot(tmp_path / "out/robot.toml").joints) == (1, load_robot("k1").joints)
    assert not result["trial"][0]["ok"]  # a constant is no gait


def test_a_recurrent_network_is_not_taken_for_the_walking_family(tmp_path, capsys):
    (tmp_path / "lstm.onnx").write_bytes(graphs.counter(47, [0] * 12))
    assert gaitd(capsys, "import", tmp_path / "lstm.onnx", "--out", tmp_path / "out")[0] == 2


def quadruped(folder):
    """A model in several files and folders, whose tail no policy drives, and a policy that stands still."""
    places = {"FL": ".2 .1", "FR": ".2 -.1", "RL": "-.2 .1", "RR": "-.2 -.1"}
    link = '<geom type="capsule" fromto="0 0 0 0 0 -.2" size=".015"/>'
    legs = "".join(
        f'<body pos="{xy} 0"><joint name="{leg}_hip" range="-1 2"/>{link}'
        f'<body pos="0 0 -.2"><joint name="{leg}_knee" range="-2.6 -.2"/>{link}</body></body>'
        for leg, xy in places.items()
    )
    tail = f'<body pos="-.3 0 0" euler="0 1.5 0"><joint name="tail"/>{link}</body>'
    trunk = '<geom type="box" size=".22 .06 .03" mass="6"/><geom type="mesh" mesh="badge" contype="0" conaffinity="0"/>'
    for name, text in {
        "meshes/badge.obj": "v 0 0 0\nv .01 0 0\nv 0 .01 0\nv 0 0 .01\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n",
        "xml/body.xml": f"<mujoco><worldbody><body><freejoint/>{trunk}{legs}{tail}</body></worldbody></mujoco>",
        "xml/dog.xml": '<mujoco><compiler angle="radian" meshdir="../meshes"/><asset><mesh file="badge.obj"/></asset>'
        '<default><joint axis="0 1 0" actuatorfrcrange="-25 25"/></default><include file="body.xml"/></mujoco>',
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    metadata = {
        "joint_names": ",".join(f"{leg}_{part}" for leg in places for part in ("hip", "knee")),
        "joint_stiffness": ",".join(["15"] * 8),
        "joint_damping": ",".join(["1"] * 8),
        "default_joint_pos": ",".join(["0.7,-1.4"] * 4),
        "observation_names": "base_lin_vel",
        "action_scale": "0",
    }
    return write_onnx(folder, metadata, (3, 8)), folder / "xml/dog.xml"


def test_a_robot_file_is_worked_out_from_the_model(tmp_path, capsys):
    source, model = quadruped(tmp_path / "theirs")
    words = ("--model", model, "--set", "max_torque_nm={tail = 3}", "--out", tmp_path / "out")
    status, result = gaitd(capsys, "import", source, *words)
    assert status == 1  # it only stands, but its files are written
    assert [(finding["check"], finding["ok"], finding["skipped"]) for finding in result["trial"]] == [
        ("walk", False, False),
        ("inputs", True, True),
        ("hold", True, False),
    ]
    assert any("tail is not the policy's" in assumption for assumption in result["assumptions"])
    shutil.rmtree(tmp_path / "theirs")
    setup = load_setup((tmp_path / "out").rename(tmp_path / "moved") / "robot.toml")
    knee, tail = setup.robot.joints["FL_knee"], setup.robot.joints["tail"]
    assert (knee.range_rad, knee.max_torque_nm, knee.rise_rad, tail.max_torque_nm) == ((-2.6, -0.2), 25, -1.4, 3)
    assert knee.hold_kp > knee.kp == 15
    sim = Lockstep(setup)
    assert sim.rise()
    risen_m = sim.world.position_m[2]
    assert sim.lower()
    assert not sim.world.fell
    assert sim.world.position_m[2] < 0.7 * risen_m


def test_linear_velocity_is_refused_on_hardware_only_if_it_is_neither_estimated_nor_streamed(tmp_path):
    robot = load_robot(SHIPPED / "hardware/t1-robstride.toml")
    joint = next(iter(robot.joints))
    table = small_table("linear_velocity", joints=[{"name": joint}], period_s=0.01)
    setup = load_setup(robot, write_policy(tmp_path, table, graphs.linear([[1], [0], [0]])))
    driver = build_driver(robot, 0.01)  # never opened
    check_fit(Controller(setup), driver)
    robot = replace(robot, chain=None)
    with pytest.raises(InputError, match=r"linear velocity.*gaitd chain"):
        check_fit(Controller(replace(setup, robot=robot)), driver)
    check_fit(Controller(replace(setup, robot=replace(robot, streamed=("velocity",)))), driver)
    sim = Lockstep(setup, truth=True)
    assert sim.rise()
    sim.world.push((0.2, 0, 0))
    sim.step()
    assert (sim.period_s, sim.controller.policy.observation[0]) == (0.01, pytest.approx(0.2, abs=0.05))


@pytest.fixture(scope="module")
def g1(reference, tmp_path_factory):
    folder = tmp_path_factory.mktemp("g1")
    for name, source in G1_SOURCES.items():
        words = (reference / "foreign" / source, "--model", reference / "robots/unitree_g1.xml", "--out", folder / name)
        assert main(["import", *map(str, words), "--set", "lie_down=false"]) == 0
    return folder


@pytest.mark.parametrize("name", G1_SOURCES)
def test_published_g1_policies_walk_and_replay_unedited(g1, name, tmp_path, capsys):
    words = (g1 / name / "robot.toml", "--policy", g1 / name / "policy.toml", *WALK, "--record", tmp_path / "walk.mcap")
    status, result = gaitd(capsys, "sim", *words)
    assert (status, result["fell"], result["modes"]) == (0, False, ["PlayDead", "Standing", "Walking", "Standing"])
    assert result["velocity"][0] >= 0.35
    assert gaitd(capsys, "replay", tmp_path / "walk.mcap")[1]["identical"]


@pytest.mark.parametrize("name", G1_SOURCES)
def test_an_imported_g1_walks_within_its_limits_and_stands_without_its_policy(g1, name):
    sim, clamped = Lockstep(load_setup(g1 / name / "robot.toml"), noise=1), []
    sim.after_step.append(lambda sim: clamped.append(sim.controller.limiter.clamped))
    assert walk_each_way(sim, 0.8).failure is None
    assert sum(clamped) == 0
    sim.request("penalize")
    sim.run(22)
    assert (sim.status.transition, sim.world.harnessed, sim.world.fell) == ("frozen", False, False)
    assert sim.lower()
    sim.run(0.1)
    assert not sim.world.fell


@pytest.mark.parametrize(
    ("term", "change"),
    [("gravity", {"scale": -1}), ("gyro", {"scale": 1}), ("joint_vel", {"scale": 1}), ("joint_vel", {"scale": 0.0025})],
)
def test_the_check_names_the_term_that_is_off(g1, term, change):
    setup = load_setup(g1 / "holosoma/robot.toml")
    manifest = setup.bundle.manifest
    terms = tuple(replace(each, **change) if each.term == term else each for each in manifest.observations)
    spoilt = replace(setup, bundle=replace(setup.bundle, manifest=replace(manifest, observations=terms)))
    walk, inputs = check_in_simulation(spoilt)
    assert not (walk.ok or inputs.ok)
    assert inputs.detail.startswith(f"{term} is off")


def test_the_go1_walks_by_following_the_docs(reference, tmp_path, monkeypatch, capsys):
    docs = (Path(__file__).parents[3] / "docs/policies.md").read_text()
    monkeypatch.chdir(tmp_path)
    Path("go1.toml").write_text(re.search(r"```toml\n(# go1.toml.*?)```", docs, re.S)[1])
    for source in ("foreign/playground_go1/go1_policy.onnx", "robots/unitree_go1.xml"):
        shutil.copy(reference / source, tmp_path)
    lines = re.search(r"```sh\n(gaitd import go1.*?)```", docs, re.S)[1].splitlines()
    (_, imported), (_, walked), (_, examined) = (gaitd(capsys, *shlex.split(line)[1:]) for line in lines)
    assert all(finding["ok"] for finding in imported["trial"])
    assert not walked["fell"]
    np.testing.assert_allclose(walked["velocity"], [0.5, 0, 0], atol=0.06)
    of_policy = {finding["check"]: finding["ok"] for finding in examined["findings"] if finding["device"] == "policy"}
    assert of_policy == {"fit": True, "walk": True, "inputs": True, "hold": True}


def test_a_g1_whose_model_has_no_ratings_gets_its_makers(g1):
    joints = load_robot(g1 / "unitree/robot.toml").joints
    assert [joints[f"left_{name}_joint"].max_torque_nm for name in ("hip_pitch", "knee", "wrist_yaw")] == [88, 139, 5]


def test_a_default_pose_far_outside_the_models_range_stops_the_import(tmp_path, capsys):
    source, model = quadruped(tmp_path)
    words = ("--model", model, "--set", "default_rad=0.7", "--out", tmp_path / "out")
    status, result = gaitd(capsys, "import", source, *words)
    assert (status, "FL_knee has a default of 0.7 rad, outside the model's" in result["error"]) == (2, True)
