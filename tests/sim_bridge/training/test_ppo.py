import contextlib
import csv
import io
import json
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from gaitd.cli.main import main
from gaitd.kernels.schema.errors import RunError
from gaitd.policies.network.session import Session
from gaitd.runtime.robot import load_robot
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.batch.training_model import build_body
from gaitd.sim_bridge.evaluation import trials
from gaitd.sim_bridge.tasks.walk import Walk
from gaitd.sim_bridge.training.checkpoints import load_checkpoint
from gaitd.sim_bridge.training.ppo import ppo_learner
from gaitd.sim_bridge.training.ppo import ppo_learner as learning
from gaitd.sim_bridge.training.ppo.pool import LocalPool
from gaitd.sim_bridge.training.ppo.rollout import HORIZON, Job, Request, Worker
from tests.support.quadruped import HIPS, write_quadruped

UPDATE = HORIZON * 8


def train(*words):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        status = main(["train", "--workers", "2", "--envs", "8", "--device", "cpu", "--json", *map(str, words)])
    return status, json.loads(out.getvalue())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    status, result = train("t1", "--out", folder, "--steps", 2 * UPDATE, "--seed", 3)
    assert (status, result["steps"]) == (0, 2 * UPDATE)
    return folder


@pytest.fixture
def learner(run):
    learner = learning.PpoLearner(Walk.mirrors(build_body(load_robot("t1"))), 32, "cpu")
    learner.load(load_checkpoint(run, "PPO").state["learner"], np.zeros((1, 48), "f4"))
    return learner


def test_the_daemon_computes_what_the_rollout_workers_did(run, learner):
    session = Session(load_setup("t1", run / "policy.toml").bundle.network, "run")
    session.input[:] = np.random.default_rng(0).normal(0, 0.3, 48)
    session.run()
    assert session.output == pytest.approx(learner.actor().mean(session.input), abs=1e-5)
    assert np.abs(session.output).max() > 0.01


def test_the_same_seed_gives_the_same_network_and_a_resume_carries_on(run, tmp_path):
    train("t1", "--out", tmp_path, "--steps", 2 * UPDATE, "--seed", 3)
    assert (tmp_path / "policy.onnx").read_bytes() == (run / "policy.onnx").read_bytes()
    status, result = train("t1", "--out", tmp_path, "--resume", "--steps", 3 * UPDATE)
    assert (status, result["seed"]) == (0, 3)
    rows = csv.DictReader((tmp_path / "curves.csv").read_text().splitlines())
    assert [int(row["total_steps"]) for row in rows] == [UPDATE, 2 * UPDATE, 3 * UPDATE]
    assert (tmp_path / "policy.onnx").read_bytes() != (run / "policy.onnx").read_bytes()


def test_the_trained_networks_are_their_own_mirror_images_but_for_the_actors_first_bias(learner):
    mirrors, actor = Walk.mirrors(build_body(load_robot("t1"))), learner.actor()
    inputs = np.random.default_rng(0).normal(0, 0.3, (5, 48))

    def image(values, name):
        return values[:, mirrors[name][0]] * mirrors[name][1]

    def asymmetry():
        return np.abs(actor.mean(image(inputs, "observation")) - image(actor.mean(inputs), "output")).max()

    bias = actor.layers[0][1]
    assert asymmetry() > 1e-4
    bias[:] = (bias + bias[np.arange(len(bias)) ^ 1]) / 2
    assert asymmetry() < 1e-5


def test_learning_follows_the_reward_and_keeps_the_entropy_floor(learner, monkeypatch):
    monkeypatch.setattr(learning, "STD_FLOOR", (0.11, 0.11))
    torch.manual_seed(0)
    worker = Worker(Job(Walk, build_body(load_robot("t1")), 32, 0, {}))
    for _ in range(4):
        rollout = worker.collect(Request(learner.actor()))
        learner.learn([rollout._replace(reward=rollout.action[..., -1].copy())], mastery=0.0, settled=0.0)
    assert learner.actor().mean(rollout.observation[0])[:, -1].mean() > 0.02
    assert learner.actor().std.min() == pytest.approx(0.11)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["t1", "--out", "RUN"], "--resume"),
        (["t1", "--out", "RUN", "--resume"], "already has 384 steps"),
        (["t1", "--out", "RUN", "--resume", "--seed", "4"], "began with --seed 3"),
        (["k1", "--out", "RUN", "--resume"], "a run for t1"),
        (["nao", "--out", "NEW", "--start-from", "RUN"], "order or sign"),
        (["t1", "--out", "NEW", "--start-from", "NEW"], "no such file"),
        (["nao", "--out", "NEW", "--start-from", "t1"], "for legs like these"),
        (["t1", "--out", "NEW", "--start-from", "t1-get-up"], "for legs like these"),
        (["t1", "--out", "NEW", "--envs", "1e6"], "limit"),
        (["t1", "--out", "NEW", "--keep", "0.5"], "--start-from a manifest"),
        (["t1", "--out", "NEW", "--imu-lag", "10"], "in seconds"),
        (["t1", "--out", "NEW", "--steps", "0"], "whole number"),
        (["t1", "--out", "NEW", "--preset", "paper"], "for a hexapod"),
    ],
)
def test_bad_options_are_refused_and_touch_nothing(run, tmp_path, words, message):
    before = (run / "checkpoint.msgpack").read_bytes()
    status, result = train(*({"RUN": run, "NEW": tmp_path / "new"}.get(word, word) for word in words))
    assert status == 2 and message in result["error"]
    assert (run / "checkpoint.msgpack").read_bytes() == before and not (tmp_path / "new").exists()


