import json

import pytest

from gaitd.cli.main import main
from gaitd.sim_bridge.evaluation import baselines
from gaitd.sim_bridge.hexapod.routes import Course
from gaitd.sim_bridge.hexapod.rule import static_settings
from tests.support.hexapod import ROBOT


@pytest.fixture
def evaluate(capsys):
    def run(words):
        status = main(["eval", "hexapod", "--episodes", "1", "--workers", "1", "--json", *words.split()])
        return {"status": status} | json.loads(capsys.readouterr().out)

    return run


def test_a_low_static_step_sticks_at_the_first_plank_and_a_high_one_pays_on_every_step(evaluate):
    low, high = (evaluate(f"--policy static --step-height {height_cm} --planks 7") for height_cm in (5, 9))
    assert low["finish_rate"] == 0 and -75 < low["paper_reward"] < -30
    assert high["finish_rate"] == 1 and high["height_cost"] == pytest.approx(4 * high["steps"])
    assert low["strikes"] >= 6 and high["strikes"] < 3 * low["strikes"]
    assert high["paper_reward"] == pytest.approx(450 - high["height_cost"])


def test_low_planks_are_seldom_struck_by_high_steps_and_a_slant_lengthens_the_way(evaluate):
    words = "--policy static --step-height 9 --planks 1 --speed 0.16 --geared"
    straight, slanting = evaluate(words), evaluate(f"{words} --approach 30")
    assert straight["strikes"] <= 3 and slanting["steps"] / straight["steps"] == pytest.approx(1.155, abs=0.05)


def test_unreachable_targets_are_counted_before_clamping(evaluate):
    assert evaluate("--policy static --step-height 9 --shift 10 --planks 20")["invalid_ik"] > 0


@pytest.mark.parametrize("policy", ["", "--policy tracked"])
def test_the_shipped_networks_cross_low_planks_for_free_and_high_ones_for_less_than_the_rule(evaluate, policy):
    low, high, rule = (evaluate(words) for words in (policy, f"{policy} --planks 9", "--policy rule --planks 9"))
    assert low["paper_reward"] >= 440
    assert high["finish_rate"] == rule["finish_rate"] == 1
    assert high["invalid_ik"] == 0 and high["height_cost"] < rule["height_cost"]


def test_tuning_picks_the_cheapest_setting_that_finishes(monkeypatch):
    candidates = [static_settings(9, 0), static_settings(5, 0), static_settings(8, 4)]
    monkeypatch.setattr(baselines, "_grid", lambda *_: candidates)
    for name, value in {"ROBOTS": 3, "SCREENING_EPISODES": (1, 1), "FINAL_EPISODES": 1}.items():
        monkeypatch.setattr(baselines, name, value)
    assert baselines.tune("static", ROBOT, Course("planks:7"), None, 1) == static_settings(8, 4)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--planks 0.07", "centimetres"),
        ("--planks -5", "centimetres"),
        ("--planks 5 --terrain ramps", "Leave one out"),
        ("--speed 8", "m/s"),
        ("--sensor silent", "no range sensor"),
        ("--tune", "--policy static"),
        ("--policy static --step-height 0.05", "centimetres"),
        ("--policy t1", "hexapod"),
        ("--episodes 1e9", "limit"),
    ],
)
def test_bad_arguments_are_refused(evaluate, words, message):
    result = evaluate(words)
    assert result["status"] == 2 and message in result["error"]
