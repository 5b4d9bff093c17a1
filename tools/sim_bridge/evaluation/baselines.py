"""The controllers to beat: a static setting and the stall rule, each tuned for its terrain and free to shift."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from msgspec.structs import replace

from gaitd.kernels.schema.hexapod_body import AdaptationSettings
from gaitd.runtime.robot import Robot
from gaitd.runtime.setup import Setup, load_setup
from gaitd.sim_bridge.hexapod.courses import Courses
from gaitd.sim_bridge.hexapod.curriculum import FIRST_TRAINING_SEED
from gaitd.sim_bridge.hexapod.routes import Course
from gaitd.sim_bridge.hexapod.rule import RuleSettings, StallRule, static_settings
from gaitd.sim_bridge.hexapod.scoring import NOMINAL_HEIGHT_CM, End, Floats
from gaitd.sim_bridge.hexapod.sizing import scaled_settings, size_of

Baseline = Literal["static", "rule"]
BASELINES: tuple[Baseline, ...] = ("static", "rule")
ROBOTS = 48
SCREENING_EPISODES = (3, 12)
FINAL_EPISODES = 48
FINALISTS = 3  # that finish, before the search ends
FINISH_RATE = 0.95

# What `tune` finds for the shipped hexapod. `gaitd eval hexapod --tune` searches again.
TUNED: dict[tuple[Baseline, str], RuleSettings] = {
    ("static", "planks:5"): static_settings(5.0, 6.0),
    ("static", "planks:7"): static_settings(6.5, 10.0),
    ("static", "planks:9"): static_settings(10.0, 5.0),
    ("static", "planks:11"): static_settings(11.5, 1.0),
    ("rule", "planks:5"): RuleSettings(5.0, 6.0),  # the static setting, since nothing beats its cost of 0
    ("rule", "planks:7"): RuleSettings(6.5, 10.0, 10, 0.15),
    ("rule", "planks:9"): RuleSettings(10.0, 5.0, 10, 0.3),
    ("rule", "planks:11"): RuleSettings(11.5, 1.0, 10, 0.3),
}


def static_setup(robot: Robot) -> Setup:
    """The static gait at this robot's size, for a baseline to steer. A range sensor would stop it at the planks."""
    robot = replace(robot, range=None)
    setup, gait = load_setup(robot, "static"), scaled_settings(AdaptationSettings(), size_of(robot))[0]
    return replace(setup, bundle=replace(setup.bundle, manifest=replace(setup.bundle.manifest, gait=gait)))


def tune(baseline: Baseline, robot: Robot, course: Course, model_path: Path | None, threads: int) -> RuleSettings:
    """The cheapest settings on a grid that finish 95% of training layouts, or else those that finish most."""
    courses = Courses(robot, AdaptationSettings(step_height_range_m=(0.05, 0.15)), ROBOTS, model_path, threads)
    candidates = _grid(baseline, courses, course.obstacle_cm)
    rates, costs = _try(courses, course, candidates, SCREENING_EPISODES[0])
    queue = [candidates[index] for index in np.lexsort((costs, -rates))][: max(ROBOTS, int((rates == 1).sum()))]
    scored: dict[RuleSettings, tuple[float, float]] = {}
    group = ROBOTS // SCREENING_EPISODES[1]
    for first in range(0, len(queue), group):
        batch = queue[first : first + group]
        for episodes in (SCREENING_EPISODES[1], FINAL_EPISODES):
            rates, costs = _try(courses, course, batch, episodes)
            scored |= {
                settings: (-min(rate, FINISH_RATE), cost)
                for settings, rate, cost in zip(batch, rates, costs, strict=True)
            }
            batch = [settings for settings, rate in zip(batch, rates, strict=True) if rate >= 0.9]
        if sum(rate == -FINISH_RATE for rate, _ in scored.values()) >= FINALISTS:
            break
    return min(scored, key=scored.__getitem__)


def _grid(baseline: Baseline, courses: Courses, obstacle_cm: float) -> list[RuleSettings]:
    """Laid out at full size, and then scaled."""
    size = courses.size

    def tallest_cm(shift_cm: float) -> float:
        return 100 * courses.cpg.highest_steps_m(size * shift_cm / 100)[0] / size

    lowest_cm = max(NOMINAL_HEIGHT_CM, min(round(obstacle_cm / size), int(tallest_cm(0))) - 1.5)
    pairs: list[tuple[float, float]] = []
    for height_cm in np.arange(lowest_cm, lowest_cm + 3.6, 0.5).tolist():
        reachable = [c for c in range(11) if height_cm <= tallest_cm(c)]
        pairs += [(size * height_cm, size * c) for c in sorted({*reachable[::-2][:3], *reachable[:1]})]
    if baseline == "static":
        return [static_settings(*pair) for pair in pairs]
    triggers = [(10, 0.15), (10, 0.3), (35, 0.3), (60, 0.3), (35, 0.6)]
    usual_cm = size * NOMINAL_HEIGHT_CM
    return [RuleSettings(height, shift, hold, share, usual_cm) for height, shift in pairs for hold, share in triggers]


def _try(courses: Courses, course: Course, candidates: Sequence[RuleSettings], episodes: int) -> tuple[Floats, Floats]:
    """Each candidate's finish rate and mean height cost, on the same layouts."""
    waiting = list(itertools.product(range(len(candidates)), range(episodes)))
    finishes, costs = np.zeros((2, len(candidates)))
    rule, owner = StallRule(courses.count, 1, courses.size), np.full(courses.count, -1)
    rule.speed_m_s[:] = course.speed_m_s
    while waiting or (owner >= 0).any():
        if len(free := np.flatnonzero(owner < 0)[: len(waiting)]):
            trials = [waiting.pop() for _ in free]
            owner[free] = [candidate for candidate, _ in trials]
            rule.settings[free], rule.memory[free] = [candidates[index] for index in owner[free]], 0
            courses.begin(free, [course._replace(seed=FIRST_TRAINING_SEED + layout) for _, layout in trials])
        courses.step(rule.choose(100 * courses.cpg.height_m, 100 * courses.cpg.shift_m, courses.distance_m))
        for row in np.flatnonzero((owner >= 0) & (courses.score.end != 0)):
            finishes[owner[row]] += courses.score.end[row] == End.FINISHED
            costs[owner[row]] += courses.score.height_cost[row]
            owner[row] = -1
    return finishes / episodes, costs / episodes
