import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gaitd.kernels.control.state import Gait
from gaitd.kernels.hexapod.cpg import PATTERNS
from tests.support.hexapod import RISE_RAD, Walker

CYCLE_TICKS = {"tripod": 100, "ripple": 150, "wave": 300}
AIRBORNE_M = 1e-3


def test_the_tripod_follows_the_coupled_superellipse_oscillators():
    sign = np.array([1, -1, -1, 1, 1, -1])
    omega, gamma, dt = 1.8540747 / 2, 2, 2e-4
    u, v, expected = -sign * 1.0, np.zeros(6), []
    for _ in range(150):
        for _ in range(100):
            pull = gamma * (1 - u**4 - v**4)
            du = 4 * (omega * v**3 + pull * u**3)
            dv = 4 * (-omega * u**3 + pull * v**3) + sign * np.mean(sign * v) - v
            u, v = u + dt * du, v + dt * dv
        expected.append(np.stack([0.04 * u, 0 * u, 0.05 * np.maximum(v, 0)], axis=1))
    assert Walker().run(150)[50:] == pytest.approx(np.array(expected)[50:], abs=3e-4)


@pytest.mark.parametrize(("pattern", "most_in_air"), [("tripod", 3), ("ripple", 2), ("wave", 1)])
def test_each_pattern_lifts_every_leg_in_turn_and_never_two_neighbours(pattern, most_in_air):
    ticks = CYCLE_TICKS[pattern]
    airborne = Walker(pattern=pattern).run(2 * ticks, (0.01, 0, 0))[ticks:, :, 2] > AIRBORNE_M
    assert airborne.sum(axis=1).max() == most_in_air
    assert airborne.sum(axis=0) == pytest.approx([50] * 6, abs=1)
    assert not (airborne[:, :4] & airborne[:, 2:]).any()
    assert not (airborne[:, ::2] & airborne[:, 1::2]).any()


@pytest.mark.parametrize("pattern", PATTERNS)
def test_coupling_pulls_any_phases_into_the_pattern(pattern):
    walker = Walker(20, pattern=pattern)
    walker.run(1)
    wanted = np.exp(2j * np.pi * (walker.cpg.phase - walker.cpg.phase[:, :1]))
    walker.cpg.phase = np.random.default_rng(0).random((20, 6))
    for _ in range(6 * CYCLE_TICKS[pattern]):
        walker.cpg.step()
    assert np.exp(2j * np.pi * (walker.cpg.phase - walker.cpg.phase[:, :1])) == pytest.approx(wanted, abs=1e-3)


def test_height_length_speed_and_shift_reach_their_goals_independently():
    walker = Walker()
    walker.run(60)
    cpg = walker.cpg
    cpg.goal_height_m, cpg.goal_length_m, cpg.goal_swing_s, cpg.goal_shift_m = 0.08, 0.06, 0.8, 0.03
    feet_m = walker.run(400, (0.075, 0, 0))[-160:, 0]
    assert feet_m[:80] == pytest.approx(feet_m[80:])
    assert (feet_m[:, 0].min(), feet_m[:, 0].max()) == pytest.approx((-0.06, 0), abs=1e-4)
    assert feet_m[:, 2].max() == pytest.approx(0.08, abs=1e-4)


SPEED = st.floats(-0.16, 0.16)
ORDER = st.tuples(
    st.integers(1, 60),
    st.tuples(SPEED, SPEED, st.floats(-0.45, 0.45)),
    st.sampled_from(list(Gait)),
    st.tuples(st.floats(0.02, 0.07), st.floats(-0.05, 0.05), st.floats(0.04, 0.08), st.integers(0, 2)),
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(ORDER, min_size=1, max_size=8))
def test_no_order_makes_a_foot_jump_and_finishing_always_ends_in_the_rise_pose(orders):
    walker, path = Walker(), [np.zeros((1, 6, 3))]
    cpg = walker.cpg
    for ticks, velocity, gait, goals in orders:
        cpg.goal_height_m, cpg.goal_shift_m, cpg.goal_length_m, cpg.goal_pattern = goals
        path.append(walker.run(ticks, velocity, gait))
    path.append(walker.run(130, (0, 0, 0), Gait.FINISH))
    assert np.abs(np.diff(np.concatenate(path), axis=0)).max() < 0.02
    assert not cpg.stepping and not cpg.unreachable
    assert walker.ports.command.pos_rad == pytest.approx(RISE_RAD)


def test_a_foot_in_the_air_finishes_its_swing():
    walker, twin = Walker(), Walker()
    for each in (walker, twin):
        each.run(110, (0, 0, 0))
    finishing, walking = walker.run(60, (0, 0, 0), Gait.FINISH), twin.run(60, (0, 0, 0))
    assert finishing[:40] == pytest.approx(walking[:40])
    assert finishing[41:] == pytest.approx(0) and walking[41:].max() > 0.04


def test_unreachable_targets_are_counted_and_the_ceiling_is_where_they_begin():
    ceiling_m = Walker().cpg.highest_steps_m(0.08)[0]
    assert ceiling_m == pytest.approx(0.085, abs=1e-3)
    for margin_m in (0, 0.001):
        walker = Walker(step_height_m=ceiling_m + margin_m, shift_m=0.08)
        walker.run(300)
        assert (walker.cpg.unreachable > 0) == (margin_m > 0)


def test_rows_of_a_batch_equal_single_robots():
    velocities = [(0.08, 0, 0), (0, -0.05, 0.2), (-0.15, 0, 0)]
    together = Walker(3).run(120, velocities)
    for row, velocity in enumerate(velocities):
        assert np.array_equal(together[:, row], Walker().run(120, velocity))


def test_a_nan_attitude_reaches_the_targets():
    walker = Walker()
    walker.run(5)
    walker.ports.state.quat_wxyz = np.nan
    assert np.isnan(walker.run(1)).any()


def test_a_higher_step_is_shared_between_lifting_the_foot_and_raising_the_body():
    walker = Walker(rise_share=0.6)
    assert walker.run(100)[..., 2].min() == pytest.approx(0, abs=1e-9)
    walker.cpg.goal_height_m, walker.cpg.goal_shift_m = 0.135, 0.08
    up_m = walker.run(300)[200:, :, 2]
    assert (up_m.min(), up_m.max() - up_m.min()) == pytest.approx((-0.6 * 0.085, 0.135), abs=1e-3)
    assert walker.cpg.unreachable == 0 and Walker().cpg.highest_steps_m(0.08)[0] < 0.09


@pytest.mark.parametrize(("height_m", "swing_s"), [(0.05, 0.5), (0.09, 0.75), (0.14, 1.0)])
def test_a_higher_step_is_hurried_less(height_m, swing_s):
    walker = Walker(lift_m_s=0.12)
    walker.cpg.goal_height_m = height_m
    walker.run(200, (0.16, 0, 0))
    assert walker.cpg.swing_s == pytest.approx(swing_s)