def outputs_for(policy):
    session = Session(load_setup("t1", policy).bundle.network, policy)
    session.input[:] = np.random.default_rng(0).normal(0, 0.3, len(session.input))
    session.run()
    return session.output.copy()


@pytest.mark.parametrize("words", [("--start-from", "shipped"), ("--task", "kick")])
def test_starting_from_shipped_begins_with_that_network_and_holds_it_while_a_critic_learns(tmp_path, words):
    status, _ = train("t1", "--out", tmp_path, *words, "--steps", UPDATE, "--workers", 1)
    assert status == 0 and outputs_for(tmp_path / "policy.toml") == pytest.approx(outputs_for("t1"), abs=1e-4)


def test_a_run_starts_from_the_shipped_walk_of_another_robot_with_the_same_legs(tmp_path):
    status, _ = train("k1", "--out", tmp_path, "--start-from", "T1", "--steps", UPDATE, "--workers", 1)
    assert status == 0 and outputs_for(tmp_path / "policy.toml") == pytest.approx(outputs_for("t1"), abs=1e-4)


def test_keep_exports_weights_and_ranges_that_lie_between_the_start_and_the_end(tmp_path, monkeypatch):
    monkeypatch.setattr(ppo_learner, "CRITIC_UPDATES", 0)
    bundles = [load_setup("t1").bundle]
    for keep in (0, 0.75):
        words = ["--start-from", "shipped", "--keep", keep, "--steps", UPDATE, "--workers", 1]
        bundles.append(load_setup("t1", train("t1", "--out", tmp_path / str(keep), *words)[1]["policy"]).bundle)
    graphs = (onnx.load_from_string(bundle.network).graph for bundle in bundles)
    start, end, kept = (onnx.numpy_helper.to_array(graph.initializer[1]) for graph in graphs)
    assert np.abs(end - start).max() > 1e-5 and kept == pytest.approx(0.75 * start + 0.25 * end, abs=1e-7)
    assert [bundle.manifest.commands.yaw_rad_s[1] for bundle in bundles] == [2, 1, 1.75]


def test_a_kick_starts_from_a_walks_run_and_is_not_resumed_as_a_walk(run, tmp_path):
    words = ["t1", "--out", tmp_path, "--workers", 1]
    assert train(*words, "--task", "kick", "--start-from", run, "--steps", UPDATE)[0] == 0
    assert load_setup("t1", tmp_path / "policy.toml").bundle.manifest.observations[-1].term == "ball"
    assert "began with --task kick" in train(*words, "--resume", "--steps", 2 * UPDATE)[1]["error"]


def test_a_quadrupeds_urdf_gives_a_robot_that_stands_steps_and_is_scored(tmp_path, capsys):
    words = [write_quadruped(tmp_path), "--task", "walk", "--out", tmp_path / "run", "--workers", 1]
    status, result = train(*words, "--steps", UPDATE)
    joint = load_robot(result["robot"]).joints["a3"]
    assert status == 0 and (joint.max_torque_nm, joint.max_speed_rad_s, joint.range_rad) == (25, 25, (0.7, 2.6))
    assert train(*words, "--resume", "--steps", 2 * UPDATE)[1]["updates"] == 2
    other = words[0].rename(tmp_path / "cat.urdf")
    assert "for another model" in train(other, *words[1:], "--resume")[1]["error"]
    assert main(["eval", result["robot"], "--tests", "tracking", "--workers", "1", "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    # It has only imitated the scripted stride, which goes the right way, slowly.
    assert scores["forward_speed"] > 0 and scores["turn_speed"] > 0.1
    assert trials.manners(trials.Subject(load_setup(result["robot"]), None), (0, 0, 0), 0).clearance_m > 0.01


@pytest.mark.parametrize(
    ("options", "message"), [({"effort": 0}, "no rated torque"), ({"hips": HIPS | {"e": (0, 0.15)}}, "needs pairs")]
)
def test_a_model_that_cannot_be_trained_is_refused_with_the_cause(tmp_path, options, message):
    status, result = train(write_quadruped(tmp_path, **options), "--out", tmp_path / "run")
    assert status == 2 and message in result["error"]


def test_a_worker_that_dies_is_an_error_and_not_a_hang(learner):
    others = set(multiprocessing.active_children())
    with contextlib.closing(LocalPool([Job(Walk, build_body(load_robot("t1")), 2, 0, {})])) as pool:
        (worker,) = set(multiprocessing.active_children()) - others
        worker.kill()
        with pytest.raises(RunError, match="--resume"):
            pool.request(Request(learner.actor()))
            pool.results()


@pytest.mark.system
def test_two_ray_nodes_collect_what_two_local_workers_do(run, tmp_path):
    unshare = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    script = Path(__file__).with_name("two_ray_nodes.py")
    words = ["t1", "--out", tmp_path, "--steps", 2 * UPDATE, "--seed", 3, "--envs", 8, "--device", "cpu"]
    command = [*unshare, *["--map-root-user"] * bool(os.geteuid()), sys.executable, script, *words]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == {"nodes_with_workers": 2, "refusals": [2, 1, 1]}
    ours, theirs = (load_checkpoint(folder, "PPO").curves for folder in (run, tmp_path))
    # Beside a cluster the learner takes every core, and so rounds otherwise.
    learned = ("std", "value_loss", "learning_rate")
    for own, other in zip(ours, theirs, strict=True):
        assert all(other[key] == pytest.approx(own[key], rel=0.3 if key in learned else 1e-3) for key in own)
