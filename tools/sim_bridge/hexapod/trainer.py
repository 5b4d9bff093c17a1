"""A training run: act, learn, save, and export."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from gaitd.kernels.errors import InputError, RunError
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.hexapod.actors import Actors, GuidedActors, PaperActors
from gaitd.sim_bridge.hexapod.courses import Courses
from gaitd.sim_bridge.hexapod.curriculum import Curriculum
from gaitd.sim_bridge.hexapod.learner import Learner
from gaitd.sim_bridge.hexapod.presets import PAPER, Preset
from gaitd.sim_bridge.hexapod.replay import Replay, decision_dtype
from gaitd.sim_bridge.training.checkpoints import load_checkpoint, open_run, save_checkpoint
from gaitd.sim_bridge.training.curves import Curves
from gaitd.sim_bridge.training.progress import Progress
from gaitd.sim_bridge.training.seeds import child_seed, seed_everything

TRAINER = "hexapod"
COARSE_TIMESTEP_S = 0.01  # twice as fast to simulate, and close enough until the last part of a run
COARSE_SHARE = 0.7
FINAL_LEARNING_SHARE = 0.05
WARM_UP_DECISIONS = 20_000


@dataclass(frozen=True, kw_only=True)
class Run:
    robot: Robot
    preset: Preset
    out: Path
    model: Path | None = None
    seed: int = 0
    steps: int | None = None
    minutes: float | None = None
    workers: int = 1
    device: str = "cpu"
    resume: bool = False
    start_from: Path | None = None
    curriculum: bool = True  # without it, every level is in the mix from the first step
    episodes: Sequence[Path] = ()  # collected ones, to mix in
    offline: bool = False  # learn from those alone


class Trainer:
    def __init__(self, run: Run) -> None:
        self.run, preset = run, run.preset
        self._paper = preset.name == PAPER.name
        torch.set_num_threads(1)
        self._random = seed_everything(run.seed)
        self.learner = Learner(preset, run.device)
        self.curriculum = Curriculum(preset.levels_cm, 0 if run.curriculum else len(preset.levels_cm) - 1)
        self.curves = Curves()
        dtype = decision_dtype(self.learner.network.n_features, self.learner.network.lstm.hidden_size)
        self._replay = Replay(preset.replay_decisions, dtype)
        threads = max(1, run.workers - 1)
        courses = Courses(run.robot, preset.adaptation, preset.robots, run.model, threads, child_seed(run.seed, 0))
        self._fine_timestep_s = courses.timestep_s
        kind: type[Actors] = PaperActors if self._paper else GuidedActors
        self.actors = kind(courses, self.learner, self.curriculum, self._random)
        self._seconds = self._cpu_s = 0.0
        self._loss = math.nan
        if run.start_from:
            self._restore(load_checkpoint(run.start_from, TRAINER), run.start_from, weights_only=True)
        if saved := open_run(run.out, TRAINER, run.resume):
            self._restore(saved, run.out, weights_only=False)

    def train(self) -> dict[str, object]:
        run, actors = self.run, self.actors
        steps = run.steps or (None if run.minutes else run.preset.steps)
        self._cpu_s -= time.process_time()
        actors.start()
        with (
            Progress(TRAINER, steps, run.minutes, actors.steps, self._seconds) as progress,
            ThreadPoolExecutor(1) as pool,
        ):
            while not progress.finished:
                self._schedule(progress.fraction)
                self._act_and_learn(pool)
                progress.update(actors.steps, self._figures())
                if progress.save_due():
                    self._save(progress)
            self._save(progress)
        return {}

    def _schedule(self, fraction: float) -> None:
        if self._paper:
            return
        share = FINAL_LEARNING_SHARE + (1 - FINAL_LEARNING_SHARE) * min(1, 1.5 * (1 - fraction))
        self.learner.set_learning_rate(share * self.run.preset.learning_rate)
        timestep_s = max(COARSE_TIMESTEP_S * (fraction < COARSE_SHARE), self._fine_timestep_s)
        if timestep_s != self.actors.courses.timestep_s:
            self.actors.courses.set_timestep(timestep_s)

    def _act_and_learn(self, pool: ThreadPoolExecutor) -> None:
        step, actions = self.actors.courses.step, self.actors.decide()
        stepping = pool.submit(step, actions) if self.run.workers > 1 and not self._paper else None
        if not self._paper and len(self._replay) >= WARM_UP_DECISIONS:
            self._learn()
        for episode in self.actors.record(*(stepping.result() if stepping else step(actions))):
            self._replay.add(episode.rows)
            if self._paper:
                self._learn()  # one batch for each episode
            figures = episode.figures | {"loss": self._loss, "obstacle_cm": episode.course.obstacle_cm}
            self.curves.add(self.actors.steps, figures)

    def _learn(self) -> None:
        preset = self.run.preset
        loss = self.learner.update(
            self._replay.sample(preset.batch, preset.burn_in + preset.sequence + 1, self._random)
        )
        if not math.isfinite(loss):
            raise RunError(f"the loss is {loss}, so training stopped. The last checkpoint in {self.run.out} is intact.")
        self._loss = loss if self._paper or math.isnan(self._loss) else 0.99 * self._loss + 0.01 * loss

    def _figures(self) -> dict[str, float]:
        recent = self.curves.rows[-100:]
        figures = {name: sum(row[name] for row in recent) / len(recent) for name in ("finished", "reward") if recent}
        return figures | {"planks_cm": self.curriculum.top_cm, "loss": self._loss}

    def _save(self, progress: Progress) -> None:
        state = {
            "preset": self.run.preset.name,
            "learner": self.learner.state_dict(),
            "steps": self.actors.steps,
            "level_steps": self.actors.level_steps,
            "level": self.curriculum.level,
            "recent": self.curriculum.recent,
            "random": self._random,
            "curves": self.curves.rows,
            "seconds": progress.seconds,
            "cpu_s": self._cpu_s + time.process_time(),
        }
        save_checkpoint(self.run.out, TRAINER, state)
        self.curves.write(self.run.out)

    def _restore(self, saved: dict[str, Any], source: Path, weights_only: bool) -> None:
        if saved["preset"] != self.run.preset.name:
            raise InputError(f"{source}: trained with the {saved['preset']} preset. Add --preset {saved['preset']}.")
        self.learner.load_state_dict(saved["learner"])
        self.curriculum.level = max(saved["level"], self.curriculum.level)
        if weights_only:
            return
        self.actors.steps, self.actors.level_steps = saved["steps"], saved["level_steps"]
        self.curriculum.recent, self.curves = saved["recent"], Curves(saved["curves"])
        self._random.bit_generator.state = saved["random"].bit_generator.state
        self._seconds, self._cpu_s = saved["seconds"], saved["cpu_s"]
