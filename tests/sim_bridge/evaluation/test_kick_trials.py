import cmath
import math

import pytest

from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.evaluation import kick_trials, step_trials
from gaitd.sim_bridge.evaluation.trials import Subject
from gaitd.sim_bridge.lockstep import Lockstep


def test_a_flight_is_foretold_as_the_simulator_then_rolls_it():
    sim = Lockstep(load_setup("k1"), ball_m=(0, 3))
    strike, ball = kick_trials.Strike(sim, 2 + 0j, 0.3j), sim.world.ball
    sim.run(2.0)
    assert (strike.struck_s, *ball.position_m[:2]) == pytest.approx((math.inf, 2, 0.6), abs=0.02)
    ball.place((2, 0.6))
    ball.velocity_m_s[:2] = 1.2, -0.9
    sim.run(0.6)
    first_m, last_m = strike.flight()
    sim.run(4.0)
    assert last_m == pytest.approx(complex(*ball.position_m[:2]) - (2 + 0.6j), abs=0.05)
    assert cmath.polar(first_m) == pytest.approx((1, math.atan2(-0.9, 1.2)), abs=0.03)


@pytest.mark.parametrize("robot", ["t1", "k1"])
def test_the_shipped_kicks_aim_and_reach_on_the_makers_models(reference, robot):
    subject = Subject(load_setup(robot), reference / f"robots/booster_{robot}.xml")
    shots = [kick_trials.shoot(subject, "still", seed) for seed in range(6)]
    assert sum(shot.on_target for shot in shots) >= 5 and sum(shot.in_range for shot in shots) >= 3
    assert {shot.foot for shot in shots} == {0, 1} and not any(shot.fell for shot in shots)


def test_the_plans_differ_and_keep_within_reach():
    reach = ((-0.1, 0.3), (-0.1, 0.1), (-0.2, 0.2))
    plans = [tuple(step_trials.plan_of(index, reach, 0)) for index in range(step_trials.PLANS)]
    assert len(set(plans)) == 10 and {len(plan) for plan in plans} == {20}
    assert all(
        low <= value <= high for plan in plans for step in plan for value, (low, high) in zip(step, reach, strict=True)
    )
