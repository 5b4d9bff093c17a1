import numpy as np
import pytest

from gaitd.sim_bridge.hexapod.courses import Courses
from gaitd.sim_bridge.hexapod.routes import Course
from gaitd.sim_bridge.hexapod.rule import RuleSettings, StallRule, static_settings
from gaitd.sim_bridge.hexapod.scoring import End, Score
from gaitd.sim_bridge.training.q_learning.presets import DEFAULT
from tests.support.hexapod import ROBOT


def score_of(distances_m, height_m=0.05):
    score = Score()
    for distance_m in distances_m:
        score.add(distance_m, height_m)
    return score


@pytest.mark.parametrize(
    ("height_m", "steps", "reward"), [(0.05, 2625, 450), (0.051, 2656, 184.4), (0.055, 2394, -747)]
)
def test_the_reward_gives_the_papers_table_1(height_m, steps, reward):
    score = score_of(np.linspace(0, 3.5, steps + 1)[1:], height_m)
    assert (score.end[0], score.steps[0]) == (End.FINISHED, steps)
    assert score.paper_reward[0] == pytest.approx(reward)


def test_rocking_earns_nothing_and_ends_stuck():
    score = score_of(0.105 * np.cos(np.arange(1000) / 10))
    assert (score.end[0], score.steps[0], score.paper_reward[0]) == (End.STUCK, 401, 10 - 100)


@pytest.mark.parametrize(("progress_m", "steps"), [(0.0299, 400), (0.0301, 6000)])
def test_stuck_is_under_3_cm_in_400_steps_or_6000_steps_in_all(progress_m, steps):
    score = score_of(np.arange(1, 6100) * progress_m / 400)
    assert (score.end[0], score.steps[0]) == (End.STUCK, steps)


def test_finishing_pays_under_the_shaped_reward_where_the_papers_pays_for_giving_up():
    planks_cm = [7, 9, 11]
    courses, rule = Courses(ROBOT, DEFAULT.adaptation, 6), StallRule(6, DEFAULT.adaptation.action_repeat)
    courses.sim.set_coarse(True)
    courses.begin(np.arange(6), [Course(f"planks:{height_cm}") for height_cm in planks_cm * 2])
    rule.settings[:] = [RuleSettings(min(height_cm + 2, 12)) for height_cm in planks_cm] + [static_settings(5, 0)] * 3
    totals = np.zeros((2, 6))
    while not courses.score.end.all():
        totals += courses.step(rule.choose(100 * courses.cpg.height_m, 100 * courses.cpg.shift_m, courses.distance_m))
    paper, shaped = totals.reshape(2, 2, 3)
    assert courses.score.end.tolist() == [End.FINISHED] * 3 + [End.STUCK] * 3
    assert (paper[0] < paper[1]).all() and (shaped[0] > shaped[1]).all()
