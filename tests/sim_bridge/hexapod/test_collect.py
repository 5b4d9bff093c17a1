import dataclasses
import json
import subprocess
import sys
import time

import numpy as np
import pytest

from gaitd.cli.main import main
from gaitd.kernels.hexapod.gait_senses import FEATURES
from gaitd.kernels.schema.errors import InputError
from gaitd.runtime.client import RefusedError
from gaitd.runtime.control.controller import Controller
from gaitd.runtime.recording.writer import open_writer, preamble_of
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.hexapod.episode_splitter import EpisodeSplitter
from gaitd.sim_bridge.hexapod.episodes import load_episode, save_episode
from gaitd.sim_bridge.hexapod.scoring import End
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.sim_bridge.training.q_learning import q_trainer
from gaitd.sim_bridge.training.q_learning.presets import DEFAULT
from gaitd.sim_bridge.training.run import Options, train
from tests.support import graphs
from tests.support.daemon import daemon, quick_hexapod
from tests.support.hexapod import action, half_size_hexapod, prefer, write_policy
from tests.support.waiting import wait_until


def lifting_policy(folder):
    """It raises the step from 5 to 6 cm with its first decision, and stays at that bound."""
    graph = graphs.constant(len(FEATURES["onboard"]), prefer(1, 0))
    return write_policy(folder, graph, sensing="onboard", action_repeat=10, step_height_range_m=[0.05, 0.06])


def simulate(setup, seconds, terrain="flat", after=Lockstep.stop, truth=False):
    ticks = []
    sim = Lockstep(setup, terrain=terrain, truth=truth, record=ticks.append)
    sim.rise()
    sim.walk((0.08, 0, 0), seconds)
    after(sim)
    return ticks, sim


def cut(setup, ticks):
    episodes = []
    splitter = EpisodeSplitter(setup, "test", episodes.append)
    for tick in ticks:
        splitter.add(tick)
    splitter.close()
    return episodes


def gaitd(capsys, *words):
    status = main([*map(str, words), "--json"])
    return status, json.loads(capsys.readouterr().out)


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    return load_setup("hexapod", lifting_policy(tmp_path_factory.mktemp("policy")))


@pytest.fixture(scope="module")
def ticks(setup):
    return simulate(setup, 6)[0]


def test_a_walk_becomes_decisions_with_the_papers_reward(setup, ticks):
    (episode,) = cut(setup, ticks)
    count = len(episode.action)
    assert count in (30, 31) and set(episode.action) == {action(1, 0)}
    assert episode.observation[:3, 0] == pytest.approx([0, 1 / 3, 1 / 3])
    assert episode.height_cost == pytest.approx([5.5] + [10] * (count - 1))
    assert episode.progress_m.sum() == pytest.approx(0.48, abs=0.04)
    assert episode.reward.sum() == pytest.approx(np.floor(100 * episode.progress_m.sum()) - episode.height_cost.sum())
    assert episode.end.tolist() == [End.NONE] * (count - 1) + [End.STOPPED] and not episode.after_gap


def test_a_small_hexapods_lengths_are_scored_as_at_full_size(tmp_path):
    policy = write_policy(tmp_path, graphs.constant(29, prefer(1, 0)), sensing="onboard", action_repeat=10)
    gait = "step_height_range_m = [0.025, 0.03]\n[gait]\nstep_height_m = 0.025\nstep_length_m = 0.04\n"
    policy.write_text(policy.read_text() + gait)
    sim = Lockstep(load_setup(half_size_hexapod(tmp_path), policy), record=(ticks := []).append)
    sim.rise()
    sim.walk((0.04, 0, 0), 4)
    (episode,) = cut(sim.controller.setup, ticks)
    assert episode.height_cost[1:] == pytest.approx(10)
    assert episode.progress_m.sum() == pytest.approx(0.3, abs=0.04)


def test_no_transition_spans_a_gap(setup, ticks):
    (whole,) = cut(setup, ticks)
    start = next(tick.index for tick in ticks if np.frombuffer(tick.parameters)[-1] == 1)
    before, after = cut(setup, ticks[: start + 105] + ticks[start + 128 :])
    assert (before.end[-1], before.after_gap, after.end[-1], after.after_gap) == (End.GAP, False, End.STOPPED, True)
    assert np.array_equal(before.observation, whole.observation[:11])
    assert np.array_equal(after.observation, whole.observation[13:])


