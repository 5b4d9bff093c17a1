import csv
import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from msgspec.structs import replace

from gaitd.cli.main import main
from gaitd.kernels.control.state import Gait
from gaitd.kernels.hexapod.gait_senses import FEATURES
from gaitd.kernels.schema.errors import InputError, RunError
from gaitd.sim_bridge.hexapod.curriculum import WINDOW, Curriculum
from gaitd.sim_bridge.training.q_learning import q_trainer
from gaitd.sim_bridge.training.q_learning.networks import columns_of
from gaitd.sim_bridge.training.q_learning.presets import DEFAULT, PAPER
from gaitd.sim_bridge.training.q_learning.q_learner import QLearner, blended_returns
from gaitd.sim_bridge.training.q_learning.replay_buffer import Replay, decision_dtype
from gaitd.sim_bridge.training.run import Options, train
from gaitd.sim_bridge.world.scene import model_file
from tests.support.hexapod import ROBOT, half_size_hexapod
from tests.support.policies import load_policy

SMALL = dataclasses.replace(DEFAULT, robots=2, batch=4, sequence=6, replay_decisions=5000)


def small_run(out, preset=SMALL, **options):
    return q_trainer.QTrainer(Options(**{"robot": ROBOT, "out": out, "steps": 7000, "workers": 1} | options), preset)


@pytest.fixture
def no_warm_up(monkeypatch):
    monkeypatch.setattr(q_trainer, "WARM_UP_DECISIONS", 10)


def test_returns_blend_n_steps_and_stop_at_random_actions_and_ends():
    rows = np.zeros((4, 3), decision_dtype(1, 1))
    rows["reward"] = 1
    rows["explored"][1, 1] = rows["terminal"][1, 2] = rows["last"][2, 2] = True
    returns = blended_returns(rows, np.full((3, 3), 10, np.float32), discount=0.5, trace=0.5)
    one, two, three = 1 + 5, 1.5 + 2.5, 1.75 + 1.25
    assert returns[0] == pytest.approx([one / 2 + two / 4 + three / 4, one, one / 2 + 1.5 / 2])


def test_the_learner_solves_a_task_that_needs_memory():
    # The first observation says which action will pay two decisions later.
    torch.manual_seed(0)
    torch.set_num_threads(1)
    random, learner = np.random.default_rng(0), QLearner(dataclasses.replace(DEFAULT, burn_in=0, target_rate=0.2))
    for _ in range(150):
        rows, cue = np.zeros((4, 32), decision_dtype(learner.network.n_features, 64)), random.integers(2, size=32)
        rows["observation"][0, :, :8], rows["observation"][2, :, 9] = 2 * cue[:, None] - 1, 1
        rows["action"], rows["explored"], rows["hints"] = random.integers(9, size=(4, 32)), True, np.nan
        rows["reward"][2], rows["terminal"][2], rows["last"][3] = rows["action"][2] == 8 * cue, True, True
        learner.update(rows)
    state = np.zeros((32, 2, 64), np.float32)
    values = [learner.values(observation, state) for observation in rows["observation"][:3]]
    assert np.array_equal(values[2].argmax(axis=1), 8 * cue)


def test_replay_keeps_the_newest_rows_in_order_and_marks_each_end():
    replay = Replay(10, dtype := decision_dtype(1, 1))
    for first in (0, 4, 8):
        episode = np.zeros(4, dtype)
        episode["reward"] = first + np.arange(4)
        replay.add(episode)
    rows = replay.sample(200, 2, np.random.default_rng(0))
    assert set(rows["reward"][0]) == set(range(2, 12))
    assert np.array_equal(rows["last"], rows["reward"] % 4 == 3)
    assert (np.diff(rows["reward"], axis=0)[0] == 1)[~rows["last"][0]].all()


