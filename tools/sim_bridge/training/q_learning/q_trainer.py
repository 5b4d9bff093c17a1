"""Recurrent Q-learning under the run loop, from simulated hexapods and from collected episodes."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from msgspec import structs

from gaitd.kernels.schema.errors import InputError
from gaitd.policies.hexapod.hexapod_manifest import HexapodManifest
from gaitd.policies.manifest import FORMAT_VERSION, Manifest
from gaitd.sim_bridge.chains import with_chain
from gaitd.sim_bridge.hexapod.courses import Courses
from gaitd.sim_bridge.hexapod.curriculum import BOXES, Curriculum
from gaitd.sim_bridge.hexapod.sizing import scaled_settings, sensor_of, size_of
from gaitd.sim_bridge.processes import count_cores
from gaitd.sim_bridge.training.checkpoints import load_checkpoint
from gaitd.sim_bridge.training.q_learning.actors import Actors, GuidedActors, PaperActors
from gaitd.sim_bridge.training.q_learning.networks import export_network
from gaitd.sim_bridge.training.q_learning.offline import load_collected
from gaitd.sim_bridge.training.q_learning.presets import PAPER, Preset
from gaitd.sim_bridge.training.q_learning.q_learner import QLearner
from gaitd.sim_bridge.training.q_learning.replay_buffer import Replay, decision_dtype
from gaitd.sim_bridge.training.run import Advance, Options, Trainer, check_finite
from gaitd.sim_bridge.training.seeds import child_seed, seed_learner

SHIPPED_WEIGHTS = Path(__file__).parent / "shipped.msgpack"  # as much of a checkpoint as `start_from` reads
COARSE_SHARE = 0.7
FINAL_LEARNING_SHARE = 0.05
FINE_TUNING_LEARNING_SHARE = 0.35
WARM_UP_DECISIONS = 20_000
COLLECTED_SHARE = 0.25  # of each batch, when there is simulation too
OFFLINE_PASSES = 10
OFFLINE_UPDATES_PER_ROW = 20  # of the curves


class QTrainer(Trainer):
    """`episodes` are collected ones to mix in, or with `offline` to learn from alone."""

    name = "hexapod"

    def __init__(
        self,
        options: Options,
        preset: Preset,
        curriculum: bool = True,
        episodes: Sequence[Path] = (),
        offline: bool = False,
    ) -> None:
        if offline and not episodes:
            raise InputError("--offline needs something to learn from. Add --episodes DIR.")
        super().__init__(options, simulates=not offline)
        self._preset, self._paper, self._size = preset, preset.name == PAPER.name, size_of(options.robot)
        self._robot = with_chain(options.robot, options.model)
        torch.set_num_threads(1)
        self._random = seed_learner(self.run)
        self.learner = QLearner(preset, "cuda" if options.device == "cuda" else "cpu")  # it pays only on a large batch
        self.curriculum = Curriculum(preset.levels_cm, 0 if curriculum else len(preset.levels_cm) - 1, self._size)
        self._loss, self._fine_tuning = math.nan, options.start_from is not None
        with self.loading():
            self._restore()
        dtype = decision_dtype(self.learner.network.n_features, self.learner.network.lstm.hidden_size)
        self._replay = Replay(preset.replay_decisions, dtype)
        self._collected = load_collected(episodes, preset, self.learner) if episodes else None
        self.default_steps = preset.steps
        self.actors: Actors | None = None
        workers = options.workers or count_cores()
        self._helper = ThreadPoolExecutor(1) if workers > 1 and not self._paper else None
        if offline and self._collected:
            self.default_steps = OFFLINE_PASSES * len(self._collected) * preset.adaptation.action_repeat
            return
        threads = max(1, min(workers - 1, preset.robots))
        courses = Courses(
            self._robot, preset.adaptation, preset.robots, options.model, threads, child_seed(self.run, 0), BOXES
        )
        kind: type[Actors] = PaperActors if self._paper else GuidedActors
        self.actors = kind(courses, self.learner, self.curriculum, self._random)
        self.actors.start()

    def advance(self, fraction: float) -> Advance:
        preset, before = self._preset, self.learner.updates
        if not self._paper:
            share = FINAL_LEARNING_SHARE + (1 - FINAL_LEARNING_SHARE) * min(1, 1.5 * (1 - fraction))
            share *= FINE_TUNING_LEARNING_SHARE if self._fine_tuning else 1
            self.learner.set_learning_rate(share * preset.learning_rate)
        if self.actors:
            self.actors.courses.sim.set_coarse(not self._paper and fraction < COARSE_SHARE)
            decisions, rows = preset.robots, self._act_and_learn(self.actors)
        else:
            self._learn()
            decisions = preset.batch * preset.sequence
            rows = [{"loss": self._loss}] * (self.learner.updates % OFFLINE_UPDATES_PER_ROW == 1)
        recent = [row for row in self.run.curves[-100:] if "reward" in row]
        shown = {name: sum(row[name] for row in recent) / len(recent) for name in ("finished", "reward") if recent}
        shown |= {"planks_cm": self.curriculum.top_cm, "loss": self._loss}
        return Advance(decisions * preset.adaptation.action_repeat, self.learner.updates - before, rows, shown)

    def state(self) -> dict[str, Any]:
        levels = {key: getattr(self.curriculum, key) for key in ("level", "level_steps", "recent")}
        learning = {"preset": self._preset.name, "fine_tuning": self._fine_tuning, "learner": self.learner.state_dict()}
        return levels | learning

    def policies(self) -> dict[str, tuple[Manifest, bytes]]:
        gait, adaptation = scaled_settings(self._preset.adaptation, self._size, self._robot)
        policies: dict[str, tuple[Manifest, bytes]] = {}
        for name, kind in self._preset.exports.items():
            own = structs.replace(adaptation, sensing=kind)
            sensor = sensor_of(self._robot, self._size) if own.senses_range else None
            manifest = HexapodManifest(version=FORMAT_VERSION, gait=gait, adaptation=own, range=sensor)
            policies[name] = manifest, export_network(self.learner.average, kind)
        return policies

    def summary(self) -> dict[str, object]:
        return {"planks_cm": self.curriculum.top_cm}

    def _act_and_learn(self, actors: Actors) -> list[dict[str, float]]:
        step, actions, rows = actors.courses.step, actors.decide(), []
        stepping = self._helper.submit(step, actions) if self._helper else None
        if not self._paper and len(self._replay) >= WARM_UP_DECISIONS:
            self._learn()
        for episode in actors.record(*(stepping.result() if stepping else step(actions))):
            self._replay.add(episode.rows)
            if self._paper:
                self._learn()  # one batch for each episode
            rows.append(episode.figures | {"loss": self._loss, "obstacle_cm": episode.course.obstacle_cm})
        return rows

    def _learn(self) -> None:
        preset = self._preset
        length, shares = preset.burn_in + preset.sequence + 1, [(self._replay, 1.0)]
        if self._collected:
            share = COLLECTED_SHARE if self.actors else 1.0
            shares = [(self._replay, 1 - share), (self._collected, share)]
        parts = [source.sample(round(share * preset.batch), length, self._random) for source, share in shares if share]
        check_finite(loss := self.learner.update(parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)))
        self._loss = loss if self._paper or math.isnan(self._loss) else 0.99 * self._loss + 0.01 * loss

    def _restore(self) -> None:
        options, curriculum = self.options, self.curriculum
        source = SHIPPED_WEIGHTS if options.starts_from_shipped else options.start_from
        if not (saved := load_checkpoint(source, self.name).state if source else self.run.state):
            return
        if saved["preset"] != self._preset.name:
            preset = saved["preset"]
            raise InputError(f"{source or options.out}: trained with the {preset} preset. Add --preset {preset}.")
        curriculum.level, curriculum.level_steps = max(saved["level"], curriculum.level), saved["level_steps"]
        if source:
            self.learner.load_weights(saved["learner"]["average"])
        else:
            self.learner.load_state_dict(saved["learner"])
            curriculum.recent, self._fine_tuning = saved["recent"], saved["fine_tuning"]