def test_getting_stuck_or_tipping_over_ends_an_episode_with_the_penalty(setup):
    def tip(sim):
        sim.world.torso_qpos[2:] = 0.5, 0.8, 0.6, 0, 0
        sim.run(0.3)

    for ticks, _ in (simulate(setup, 18, "planks:20", truth=True), simulate(setup, 1.1, after=tip)):
        episode = cut(setup, ticks)[0]
        assert episode.end[-1] == End.STUCK and episode.reward[-1] <= -100


def test_a_recording_converts_to_the_same_episode(tmp_path, capsys, setup, ticks):
    with open_writer(tmp_path / "walk.mcap", preamble_of(Controller(setup))) as writer:
        for tick in ticks:
            writer.append(tick)
    status, report = gaitd(capsys, "collect", tmp_path, "--out", tmp_path / "data")
    assert (status, report["episodes"], report["gaps"]) == (0, 1, 0)
    (stored,), (direct,) = map(load_episode, (tmp_path / "data").iterdir()), cut(setup, ticks)
    assert all(map(np.array_equal, stored, direct))
    status, report = gaitd(
        capsys, "train", "hexapod", "--preset", "paper", "--episodes", tmp_path / "data", "--out", tmp_path / "run"
    )
    assert status == 2 and "cannot learn from onboard sensing" in report["error"]


def test_collected_episodes_make_up_a_quarter_of_each_batch(tmp_path, setup, ticks, monkeypatch):
    monkeypatch.setattr(q_trainer, "WARM_UP_DECISIONS", 1)
    save_episode(tmp_path, cut(setup, ticks)[0])
    small = dataclasses.replace(DEFAULT, robots=2, batch=4)
    run = q_trainer.QTrainer(Options(robot=setup.robot, out=tmp_path, steps=9000), small, episodes=[tmp_path])
    batches, update = [], run.learner.update
    monkeypatch.setattr(run.learner, "update", lambda rows: batches.append(rows) or update(rows))
    train(run)
    rows = batches[-1]
    assert (rows["action"][:, 3] == action(1, 0))[~rows["last"][:, 3]].all()
    assert np.isnan(rows["hints"][:, 3]).all() and np.isfinite(rows["hints"][:, :3]).any()


def test_a_static_policy_has_nothing_to_collect():
    with pytest.raises(InputError, match="takes no actions"):
        EpisodeSplitter(load_setup("hexapod", "static"), "test", print)


def test_a_damaged_or_newer_episode_is_refused(tmp_path, setup, ticks):
    (episode,) = cut(setup, ticks)
    path = save_episode(tmp_path, episode)
    sound = path.read_bytes()
    changes = [{"action": episode.action + 9}, {"reward": episode.reward * np.nan}, {"sensing": "paper"}]
    changes += [{"end": episode.end[1:]}, {"reward": episode.reward.astype(object)}]
    for content in [b"", sound[:-40], *(save_episode(tmp_path, episode._replace(**c)).read_bytes() for c in changes)]:
        path.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            load_episode(path)
    np.savez(path, version=2)
    with pytest.raises(InputError, match="Upgrade gaitd"):
        load_episode(path)


def walk_until(client, done):
    def renewed():
        try:
            client.walk(0.08, 0, 0)
        except RefusedError:  # a loaded machine can let a ticket or the lease lapse
            time.sleep(0.6)
        return done(next(client.states()))

    wait_until(renewed, 60)


def test_a_daemon_streams_collect_stores_the_trainer_exports_and_the_daemon_walks_on_it(tmp_path, capsys):
    data, out = tmp_path / "data", tmp_path / "run"
    with daemon(tmp_path, quick_hexapod(tmp_path), "--sim", "--policy", lifting_policy(tmp_path)) as running:
        client = running.client
        words = ["collect", "--state-dir", running.state_dir, "--out", data, "--episodes", "1", "--json"]
        with subprocess.Popen([sys.executable, "-m", "gaitd.cli", *words], stdout=-1, stderr=-1) as collect:
            try:
                collect.stderr.readline()
                client.stand()
                walk_until(client, lambda state: state.parameters["decisions"] > 12)
                client.playdead()
                assert json.loads(collect.communicate(timeout=30)[0])["decisions"] >= 6
            finally:
                collect.kill()
        status, summary = gaitd(
            capsys, "train", "hexapod", "--offline", "--episodes", data, "--out", out, "--steps", 1e5
        )
        assert status == 0 and summary["updates"] >= 10
        client.swap_policy(out / "policy.toml")
        assert client.setup().bundle == load_setup("hexapod", out / "policy.toml").bundle
        client.stand()
        start_m = next(client.states()).position_world_m[0]
        walk_until(client, lambda state: state.position_world_m[0] > start_m + 0.15)
        assert client.status().fault is None
