"""Gymnasium environments on the daemon's kernels. Importing this module registers `gaitd/Hexapod-v0`."""

from typing import Any, ClassVar, Literal

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from gaitd.kernels.schema.files import convert, match_name
from gaitd.kernels.schema.hexapod_body import AdaptationSettings, Sensing
from gaitd.policies.hexapod.hexapod_policy import N_ACTIONS
from gaitd.runtime.robot import load_robot
from gaitd.sim_bridge.hexapod.courses import Courses
from gaitd.sim_bridge.hexapod.curriculum import FIRST_TRAINING_SEED
from gaitd.sim_bridge.hexapod.routes import Course
from gaitd.sim_bridge.hexapod.scoring import End, Floats
from gaitd.sim_bridge.world.terrain import parse_terrain

Observation = NDArray[np.float32]
Flags = NDArray[np.bool_]
Info = dict[str, Any]
OBSERVATION_BOUND = 50.0  # the paper's centimetres and metres stay well within it, and other features within 5


class HexapodVectorEnv(VectorEnv[Observation, NDArray[np.int64], NDArray[Any]]):
    """Each episode has a new layout. The step after an episode's last one ignores its action and starts the next."""

    metadata: ClassVar[Info] = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # type: ignore[misc]

    def __init__(
        self,
        num_envs: int = 1,
        terrain: str = "planks:5",
        sensing: Sensing = "paper",
        action_repeat: int = 1,
        reward: Literal["paper", "shaped"] = "paper",
        robot: str = "hexapod",
        noise: float = 0.0,
        friction: float | None = None,
        threads: int = 1,
    ) -> None:
        parse_terrain(terrain)
        self.adaptation = convert(
            {"sensing": sensing, "action_repeat": action_repeat}, AdaptationSettings, "Hexapod-v0"
        )
        self._shaped = match_name(reward, ("paper", "shaped"), "reward", "Hexapod-v0") == "shaped"
        self._course = Course(terrain, noise=noise, friction=friction)
        self._courses = Courses(load_robot(robot), self.adaptation, num_envs, threads=threads)
        self.gait, self.adaptation = self._courses.gait, self._courses.adaptation  # for a manifest
        self.num_envs = num_envs
        shape = self._courses.observation.shape[1:]
        self.single_observation_space = spaces.Box(-OBSERVATION_BOUND, OBSERVATION_BOUND, shape, np.float32)
        self.single_action_space = spaces.Discrete(N_ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._started = False

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Observation, Info]:
        super().reset(seed=seed)
        self._courses.sim.reseed(int(self.np_random.integers(2**32)))
        self._begin(np.arange(self.num_envs))
        self._started = True
        return self._courses.observation.copy(), self._info()

    def step(self, actions: NDArray[np.int64]) -> tuple[Observation, Floats, Flags, Flags, Info]:
        if not self._started:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        if np.asarray(actions) not in self.action_space:
            raise ValueError(f"actions must be {self.num_envs} whole number(s) from 0 to {N_ACTIONS - 1}")
        score = self._courses.score
        waiting = np.flatnonzero(score.end)
        rewards = self._courses.step(actions)[self._shaped]
        if len(waiting):
            self._begin(waiting)
            rewards[waiting] = 0
        truncated = (score.end == End.STUCK) & (score.steps >= score.max_steps)
        return self._courses.observation.copy(), rewards, (score.end != 0) & ~truncated, truncated, self._info()

    def _begin(self, rows: NDArray[np.intp]) -> None:
        seeds = FIRST_TRAINING_SEED + self.np_random.integers(2**40, size=len(rows))
        self._courses.begin(rows, [self._course._replace(seed=int(seed)) for seed in seeds])

    def _info(self) -> Info:
        score = self._courses.score
        return {
            "finished": score.end == End.FINISHED,
            "distance_m": score.best_m * self._courses.size,
            "height_cost": score.height_cost.copy(),
            "strikes": self._courses.strikes.total.copy(),
            "invalid_ik": self._courses.cpg.unreachable.copy(),
        }


class HexapodEnv(gymnasium.Env[Observation, np.int64]):
    """One robot. It takes the batched environment's options."""

    def __init__(self, **options: Any) -> None:
        self._batch = HexapodVectorEnv(1, **options)
        self.gait, self.adaptation = self._batch.gait, self._batch.adaptation
        self.observation_space = self._batch.single_observation_space
        self.action_space = self._batch.single_action_space

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Observation, Info]:
        super().reset(seed=seed)
        self._batch.np_random = self.np_random
        observation, info = self._batch.reset()
        return observation[0], _first(info)

    def step(self, action: np.int64) -> tuple[Observation, float, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self._batch.step(np.array([action]))
        return observation[0], float(reward[0]), bool(terminated[0]), bool(truncated[0]), _first(info)


def _first(info: Info) -> Info:
    return {key: values[0].item() for key, values in info.items()}


gymnasium.register("gaitd/Hexapod-v0", f"{__name__}:HexapodEnv", vector_entry_point=f"{__name__}:HexapodVectorEnv")