def test_the_curriculum_advances_on_success_and_keeps_old_levels():
    curriculum, random = Curriculum((5, 7, 9)), np.random.default_rng(0)
    for finished in [False, True] * WINDOW:
        curriculum.record(curriculum.plain_course(random), finished)
    assert curriculum.top_cm == 5
    for _ in range(3 * WINDOW):
        curriculum.record(curriculum.plain_course(random), True)
    courses = [curriculum.mixed_course(random) for _ in range(300)]
    assert {"planks:5", "planks:7", "planks:9"} < {course.terrain for course in courses}
    assert {course.terrain.split(":")[0] for course in courses} == {"planks", "ramps", "stairs", "debris", "flat"}
    speeds_m_s, _, turns_rad_s, approaches_rad = np.transpose([course[5:9] for course in courses])
    assert (speeds_m_s.min(), speeds_m_s.max(), approaches_rad.max()) == pytest.approx((0.04, 0.16, np.radians(30)))
    assert turns_rad_s.any() and {course.servos for course in courses} == {False, True}
    assert min(course.seed for course in courses) >= 2**32


def test_a_seed_repeats_a_run_and_a_resume_continues_it(tmp_path, no_warm_up):
    first, _ = (train(small_run(tmp_path / name, workers=workers)) for name, workers in (("a", 1), ("b", 2)))
    assert first["updates"] > 0
    assert (tmp_path / "a/policy.onnx").read_bytes() == (tmp_path / "b/policy.onnx").read_bytes()
    with pytest.raises(InputError, match="already holds a run"):
        small_run(tmp_path / "a")
    with pytest.raises(InputError, match="Add --preset default"):
        small_run(tmp_path / "a", preset=PAPER, resume=True)
    second = train(small_run(tmp_path / "a", resume=True, steps=7100))
    assert (second["steps"], second["updates"]) == (7100, first["updates"])
    assert (tmp_path / "a/policy.onnx").read_bytes() == (tmp_path / "b/policy.onnx").read_bytes()


def test_a_run_with_no_update_writes_no_network_and_a_resume_keeps_its_budget_robot_and_model(tmp_path):
    (model := tmp_path / "mine.xml").write_text(model_file(ROBOT).read_text())
    with pytest.raises(RunError, match="before its first update"):
        train(small_run(tmp_path, steps=40, model=model))
    assert not list(tmp_path.glob("*.onnx")) and not list(tmp_path.glob("*.toml"))
    softer = {name: replace(joint, kp=30.0) for name, joint in ROBOT.joints.items()}
    for options, message in [
        ({}, "already has 40 steps"),
        ({"robot": replace(ROBOT, name="other")}, "a run for hexapod, not other"),
        ({"robot": replace(ROBOT, joints=softer)}, "joints or legs changed"),
        ({"model": None}, "began with --model mine.xml"),
    ]:
        with pytest.raises(InputError, match=message):
            train(small_run(tmp_path, **{"resume": True, "steps": None, "model": model} | options))
    model.write_text(model.read_text().replace('mass="1.37"', 'mass="3"'))
    with pytest.raises(InputError, match="model changed"):
        small_run(tmp_path, resume=True, model=model)


