"""Turn collected episodes into replay."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from gaitd.kernels.schema.errors import InputError
from gaitd.sim_bridge.hexapod.episodes import Episode, find_episodes, load_episode
from gaitd.sim_bridge.hexapod.rewards import shaped_reward
from gaitd.sim_bridge.hexapod.scoring import End
from gaitd.sim_bridge.training.q_learning.networks import columns_of
from gaitd.sim_bridge.training.q_learning.presets import PAPER, Preset
from gaitd.sim_bridge.training.q_learning.q_learner import QLearner
from gaitd.sim_bridge.training.q_learning.replay_buffer import Replay, Rows, decision_dtype

MAX_DECISIONS = 2_000_000
ASSUMED_OBSTACLE_CM = 7.0  # it sets the price of step height, and a real course does not say


def load_collected(places: Iterable[Path], preset: Preset, learner: QLearner) -> Replay:
    episodes, total = [], 0
    for path in find_episodes(places):
        episode = load_episode(path)
        if episode.sensing not in preset.exports.values() or episode.action_repeat != preset.adaptation.action_repeat:
            raise InputError(
                f"{path}: the {preset.name} preset cannot learn from {episode.sensing} sensing with an action repeat "
                f"of {episode.action_repeat}. Change --preset, or collect from a policy that it trained."
            )
        total += len(episode.observation)
        if total > MAX_DECISIONS:
            raise InputError(f"--episodes: more than the limit of {MAX_DECISIONS:,} decisions. Give fewer.")
        episodes.append(episode)
    dtype = decision_dtype(learner.network.n_features, learner.network.lstm.hidden_size)
    replay = Replay(total, dtype)
    for episode in episodes:
        rows = _to_rows(episode, preset, dtype)
        state = np.zeros((1, *rows["state"].shape[1:]), np.float32)
        for time in range(len(rows) - 1):
            learner.values(rows["observation"][time : time + 1], state)
            rows["state"][time + 1] = state[0]
        replay.add(rows)
    return replay


def _to_rows(episode: Episode, preset: Preset, dtype: np.dtype[np.void]) -> Rows:
    rows = np.zeros(len(episode.observation), dtype)
    rows["observation"][:, columns_of(episode.sensing)] = episode.observation
    rows["hints"], rows["action"][:-1] = np.nan, episode.action
    stuck = episode.end == End.STUCK
    if preset.name == PAPER.name:
        rows["reward"][:-1], rows["terminal"][:-1] = episode.reward, stuck | (episode.end == End.FINISHED)
    else:
        reward = shaped_reward(
            episode.progress_m, episode.height_cost, episode.action_repeat, stuck, ASSUMED_OBSTACLE_CM
        )
        rows["reward"][:-1], rows["terminal"][:-1] = reward, stuck
    return rows
