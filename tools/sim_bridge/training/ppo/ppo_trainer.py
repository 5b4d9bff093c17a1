"""PPO under the run loop: workers collect the next batch while the last is learned from."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from gaitd.kernels.schema.errors import InputError
from gaitd.policies.bundle import shipped_policies
from gaitd.policies.manifest import Manifest, NetworkManifest
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.batch.training_model import build_body
from gaitd.sim_bridge.processes import count_cores
from gaitd.sim_bridge.tasks.kick import Kick
from gaitd.sim_bridge.tasks.task import Task
from gaitd.sim_bridge.tasks.walk import WALKS_AT, Walk
from gaitd.sim_bridge.training.checkpoints import load_checkpoint
from gaitd.sim_bridge.training.onnx_export import export_onnx
from gaitd.sim_bridge.training.ppo.blend import Exported, blend
from gaitd.sim_bridge.training.ppo.pool import LocalPool, Pool
from gaitd.sim_bridge.training.ppo.ppo_learner import PpoLearner
from gaitd.sim_bridge.training.ppo.rollout import HORIZON, Job, Request
from gaitd.sim_bridge.training.run import Advance, Options, Trainer, check_finite
from gaitd.sim_bridge.training.seeds import child_seed, seed_learner

TASKS: dict[str, type[Task]] = {"walk": Walk, "kick": Kick}
ENVS_PER_WORKER = 128
FIRST_RUN_ENVS = 1024  # at first, many small updates teach more than a few exact ones
MAX_ENVS = 65_536
IMU_LAG_S = 0.015  # all but one of the physics steps in a period
SETTLE_FROM = 0.5  # of the budget
LESSON_SIZE = 8192
SHOWN = ("reward", "tracking_error", "falls_per_minute", "push_strength", "std")


class PpoTrainer(Trainer):
    name = "PPO"
    default_steps = 100_000_000

    def __init__(
        self,
        options: Options,
        task: str = "walk",
        envs: int | None = None,
        ray: str | None = None,
        imu_lag_s: float | None = None,
        keep: float | None = None,
    ) -> None:
        if not 0 <= (imu_lag_s or 0) <= IMU_LAG_S:
            raise InputError(f"--imu-lag: give 0 to {IMU_LAG_S:g}, in seconds.")
        if (envs or 0) > MAX_ENVS:
            raise InputError(f"--envs: the limit is {MAX_ENVS}. Give less.")
        super().__init__(options)
        if options.resume and (began := self.run.state.get("task", "walk")) != task:
            raise InputError(f"{options.out}: this run began with --task {began}. Give the same, or use --start-from.")
        self._task_name, self._task = task, TASKS[task]
        lag_s = self.run.state.get("imu_lag_s", IMU_LAG_S) if imu_lag_s is None else imu_lag_s
        body = build_body(options.robot, options.model, self._task.has_ball)
        self._body = dataclasses.replace(body, imu_lag_s=lag_s)
        self._device = "cuda" if options.device != "cpu" and torch.cuda.is_available() else "cpu"
        self._pool_type, self._workers = _choose_pool(ray, options.workers)
        usual_envs = ENVS_PER_WORKER * self._workers
        usual_envs = usual_envs if options.resume or options.start_from else min(usual_envs, FIRST_RUN_ENVS)
        self._per_worker = math.ceil((envs or usual_envs) / self._workers)
        # Local workers have every core already, and a user who asks for fewer wants the rest left alone.
        torch.set_num_threads(count_cores() if ray else max(1, min(self._workers, count_cores() - self._workers)))
        random = seed_learner(self.run)
        self.learner = PpoLearner(self._task.mirrors(self._body), self._per_worker * self._workers, self._device)
        self._levels: dict[str, float] = {}
        self._figures: dict[str, float] = {}
        self._from_scratch, self._keep = not options.start_from, keep
        self._start: Exported | None = None
        self._lesson = self._task.lesson(self._body, LESSON_SIZE, random)
        with self.loading():
            if options.resume:
                state = self.run.state
                self._load(state)
                self._levels, self._from_scratch = dict(state["levels"]), state["from_scratch"]
            elif options.start_from:
                self._start_from_another()
        if keep is not None and not (self._start and 0 <= keep < 1):
            raise InputError("--keep: give a share from 0 to under 1, and --start-from a manifest of the same task.")
        if not (options.resume or options.start_from):
            self.learner.imitate(*self._lesson)

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        seeds = [child_seed(self.run, worker) for worker in range(self._workers)]
        jobs = [Job(self._task, self._body, self._per_worker, seed, self._levels) for seed in seeds]
        with contextlib.closing(self._pool_type(jobs)) as self._pool:
            self._request(0.0)
            yield

    def advance(self, fraction: float) -> Advance:
        self._request(fraction)  # the workers go straight on to this while the learner has their last
        rollouts = self._pool.results()
        figures = {name: float(np.mean([part.figures[name] for part in rollouts])) for name in rollouts[0].figures}
        figures |= self.learner.learn(rollouts, self._task.mastery(figures), _settled(fraction))
        check_finite(*figures.values())
        self._figures, self._levels = figures, {name: figures[name] for name in rollouts[0].levels}
        steps, cpu_s = HORIZON * self._per_worker * self._workers, sum(part.cpu_s for part in rollouts)
        return Advance(steps, 1, [figures], {name: figures[name] for name in SHOWN}, cpu_s)

    def state(self) -> dict[str, Any]:
        state = {"learner": self.learner.state(), "levels": self._levels, "from_scratch": self._from_scratch}
        signs = self._body.mirror_signs.tolist()
        return state | {"task": self._task_name, "mirror_signs": signs, "imu_lag_s": self._body.imu_lag_s}

    def policies(self) -> dict[str, tuple[Manifest, bytes]]:
        network = export_onnx(self.learner.network(), {"observation": (1, self.learner.inputs)}, ["action"])
        end = self._task.manifest(self._body, self._levels), network
        return {"policy": blend(self._start, end, self._keep) if self._start and self._keep else end}

    def summary(self) -> dict[str, object]:
        figures = {name: value for name, value in self._figures.items() if "/" not in name}
        return {"workers": self._workers, "envs": self._per_worker * self._workers, "device": self._device, **figures}

    def _request(self, fraction: float) -> None:
        coarse = self._from_scratch and fraction < SETTLE_FROM
        self._pool.request(Request(self.learner.actor(), coarse, _settled(fraction)))

    def _load(self, state: dict[str, Any]) -> None:
        if state["mirror_signs"] != self._body.mirror_signs.tolist():
            raise InputError(
                f"{self.options.start_from or self.options.out}: that run's leg joints differ in order or sign from "
                f"{self._body.robot.name}'s. Begin a run from scratch."
            )
        self.learner.load(state["learner"], self._lesson[0])

    def _start_from_another(self) -> None:
        self._levels = {"push_strength": WALKS_AT}
        source = self.options.start_from
        assert source
        names_a_policy = source.suffix.lower() == ".toml" or str(source).lower() in shipped_policies()
        if not (self.options.starts_from_shipped or (names_a_policy and not source.is_dir())):
            self._load(load_checkpoint(source, self.name).state)
            return
        bundle = load_setup(self._body.robot, None if self.options.starts_from_shipped else source).bundle
        ours = self._task.manifest(self._body, {})
        terms = getattr(bundle.manifest, "observations", ())
        alike = getattr(bundle.manifest, "joints", None) == ours.joints and terms == ours.observations[: len(terms)]
        if not (alike and bundle.network and self.learner.adopt(bundle.network, self._lesson[0])):
            raise InputError(
                f"--start-from {source}: `gaitd train` did not make {bundle.name} for legs like these. "
                "Leave the option out."
            )
        if isinstance(bundle.manifest, NetworkManifest) and terms == ours.observations:
            self._start = bundle.manifest, self.policies()["policy"][1]


def _settled(fraction: float) -> float:
    return max(0.0, (fraction - SETTLE_FROM) / (1 - SETTLE_FROM))


def _choose_pool(ray: str | None, workers: int | None) -> tuple[type[Pool], int]:
    if ray is None:
        return LocalPool, workers or count_cores()
    from gaitd.sim_bridge.training.ppo import ray_pool

    return ray_pool.RayPool, ray_pool.connect(ray, workers)
