import cmath
import json
import math
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gaitd.cli.main import main
from gaitd.kernels.schema.errors import InputError, RunError
from gaitd.runtime.client import Client, RefusedError
from gaitd.runtime.client.goto import Approach
from gaitd.runtime.control.floor_geometry import Pose, wrapped
from gaitd.runtime.protocol.messages import Status
from gaitd.runtime.robot import Motion
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.evaluation import trials
from tests.support.daemon import daemon, quick_hexapod
from tests.support.waiting import wait_until

RANGES = ((-0.5, 1.0), (-0.5, 0.5), (-1.0, 1.0))
STANDING = Status("Standing")


def drive(goal, creep=0j, gain=1.0, heading_error_rad=0.0, stop_drift_m=0j):
    """Steer a sluggish cart, and return its approach and its final pose."""
    approach = Approach(goal, RANGES, Motion())
    place, yaw, speed, spin, status = 0j, 0.0, 0j, 0.0, STANDING
    for tick in range(100_000):
        pose = Pose(place.real, place.imag, wrapped(yaw + heading_error_rad))
        request = approach.steer(tick * 0.02, pose, status)
        if approach.arrived:
            return approach, pose
        if request and request.op == "walk":
            assert all(low <= value <= high for value, (low, high) in zip(request.velocity, RANGES, strict=True))
            status = Status("Walking")
            speed += (gain * complex(*request.velocity[:2]) + creep - speed) * 0.02 / 0.3
            spin += (gain * request.velocity[2] - spin) * 0.02 / 0.3
            place, yaw = place + speed * cmath.rect(0.02, yaw), yaw + spin * 0.02
        elif request:
            status, speed, spin, place = STANDING, 0j, 0.0, place + stop_drift_m
    raise AssertionError("it neither arrived nor gave up")


@settings(max_examples=40)
@given(st.floats(-5, 5), st.floats(-5, 5), st.floats(-6.28, 6.28), st.complex_numbers(max_magnitude=0.08))
def test_it_reaches_any_pose_within_the_policys_range_despite_creep(x_m, y_m, yaw_rad, creep):
    _, pose = drive(Pose(x_m, y_m, yaw_rad), creep)
    assert math.hypot(pose.x_m - x_m, pose.y_m - y_m) <= 0.05
    assert abs(wrapped(pose.yaw_rad - yaw_rad)) <= math.radians(5)


def test_a_robot_that_is_there_already_takes_no_step():
    assert drive(Pose(0.01, 0, 0))[0].stops == 0


def test_a_robot_that_steps_to_get_steady_after_its_stop_is_steered_on_the_spot():
    approach, pose = Approach(Pose(0, 0, 0), RANGES, Motion()), Pose(0.005, 0, 0)
    times_s = (tick * 0.02 for tick in range(1000))
    while approach.steer(next(times_s), pose, Status("Walking")).op != "stop":
        pass
    assert approach.steer(next(times_s), pose, STANDING) is None
    request = approach.steer(next(times_s), Pose(0.05, 0, 0), Status("Walking", "walking in place", recovering=True))
    assert request.op == "walk" and request.velocity[0] < 0 and approach.stops == 0


def test_it_aims_off_against_a_gait_that_drifts_as_it_stops():
    approach, pose = drive(Pose(2, 0, 0), stop_drift_m=-0.1)
    assert approach.stops > 1 and pose.x_m == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"gain": 0.0}, "no closer"), ({"heading_error_rad": math.pi}, "moving away"), ({"stop_drift_m": 1j}, "drifts")],
)
def test_it_gives_up_and_says_why(options, message):
    with pytest.raises(RunError, match=message):
        drive(Pose(3, 0, 0), **options)


@pytest.mark.parametrize(
    ("goal", "status", "message"),
    [(3, Status("PlayDead"), "stand first"), (3, Status(fault="tilt"), "tilt"), (3000, STANDING, "metres")],
)
def test_it_does_not_set_out_when_it_cannot_arrive(goal, status, message):
    with pytest.raises(RunError, match=message):
        Approach(Pose(goal, 0, 0), RANGES, Motion()).steer(0, Pose(0, 0, 0), status)


@pytest.mark.parametrize("goal", [Pose(math.nan, 0, 0), Pose(0, math.inf, 0), Pose(1, 0, 90)])
def test_a_goal_in_degrees_or_not_a_number_is_refused(goal):
    with pytest.raises(InputError, match="radians"):
        Approach(goal, RANGES, Motion())


def assert_neat(arrival):
    assert arrival.overshoot_m <= 0.05 and arrival.off_m <= 0.05 and arrival.off_deg <= 5


def test_the_published_t1_walk_brakes_from_full_speed_on_the_makers_model(reference):
    subject = trials.Subject(load_setup("t1", reference / "nets/bhuman_t1.onnx"), reference / "robots/booster_t1.xml")
    arrival = trials.go_to(subject, Pose(3, 0, 0), seed=0)
    assert_neat(arrival)
    assert arrival.top_command_m_s == pytest.approx(1.0)


@pytest.mark.parametrize(("robot", "goal"), [("t1", Pose(3, 0, 0)), ("nao", Pose(0, 1, -2))])
def test_shipped_gaits_arrive(robot, goal):
    assert_neat(trials.go_to(trials.Subject(load_setup(robot), None), goal, seed=0))


@pytest.mark.parametrize("policy", ["static", None])
def test_the_hexapod_arrives_and_stays_though_its_network_leans_the_body_forward(policy):
    sim = trials.stood_up(trials.Subject(load_setup("hexapod", policy), None))
    world = sim.world
    approach = Approach(Pose(1, 0, 0), sim.controller.policy.velocity_ranges, world.robot.motion)
    while not approach.arrived:
        sim.step(approach.steer(sim.time_s, Pose(*world.position_m[:2], world.heading_rad), sim.status))
    sim.run(3.0)
    assert math.dist(world.position_m[:2], (1, 0)) <= 0.05 and abs(world.heading_rad) <= math.radians(5)


def test_ctl_goto_moves_a_running_robot(tmp_path, capsys):
    with daemon(tmp_path, quick_hexapod(tmp_path), "--sim") as running:
        running.client.stand()
        assert main(["ctl", "goto", "-0.1", "0", "0", "--state-dir", str(running.state_dir), "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["mode"] == "Standing"
        assert next(running.client.states()).position_world_m[:2] == pytest.approx([-0.1, 0], abs=0.05)


@pytest.mark.parametrize("transition", [None, "walking in place"])
def test_another_clients_stop_ends_a_walk_to_while_it_walks_or_settles(tmp_path, transition):
    with daemon(tmp_path, quick_hexapod(tmp_path), "--sim") as running, Client(running.state_dir) as walker:
        running.client.stand()
        with ThreadPoolExecutor(1) as pool:
            going = pool.submit(walker.walk_to, 0.06, 0, 0)
            wait_until(lambda: ((now := running.client.status()).mode, now.transition) == ("Walking", transition))
            running.client.stop()
            with pytest.raises(RefusedError, match="stop"):
                going.result()


def test_walk_to_refuses_without_a_streamed_position_and_stops_when_it_goes_stale(tmp_path):
    with daemon(tmp_path, quick_hexapod(tmp_path, 'streamed = ["position"]'), "--sim") as running:
        client = running.client
        client.stand()
        with pytest.raises(RunError, match="stream_pose"):
            client.walk_to(1, 0, 0)
        assert client.status().mode == "Standing"
        client.stream_pose((0, 0, 0.2), 0)
        with pytest.raises(RunError, match="stream_pose"):
            client.walk_to(1, 0, 0)
        client.wait_for("Standing")
