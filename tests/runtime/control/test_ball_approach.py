import numpy as np
import pytest

from gaitd.runtime.control.ball_approach import BallApproach, ball_inputs
from gaitd.runtime.protocol.messages import Ball
from gaitd.runtime.robot import load_robot

RANGES = ((-0.8, 0.8), (-0.4, 0.4), (-1, 1))


@pytest.mark.parametrize(("robot", "rolling_m_s"), [("t1", 0), ("k1", 0), ("k1", 0.2)])
def test_a_gait_that_lags_comes_to_the_ball_from_behind_with_a_foot_in_line(robot, rolling_m_s):
    approach, random, count, dt = BallApproach(load_robot(robot).chain, RANGES), np.random.default_rng(0), 200, 0.04
    bearings, directions, rolls = random.uniform(-np.pi, np.pi, (3, count))
    ball, rolling = random.uniform(0.5, 3, count) * np.exp(1j * bearings), rolling_m_s * np.exp(1j * rolls)
    range_m = random.uniform(1, 10, count)
    heading, (told, velocity), playing = np.zeros(count), np.zeros((2, count, 3)), np.zeros(count, bool)
    at_ball = np.full((count, 4), np.nan)
    for tick in range(500):
        to_body = np.exp(-1j * heading)
        direction = np.angle(np.exp(1j * directions) * to_body)
        command = approach.steer(ball * to_body, rolling * to_body, direction, range_m)
        playing = approach.plays(ball * to_body, direction, playing)
        assert np.all(np.abs(command) <= np.array(RANGES)[:, 1])
        told += np.clip(command - told, -dt, dt)
        velocity += (told - velocity) * dt / 0.25
        ball += (rolling - (velocity[:, 0] + 1j * velocity[:, 1]) / to_body) * dt
        heading += velocity[:, 2] * dt
        new = (np.abs(ball) < 0.6 * approach.leg_m) & np.isnan(at_ball[:, 0])
        beside = (ball * np.exp(-1j * directions)).imag
        at_ball[new] = np.column_stack([np.full(count, tick * dt), direction, beside, playing])[new]
    seconds, off_rad, beside_m, played = at_ball.T
    assert np.median(seconds) < 6
    assert np.percentile(np.abs(off_rad), 90) < 0.2
    assert np.percentile(np.abs(np.abs(beside_m) - approach.foot_m), 90) < 0.05
    assert 0.3 < np.mean(beside_m > 0) < 0.7
    assert played.mean() > 0.95


def test_it_walks_through_the_ball_faster_for_a_longer_kick():
    approach, ball = BallApproach(load_robot("t1").chain, RANGES), np.full(2, 0.4 + 0.1j)
    short, long = approach.steer(ball, np.zeros(2), np.zeros(2), np.array([1, 9]))[:, 0]
    assert long == pytest.approx(3 * short, rel=0.1)


def test_a_network_sees_the_ball_only_while_it_is_to_play():
    rows = ball_inputs(*np.array([[1 + 2j] * 2, [3 + 4j] * 2]), np.full(2, 0.5), np.full(2, 7), np.array([True, False]))
    assert list(map(tuple, rows)) == [Ball((1, 2, 0), (3, 4, 0), 0.5, 7, True, False).values, Ball().values]
