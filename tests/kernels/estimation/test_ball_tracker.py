import cmath
import math

import numpy as np
import pytest

from gaitd.kernels.estimation.ball_tracker import BallTracker
from gaitd.kernels.estimation.estimate import Estimate
from gaitd.runtime.control.floor_geometry import Pose
from gaitd.sim_bridge.world.camera import Camera

DT = 0.02


def circling(time_s):
    """Fast, and through the heading at which angles wrap."""
    return Pose(math.sin(0.8 * time_s), -math.cos(0.8 * time_s), math.remainder(2 * time_s, math.tau))


def rolling(start_s, velocity_m_s):
    def place_m(time_s):
        rolled_s = min(max(time_s - start_s, 0), abs(velocity_m_s) / 0.3)
        return cmath.rect(abs(velocity_m_s) * rolled_s - 0.15 * rolled_s**2, cmath.phase(velocity_m_s))

    return place_m


def follow(ball_m, seconds, spoil=lambda *_: None):
    """A row for each tick: the error in the ball's place, its speed, and whether it is lost."""
    camera, channel, rows = Camera(0), np.zeros(4), []
    tracker = BallTracker(estimate := Estimate(2), channel, DT)
    for time_s in np.arange(0, seconds, DT):
        pose = circling(time_s)
        true_m = pose.way_to(Pose(ball_m(time_s).real, ball_m(time_s).imag, 0))[0]
        camera.watch(time_s, true_m)
        channel[:] = camera.sighting(time_s)
        spoil(time_s, camera, channel)
        estimate.position_m[:2], estimate.heading_rad[...] = pose[:2], pose.yaw_rad
        tracker.step(DT)
        place_m, velocity_m_s, _ = tracker.ball()
        rows.append((abs(place_m - true_m), abs(velocity_m_s), tracker.is_lost))
    return np.transpose(rows)


def test_the_camera_has_its_rate_its_lateness_its_noise_and_its_gaps():
    camera, seen = Camera(1), {}
    for time_s in np.arange(0, 60, DT):
        camera.watch(time_s, cmath.rect(1, time_s))
        forward_m, left_m, late_s, age_s = camera.sighting(time_s)
        seen[round((time_s - age_s - late_s) * 30, 6)] = complex(forward_m, left_m)
    frames, places = map(np.array, zip(*list(seen.items())[1:], strict=True))
    errors = places / np.exp(1j * frames / 30) - 1
    assert late_s == 0.06 and np.all(frames % 1 == 0) and 0.8 < len(frames) / 1800 < 0.97
    assert abs(errors.mean()) < 0.003
    assert (errors.real.std(), errors.imag.std()) == pytest.approx((0.03, 0.03), rel=0.07)


def test_a_late_sighting_is_placed_from_where_the_robot_then_was():
    errors_m, speeds_m_s, lost = follow(lambda _: 0j, 10)[:, 50:]
    assert np.sqrt(np.mean(errors_m**2)) < 0.03  # a sighting is off by 0.04, and by 0.08 more for its lateness
    assert speeds_m_s.max() < 0.25 and not lost.any()


def test_a_rolling_ball_is_carried_through_a_gap_and_lost_after_a_second():
    def blind(time_s, camera, _):
        camera.blind_until_s = math.inf if time_s > 1.5 else 0

    errors_m, speeds_m_s, lost = follow(rolling(0, 1j), 3, blind)
    assert errors_m[115] < 0.1  # since it was last seen, it has rolled 0.35 m and the robot has turned 1.6 rad
    assert speeds_m_s[115] == pytest.approx(0.31, abs=0.1)
    assert 2.45 < lost[10:].argmax() * DT + 0.2 < 2.6


def test_a_kick_shows_within_a_quarter_second_and_a_false_sighting_does_not():
    def mistake(time_s, camera, channel):
        camera.blind_until_s = 0
        if abs(time_s - channel[3] - 1.06) < 1e-6:
            channel[:2] += 0.3

    errors_m, speeds_m_s, _ = follow(rolling(2, 3), 3, mistake)
    assert errors_m[40:100].max() < 0.06 and speeds_m_s[40:100].max() < 0.25
    assert speeds_m_s[112] > 2 and errors_m[120:].max() < 0.25
