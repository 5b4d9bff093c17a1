"""Simulated robots that explore, and hand their finished episodes to the replay."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.hexapod.gait_senses import FEATURES, RISE_M
from gaitd.policies.hexapod.hexapod_policy import N_ACTIONS
from gaitd.sim_bridge.hexapod.courses import Courses
from gaitd.sim_bridge.hexapod.curriculum import SLOWEST_M_S, Curriculum
from gaitd.sim_bridge.hexapod.routes import Course
from gaitd.sim_bridge.hexapod.rule import RuleSettings, StallRule
from gaitd.sim_bridge.hexapod.scoring import NOMINAL_HEIGHT_CM, End, Floats, most_steps
from gaitd.sim_bridge.training.q_learning.presets import PAPER_EXPLORATION_STEPS
from gaitd.sim_bridge.training.q_learning.q_learner import QLearner
from gaitd.sim_bridge.training.q_learning.replay_buffer import Rows, decision_dtype
from gaitd.sim_bridge.world.terrain import PLANK_DEPTH_M, draw_boxes

Indices = NDArray[np.intp]
TRACKED = slice(len(FEATURES["onboard"]), len(FEATURES["tracked"]))
# Each foot's rises from the middle of its stride to 8 cm ahead of that, for a teacher that looks.
NEAR_RISES = [at for at, name in enumerate(FEATURES["all"]) if name.endswith(("rise_1", "rise_2", "rise_3"))]
SIGHTED_SHARE, TRACKED_SHARE = 0.35, 0.08
FAILING_SHARE = 0.1  # of the sighted robots, whose sensor falls silent on the way
TEACHING_STEPS = 1_500_000  # on each new level
EXPLORATION = (0.002, 0.12)  # the range of robots' chances to start a random action, at each decision
LONGEST_RANDOM_HOLD = 5
HINT_OFFSETS_M = np.linspace(-0.45, 0.45, 7)


class Trial(NamedTuple):
    rows: Rows
    course: Course
    figures: dict[str, float]


class Actors(ABC):
    """Call `decide`, then `courses.step`, then `record`. Learning may go on while the courses step."""

    def __init__(
        self, courses: Courses, learner: QLearner, curriculum: Curriculum, random: np.random.Generator
    ) -> None:
        self.courses, self._learner, self._curriculum, self._random = courses, learner, curriculum, random
        n_hidden = learner.network.lstm.hidden_size
        dtype = decision_dtype(learner.network.n_features, n_hidden)
        self._rows = np.zeros((courses.count, most_steps(SLOWEST_M_S, courses.size) // courses.repeat + 2), dtype)
        self._now = np.zeros(courses.count, dtype)
        self._lengths = np.zeros(courses.count, np.intp)
        self._state = np.zeros((courses.count, 2, n_hidden), np.float32)
        self._all = np.arange(courses.count)

    def start(self) -> None:
        self._begin(self._all)

    def decide(self) -> NDArray[np.uint8]:
        self._observe()
        self._now["state"] = self._state
        self._now["action"] = self._learner.values(self._now["observation"], self._state).argmax(1)
        self._explore()
        return self._now["action"].copy()

    def record(self, paper_reward: Floats, shaped_reward: Floats) -> list[Trial]:
        score = self.courses.score
        self._curriculum.level_steps += self.courses.count * self.courses.repeat
        self._reward(paper_reward, shaped_reward)
        self._rows[self._all, self._lengths] = self._now
        self._lengths += 1
        ended = np.flatnonzero(score.end)
        if not len(ended):
            return []
        self._observe()
        self._rows[ended, self._lengths[ended]] = self._now[ended]
        episodes = []
        for row in ended.tolist():
            figures = {
                "reward": score.paper_reward[row],
                "steps": score.steps[row],
                "invalid_ik": self.courses.cpg.unreachable[row],
                "finished": score.end[row] == End.FINISHED,
                "height_cost": score.height_cost[row],
                "strikes": self.courses.strikes.total[row],
                "sighted": self.courses.sighted[row],
            }
            rows = self._rows[row, : self._lengths[row] + 1].copy()
            episodes.append(Trial(rows, self.courses.courses[row], {key: float(figures[key]) for key in figures}))
            self._judge(row, episodes[-1])
        self._begin(ended)
        return episodes

    def _begin(self, rows: Indices) -> None:
        self._state[rows] = self._lengths[rows] = 0
        self.courses.begin(rows, [self._draw(row) for row in rows])

    def _observe(self) -> None:
        self._now["observation"] = self.courses.observation

    @abstractmethod
    def _draw(self, row: int) -> Course: ...

    @abstractmethod
    def _explore(self) -> None: ...

    @abstractmethod
    def _reward(self, paper_reward: Floats, shaped_reward: Floats) -> None: ...

    @abstractmethod
    def _judge(self, row: int, episode: Trial) -> None: ...


class PaperActors(Actors):
    """Epsilon-greedy on every tick. The paper changed level by hand after about 125 episodes; here that is a rule."""

    LEVEL_STEPS = 350_000

    @property
    def epsilon(self) -> float:
        span = PAPER_EXPLORATION_STEPS / (2 if self._curriculum.level else 1)
        return max(0.1, 1 - 0.9 * self._curriculum.level_steps / span)

    def _draw(self, row: int) -> Course:
        return self._curriculum.plain_course(self._random)

    def _explore(self) -> None:
        lucky = self._random.random(self.courses.count) < self.epsilon
        self._now["action"][lucky] = self._random.integers(N_ACTIONS, size=lucky.sum())

    def _reward(self, paper_reward: Floats, shaped_reward: Floats) -> None:
        self._now["reward"], self._now["terminal"] = paper_reward, self.courses.score.end != End.NONE

    def _judge(self, row: int, episode: Trial) -> None:
        if self._curriculum.level_steps >= self.LEVEL_STEPS:
            self._curriculum.advance()


class GuidedActors(Actors):
    """Early episodes follow the stall rule. Random actions are held for a while, so that they get somewhere.

    Each episode shows the range features, the tracked ones or neither, so one network learns to walk all three ways.
    """

    def __init__(
        self, courses: Courses, learner: QLearner, curriculum: Curriculum, random: np.random.Generator
    ) -> None:
        super().__init__(courses, learner, curriculum, random)
        self._rule = StallRule(courses.count, courses.repeat, courses.size)
        self._taught, self._tracked = np.zeros((2, courses.count), bool)
        self._clearance_cm, self._silent_from = np.zeros((2, courses.count))
        self._epsilon = np.geomspace(*EXPLORATION, courses.count)
        self._random_action, self._random_left = np.zeros((2, courses.count), np.int64)
        self._planks_m, self._steps = np.zeros((courses.count, 3)), 0

    def _draw(self, row: int) -> Course:
        random, course = self._random, self._curriculum.mixed_course(self._random)
        sighted, size = (draw := random.random()) < SIGHTED_SHARE, self.courses.size
        course, self._tracked[row] = (
            course._replace(sensor="working" if sighted else "silent"),
            draw > 1 - TRACKED_SHARE,
        )
        self._clearance_cm[row] = random.uniform(0.5, 2.5)
        self._silent_from[row] = random.integers(250) if sighted and random.random() < FAILING_SHARE else -1
        self._rule.speed_m_s[row] = course.speed_m_s
        is_new = course.obstacle_cm >= (size if sighted else self._curriculum.top_cm - size)
        # The weights that a run starts from may never have seen the ground.
        lessons = min(self._curriculum.level_steps, self._steps) if sighted else self._curriculum.level_steps
        self._taught[row] = is_new and random.random() > lessons / TEACHING_STEPS
        height_cm = course.obstacle_cm / size + random.uniform(0, 2)
        shift_cm = random.uniform(0.4, 1) * min(21.5 - height_cm, 10)  # as far as is in reach
        self._rule.settings[row] = RuleSettings(
            size * height_cm,
            size * shift_cm,
            random.uniform(10, 60),
            random.uniform(0.3, 0.7),
            size * NOMINAL_HEIGHT_CM,
        )
        self._rule.memory[row] = self._random_left[row] = 0
        self._planks_m[row] = np.nan
        if course.terrain.startswith("planks"):
            self._planks_m[row] = [box.centre_m[0] for box in draw_boxes(course.terrain, course.seed)]
        return course

    def _observe(self) -> None:
        super()._observe()
        self._now["observation"][~self._tracked, TRACKED] = 0
        self.courses.sighted &= self._lengths != self._silent_from
        # Guessing where the planks are teaches the memory much sooner than the reward alone would.
        feet_m = self.courses.sim.torso_qpos[:, 0] - self.courses.cpg.shift_m
        apart_m = feet_m[:, None, None] + self.courses.size * HINT_OFFSETS_M[:, None] - self._planks_m[:, None]
        near = np.exp(-np.square(apart_m / PLANK_DEPTH_M)).sum(2)
        self._now["hints"][:, :-1] = near
        self._now["hints"][:, -1] = near[:, :-1].max(1) * (self.courses.obstacle_cm - 5) / 3

    def _explore(self) -> None:
        random, cpg, count = self._random, self.courses.cpg, self.courses.count
        actions = self._now["action"]
        self._steps += count * self.courses.repeat
        if self._taught.any():
            rise_cm = 100 * RISE_M * self._now["observation"][:, NEAR_RISES].max(axis=1)
            least_cm = self.courses.size * (rise_cm + self._clearance_cm)
            taught = self._rule.choose(100 * cpg.height_m, 100 * cpg.shift_m, self.courses.distance_m, least_cm)
            actions[self._taught] = taught[self._taught]
        starting = (self._random_left <= 0) & (random.random(count) < self._epsilon)
        self._random_action[starting] = random.integers(N_ACTIONS, size=count)[starting]
        self._random_left[starting] = np.minimum(random.zipf(2, count), LONGEST_RANDOM_HOLD)[starting]
        explored = (self._random_left > 0) & (self._random_action != actions)
        actions[explored] = self._random_action[explored]
        self._now["explored"] = explored
        self._random_left -= 1

    def _reward(self, paper_reward: Floats, shaped_reward: Floats) -> None:
        # The network cannot see the finish line, so to it the walk simply goes on.
        self._now["reward"], self._now["terminal"] = shaped_reward, self.courses.score.end == End.STUCK

    def _judge(self, row: int, episode: Trial) -> None:
        if not self._taught[row]:
            self._curriculum.record(episode.course, bool(episode.figures["finished"]))