def test_a_hexapod_of_half_the_size_trains_and_crosses_planks_of_half_the_height(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(q_trainer, "WARM_UP_DECISIONS", 10)
    robot, words = str(half_size_hexapod(tmp_path)), ["--workers", "1", "--json"]
    assert main(["train", robot, "--out", str(tmp_path / "run"), "--robots", "1", "--steps", "6500", *words]) == 0
    result = json.loads(capsys.readouterr().out)
    (episode, *_) = csv.DictReader((tmp_path / "run/curves.csv").read_text().splitlines())
    assert (result["planks_cm"], episode["finished"]) == (2.5, "1")
    for policy in ([result["policy"], "--terrain", "flat"], ["static", "--step-height", "4.5", "--planks", "3.5"]):
        assert main(["eval", robot, "--policy", *policy, "--episodes", "1", *words]) == 0
        assert json.loads(capsys.readouterr().out)["finish_rate"] == 1


@pytest.mark.parametrize("name", ["policy", "tracked", "ranging"])
def test_an_exported_policy_scores_actions_as_torch_does_over_a_walk(tmp_path, name):
    run = small_run(tmp_path, steps=20)
    run.run.updates = 1
    train(run)
    policy, ports = load_policy(tmp_path / f"{name}.toml", ROBOT.anatomy)
    assert policy.needs_to_walk == ({"position"} if name == "tracked" else set())
    ports.intent.gait, ports.intent.velocity_body = Gait.WALK, (0.08, 0, 0)
    state, observation = np.zeros((1, 2, 64), np.float32), np.zeros((1, len(FEATURES["all"])), np.float32)
    for _ in range(20):
        for _ in range(DEFAULT.adaptation.action_repeat):
            policy.step()
        observation[0, columns_of(DEFAULT.exports[name])] = policy.observation
        assert policy.output == pytest.approx(run.learner.values(observation, state)[0], abs=1e-5)


def test_the_paper_preset_keeps_the_papers_figures(tmp_path):
    run = small_run(tmp_path, PAPER, steps=8 * 900)
    run.curriculum.levels_cm = (20, 20)  # for a short episode
    sizes = [tuple(weight.shape) for weight in run.learner.network.parameters() if weight.ndim == 2]
    assert sizes == [(64, 5), (128, 64), (512, 128), (512, 128), (9, 128)]
    assert (PAPER.learning_rate, PAPER.discount, PAPER.adaptation.action_repeat) == (0.016, 0.88, 1)
    summary = train(run)
    episodes = list(csv.DictReader((tmp_path / "curves.csv").read_text().splitlines()))
    assert summary["updates"] == len(episodes) > 0
    assert {"reward", "steps", "invalid_ik", "loss"} < set(episodes[0])
    for level, steps, epsilon in [(0, 0, 1), (0, 128_000, 0.55), (0, 256_000, 0.1), (1, 64_000, 0.55)]:
        run.curriculum.level, run.curriculum.level_steps = level, steps
        assert run.actors.epsilon == pytest.approx(epsilon)


@pytest.mark.parametrize(
    ("words", "message"),
    [(["--offline"], "Add --episodes"), (["--episodes", "nowhere"], "no such file"), (["--resume"], "no checkpoint")],
)
def test_bad_arguments_are_refused_and_leave_nothing_behind(tmp_path, capsys, words, message):
    assert main(["train", "hexapod", "--out", str(tmp_path / "run"), "--json", *words]) == 2
    assert message in json.loads(capsys.readouterr().out)["error"]
    assert not (tmp_path / "run").exists()


def test_starting_from_shipped_begins_with_the_shipped_networks_own_weights(tmp_path):
    run = small_run(tmp_path, start_from=Path("Shipped"), steps=1)
    run.run.updates = 1
    train(run)
    outputs = []
    for name in (tmp_path / "policy.toml", "onboard"):
        policy, ports = load_policy(name, ROBOT.anatomy)
        ports.intent.gait, ports.intent.velocity_body = Gait.WALK, (0.08, 0, 0)
        policy.step()
        outputs.append(policy.output.copy())
    assert outputs[0] == pytest.approx(outputs[1]) and outputs[0].any()


def test_the_first_decision_of_a_walk_is_learned_although_others_are_burnt_in():
    learner, random = QLearner(dataclasses.replace(SMALL, hint_weight=0, gap=0)), np.random.default_rng(0)
    replay = Replay(1000, dtype := decision_dtype(len(FEATURES["all"]), 64))
    rows = np.zeros(500, dtype)
    rows["state"][1:], rows["observation"][0], rows["reward"][0] = 0.1, 1, -3
    replay.add(rows)
    for _ in range(60):
        learner.update(replay.sample(4, 11, random))
    assert learner.values(rows["observation"][:1], np.zeros((1, 2, 64), np.float32))[0, 0] < -1.5
