"""The rollout worker. It needs no torch, and is the same in a local process and on a Ray node."""

import time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gaitd.sim_bridge.batch.training_model import Body
from gaitd.sim_bridge.tasks.task import Singles, Task

HORIZON = 24


class Network(NamedTuple):
    layers: list[tuple[Singles, Singles]]  # weight (inputs by outputs) and bias, with an ELU between layers
    std: Singles

    def mean(self, observation: Singles) -> Singles:
        values = observation
        for weight, bias in self.layers[:-1]:
            values = values @ weight + bias
            values = np.maximum(values, np.exp(np.minimum(values, 0)) - 1)
        weight, bias = self.layers[-1]
        return values @ weight + bias


class Job(NamedTuple):
    task: type[Task]
    body: Body
    size: int
    seed: int
    levels: dict[str, float]


class Request(NamedTuple):
    actor: Network
    coarse: bool = False  # physics
    settled: float = 0.0


class Rollout(NamedTuple):
    """Arrays are indexed by step, then robot. The first two have one more step, to value what follows."""

    observation: Singles
    truth: Singles
    situation: NDArray[np.int64]
    action: Singles
    log_probability: Singles  # without the constant that every Gaussian shares
    reward: Singles
    fell: NDArray[np.bool_]
    cut: NDArray[np.bool_]  # what came next was not the network's doing: a push, or the end of an episode
    figures: dict[str, float]
    levels: list[str]  # the names of those figures that a checkpoint keeps
    cpu_s: float


class Worker:
    def __init__(self, job: Job) -> None:
        self._random = np.random.default_rng([job.seed, 2])
        self.task = job.task(job.body, job.size, job.seed, job.levels)
        self._cpu_s = 0.0

    def collect(self, request: Request) -> Rollout:
        env, actor = self.task, request.actor
        env.sim.set_coarse(request.coarse)
        env.settled = request.settled
        noise = self._random.standard_normal((HORIZON, env.sim.size, len(actor.std)), dtype=np.float32)
        observation = np.empty((HORIZON + 1, *env.observation.shape), np.float32)
        truth = np.empty((HORIZON + 1, *env.truth.shape), np.float32)
        action = noise * actor.std
        reward = np.empty((HORIZON, env.sim.size), np.float32)
        fell, cut = np.empty((2, HORIZON, env.sim.size), np.bool_)
        situation = np.empty((HORIZON, env.sim.size), np.int64)
        observation[0], truth[0] = env.observation, env.truth
        for step in range(HORIZON):
            situation[step] = env.situation
            action[step] += actor.mean(observation[step])
            reward[step], fell[step], cut[step] = env.step(action[step])
            observation[step + 1], truth[step + 1] = env.observation, env.truth
        log_probability = -0.5 * (noise**2).sum(axis=2) - np.log(actor.std).sum()
        per_s = 1 / env.sim.period_s
        figures = {"reward": float(reward.mean()) * per_s, "falls_per_minute": float(fell.mean()) * 60 * per_s}
        arrays = observation, truth, situation, action, log_probability, reward, fell, cut
        cpu_before_s, self._cpu_s = self._cpu_s, time.process_time()
        return Rollout(*arrays, figures | env.figures(), list(env.levels), self._cpu_s - cpu_before_s)
