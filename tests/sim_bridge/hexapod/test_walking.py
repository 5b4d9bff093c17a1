"""The gait on the simulated robot, through the real controller."""

import math

import numpy as np
import pytest

from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.lockstep import Lockstep


def risen(policy="static", terrain="flat"):
    sim = Lockstep(load_setup("hexapod", policy), terrain=terrain)
    assert sim.rise()
    return sim


def mean_velocity(sim, velocity):
    cpg = sim.controller.policy.cpg
    return sim.walk(velocity, 2 * float(cpg.swing_s / (1 - cpg.duty))).mean(axis=0)


def test_it_rises_gently_from_its_belly_and_no_target_ever_jumps():
    sim = Lockstep(load_setup("hexapod", "static"))
    heights_m, clamped = [], []
    sim.after_step += [lambda sim: heights_m.append(sim.world.position_m[2])]
    sim.after_step += [lambda sim: clamped.append(sim.controller.limiter.clamped)]
    assert sim.rise()
    sim.walk((0.08, 0, 0), 2.3)
    assert sim.stop() and sim.lower()
    assert (heights_m[20], max(heights_m), heights_m[-1]) == pytest.approx((0.04, 0.178, 0.04), abs=0.005)
    assert np.abs(np.diff(heights_m)).max() / sim.period_s < 0.15
    assert not any(clamped)


@pytest.mark.parametrize(
    ("policy", "velocity", "seconds"),
    [
        ("static", (0.08, 0, 0), 4),
        ("static", (-0.16, 0, 0), 4),
        ("static", (0, 0.16, 0), 4),
        ("static", (0.04, 0, -0.15), 4),
        ("ripple", (0.04, 0, 0), 6),
        ("wave", (0, -0.016, 0), 6),
    ],
)
def test_it_walks_as_fast_as_it_is_asked(policy, velocity, seconds):
    sim = risen(policy)
    sim.walk(velocity, seconds)
    assert mean_velocity(sim, velocity) == pytest.approx(velocity, rel=0.06, abs=0.003)


@pytest.mark.parametrize("velocity", [(0.02, 0, 0), (0.08, 0, 0.2)])
def test_a_body_that_leans_far_forward_neither_creeps_nor_drifts_out_of_a_curve(velocity):
    sim = risen()
    sim.controller.policy.cpg.goal_shift_m = 0.1
    sim.walk(velocity, 10)
    assert mean_velocity(sim, velocity) == pytest.approx(velocity, rel=0.06, abs=0.002)


def test_a_trim_that_an_obstacle_wound_up_is_soon_unlearned():
    sim = risen()
    sim.walk((0.08, 0, 0), 2)
    sim.controller.policy.cpg.records["speed"]["trim_m_s"][0] = 0.025
    sim.walk((0.08, 0, 0), 6)
    assert mean_velocity(sim, (0.08, 0, 0))[0] == pytest.approx(0.08, rel=0.05)


@pytest.mark.parametrize("policy", ["static", "onboard"])
def test_a_combination_beyond_reach_is_scaled_as_a_whole_and_reported(policy):
    sim, asked = risen(policy), (-0.16, 0.16, 0.45)
    sim.walk(asked, 6)
    assert 0.3 < (share := sim.status.speed_share) < 0.5
    assert mean_velocity(sim, asked) == pytest.approx(share * np.array(asked), rel=0.05)
    sim.walk((0.16, 0, 0), 0.1)
    assert sim.status.speed_share == 1


@pytest.mark.parametrize(("policy", "velocity"), [("onboard", (0.16, 0, 0)), ("ranging", (0.08, 0, 0.2))])
def test_on_flat_ground_a_network_obeys_and_never_steps_high(policy, velocity):
    sim, heights_m = Lockstep(load_setup("hexapod", policy), terrain="flat", noise=1), []
    sim.after_step.append(lambda sim: heights_m.append(float(sim.controller.policy.cpg.height_m)))
    sim.rise()
    sim.walk(velocity, 20)
    assert mean_velocity(sim, velocity) == pytest.approx(velocity, rel=0.1, abs=0.002)
    assert max(heights_m) == 0.05


def test_a_network_leaves_a_very_slow_walk_alone():
    sim = risen("onboard")
    sim.walk((0.0001, 0, 0), 10)
    assert abs(sim.world.position_m[0]) < 0.005


def test_it_turns_back_to_its_heading_after_a_knock():
    sim = risen()
    sim.walk((0.08, 0, 0), 1)
    sim.world.torso_qpos[3:] = math.cos(0.1), 0, 0, math.sin(0.1)
    sim.walk((0.08, 0, 0), 12)
    assert abs(sim.world.heading_rad) < 0.02


def test_levelling_takes_most_of_a_slope_out_of_the_body():
    tilts_rad = []
    for policy in ("static", "ripple"):
        sim = risen(policy, "ramps:6")
        sim.world.torso_qpos[[0, 2]] = 1.2, 0.25
        sim.run(5)
        tilts_rad.append(sim.world.tilt_rad)
    assert tilts_rad[0] == pytest.approx(math.radians(6), abs=0.01)
    assert tilts_rad[1] < tilts_rad[0] / 5
