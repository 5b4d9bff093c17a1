import json

import mujoco
import numpy as np
import pytest

from gaitd.cli.main import main
from gaitd.runtime.robot import load_robot
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.skills import lowering, optimiser, outlines, search
from gaitd.sim_bridge.skills.optimiser import Optimiser, Stage, Subject
from gaitd.sim_bridge.skills.search_model import build_model
from gaitd.sim_bridge.world.scene import model_file
from gaitd.sim_bridge.world.world import World

each_biped = pytest.mark.parametrize("name", ["t1", "k1", "nao"])


@each_biped
def test_a_mirrored_pose_is_the_mirror_image_of_every_link(name):
    limbs, world = Subject(load_robot(name), None, 0).limbs, World(load_robot(name))
    pose_rad, links_m = np.random.default_rng(0).uniform(limbs.low_rad, limbs.high_rad), []
    for each_rad in (pose_rad, limbs.mirrored(pose_rad)):
        limbs.skeleton.pose(dict(zip(limbs.names, each_rad, strict=True)))
        links_m.append(limbs.skeleton.data.xipos[limbs.skeleton.bodies].copy())
    apart_m = np.linalg.norm(links_m[0][:, None] * (1, -1, 1) - links_m[1], axis=2).min(axis=1)
    assert apart_m.max() < 1e-3 * world.size_m


@each_biped
def test_a_squat_from_geometry_has_level_soles_under_its_weight(name):
    limbs = Subject(load_robot(name), None, 0).limbs
    pose_rad = limbs.squat(limbs.reaching(1, 0.3, 0), 1.6, 0.4, 0.3)
    pitch_rad, model = limbs.level_pitch_rad(pose_rad), limbs.skeleton.model
    soles_m, data = limbs.soles_m(pose_rad), limbs.skeleton.data
    mujoco.mj_comPos(model, data)
    forward, up = np.array([[np.cos(pitch_rad), 0, np.sin(pitch_rad)], [-np.sin(pitch_rad), 0, np.cos(pitch_rad)]])
    assert np.ptp(soles_m @ up) < 0.005
    assert data.subtree_com[limbs.skeleton.root] @ forward == pytest.approx((soles_m @ forward).mean(), abs=0.01)
    assert pose_rad[limbs.knee] > 1.5


@each_biped
def test_a_half_has_half_the_weight_and_half_the_strength(name):
    subject = Subject(load_robot(name), None, 0)
    moving = outlines.lie_forward(subject.limbs).moving
    half, whole = (build_model(subject.robot, None, subject.limbs, moving, half) for half in (True, False))
    assert 2 * half.body_mass.sum() == pytest.approx(whole.body_mass.sum())
    assert 2 * half.actuator_forcerange[:, 1].sum() == pytest.approx(whole.actuator_forcerange[:, 1].sum())


def test_a_seed_decides_the_answer(monkeypatch):
    monkeypatch.setattr(optimiser, "POPULATION", 6)

    def answer(seed):
        subject = Subject(load_robot("k1"), None, seed)
        (own := Optimiser(subject, outlines.lie_forward(subject.limbs), seed)).run(Stage(2, 1, half=True))
        return own.best.tolist()

    assert answer(1) == answer(1) != answer(2)


def test_a_short_search_writes_a_lie_down_that_the_controller_plays_gently(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(search, "TESTS", 8)
    monkeypatch.setattr(search, "LEAST_GOOD", 0.25)
    monkeypatch.setattr(search, "RACE", Stage(4, 1, half=True))
    monkeypatch.setattr(search, "LIE_DOWN", [Stage(16, 1, half=True)])
    out = tmp_path / "down.toml"
    assert main(["search", "k1", "lie_down", "--out", str(out), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["good"]["standing"] >= 0.25
    sim = lowering.simulation(load_setup("k1", skills={"lie_down": out}), None, 0)
    assert lowering.lie_down(sim, "playdead", np.random.default_rng(0)).is_gentle


def test_a_move_that_fails_its_tests_is_not_written(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(search, "TESTS", 8)
    assert main(["search", "nao", "get_up", "--out", str(tmp_path / "up.toml"), "--effort", "0.01"]) == 1
    assert "the best move from face_up passed only" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("hexapod lie_down --out new.toml", "needs two legs"),
        ("t1 lie_down --out new.toml --model feet.xml", "falls through the floor"),
        ("t1 lie_down --out old.toml", "--force"),
        ("t1 lie_down --out nowhere/new.toml", "folder that exists"),
        ("t1 lie_down --out new.toml --seed -1", "--seed"),
        ("t1 dance --out new.toml", "invalid choice"),
    ],
)
def test_bad_input_is_refused_before_the_search(tmp_path, monkeypatch, capsys, words, named):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.toml").touch()
    (tmp_path / "feet.xml").write_text(model_file(load_robot("t1")).read_text().replace('contype="1"/>', "/>"))
    assert main(["search", *words.split()]) == 2
    assert named in capsys.readouterr().err
