"""Promise 10: a disturbed robot steps until it is steady."""

import functools
import math

import numpy as np
import pytest
from msgspec.structs import replace

from gaitd.runtime.protocol.messages import Request
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.lockstep import Lockstep
from tests.support.mishaps import push
from tests.support.puppet import Puppet, brisk_setup

setup_of = functools.cache(load_setup)


def risen(setup, **options):
    """The robot, and whether it was recovering on each tick since its start."""
    sim, recovering = Lockstep(setup, noise=1, delay_s=0.01, **options), []
    sim.after_step.append(lambda sim: recovering.append(sim.status.recovering))
    assert sim.rise()
    return sim, recovering


def with_clock(setup, **changes):
    manifest = setup.bundle.manifest
    return replace(
        setup, bundle=replace(setup.bundle, manifest=replace(manifest, clock=replace(manifest.clock, **changes)))
    )


def assert_recovers(sim, direction_rad, speed_m_s=0.8, ends="Standing"):
    push(sim, speed_m_s, direction_rad)
    assert sim.run_until(lambda status: status.recovering, 0.5)
    assert (sim.status.label, sim.status.reason) == ("Walking (walking in place)", "disturbed")
    assert sim.run_until(lambda status: status.label == ends, 20 if ends == "PlayDead" else 10)
    sim.run(1)
    assert (sim.world.fell, sim.status.label, sim.status.fault) == (False, ends, None)


@pytest.mark.parametrize(("robot", "speed_m_s"), [("t1", 0.8), ("k1", 0.8), ("nao", 0.5)])
def test_promise_10_a_standing_humanoid_survives_pushes_from_all_sides(robot, speed_m_s):
    sim, _ = risen(setup_of(robot))
    for direction_rad in np.arange(8) * math.tau / 8:
        sim.run(1)
        assert_recovers(sim, direction_rad, speed_m_s)


@pytest.mark.parametrize("robot", ["t1", "k1", "nao"])
def test_promise_10_a_robot_that_is_left_alone_takes_no_step(robot):
    sim, recovering = risen(setup_of(robot))
    sim.run(10)
    for velocity in [(0.4, 0, 0), (0, 0.2, 1.0)]:
        sim.walk(velocity, 2)
        assert sim.stop()
        sim.run(3)
    assert sim.lower() and not any(recovering)


@pytest.mark.parametrize("network", ["bhuman_t1", "booster_t1", "bhuman_k1", "bhuman_nao"])
def test_promise_10_published_networks_step_when_pushed_and_not_before(reference, network):
    sim, recovering = risen(load_setup(network.partition("_")[2], reference / "nets" / f"{network}.onnx"))
    sim.run(5)
    assert not any(recovering)
    assert_recovers(sim, math.pi, 0.5 if network == "bhuman_nao" else 0.7)


def end_the_lease(sim):
    sim.walk((0.5, 0, 0), 1)
    sim.run_until(lambda status: status.mode == "Standing")


def change_gait(sim):
    sim.run(1)
    assert sim.do("other") is None


def walk_up_the_slope(sim):
    while sim.world.position_m[0] < 1.1:
        sim.step(Request("walk", (0.3, 0.0, 0.0)))
    assert sim.stop()
    sim.run(3)
    assert sim.world.model.geom("terrain_1").id in sim.world.data.contact.geom


@pytest.mark.parametrize(
    ("before", "ends"),
    [
        (lambda sim: None, "Standing"),
        (end_the_lease, "Standing"),
        (change_gait, "Standing"),
        (walk_up_the_slope, "Standing"),
        (lambda sim: sim.run(0.6, Request("playdead")), "PlayDead"),
        (lambda sim: sim.run(1.6, Request("penalize")), "Standing (frozen)"),
    ],
)
def test_promise_10_holds_whenever_the_policy_stands(before, ends):
    terrain = "ramps:4" if before is walk_up_the_slope else "flat"
    sim, recovering = risen(load_setup("k1", skills={"other": "k1"}), terrain=terrain)
    before(sim)
    assert not any(recovering)
    assert_recovers(sim, math.pi / 2, 0.7, ends)


def test_promise_10_a_clock_with_a_least_command_is_given_that_much():
    sim, _ = risen(with_clock(setup_of("k1"), min_command=0.1))
    sim.run(1)
    assert_recovers(sim, 0)
    assert not sim.controller.ports.intent.velocity_body.any()


def test_promise_10_a_robot_that_marches_on_the_spot_is_not_disturbed_by_that():
    sim, recovering = risen(with_clock(setup_of("k1"), standing="run"))
    sim.run(10)
    assert not any(recovering)
    assert_recovers(sim, 0)


def test_promise_10_a_frozen_robot_stays_frozen():
    sim, _ = risen(setup_of("t1"))
    sim.request("penalize")
    assert sim.run_until(lambda status: status.transition == "frozen")
    held = sim.controller.command.data.copy()
    push(sim, 0.3, 0)
    sim.run(0.6)
    assert sim.world.tilt_rad > 0.02
    assert (sim.controller.command.data == held).all()


@pytest.mark.parametrize("field", ["gyro_body_rad_s", "velocity_body_m_s"])
def test_promise_4_one_bad_sample_is_no_disturbance_and_two_are(field):
    puppet = Puppet().stand().run(100)
    for ticks in (1, 2):
        puppet.spoil = lambda state: getattr(state, field).fill(2)
        puppet.run(ticks).spoil = None
        assert puppet.run(5).status.recovering == (ticks == 2)


def test_promise_10_the_imu_is_enough_for_a_robot_with_no_estimator():
    setup = setup_of("t1")
    sim, _ = risen(replace(setup, robot=replace(setup.robot, chain=None)))
    for direction_rad in np.arange(4) * math.tau / 4:
        end_the_lease(sim)
        assert_recovers(sim, direction_rad)


def swing(puppet, period_s, ticks, *request):
    """As on a rope. Returns the status after each tick."""
    seen = []
    for _ in range(ticks):
        puppet.tilt_rad = 0.3 * math.sin(math.tau * puppet.time_s / period_s)
        puppet.step(*request)
        seen.append(puppet.status)
    return seen


@pytest.mark.parametrize("period_s", [0.4, 2.0, 4.0])
def test_promise_10_a_robot_that_never_settles_stops_stepping(period_s):
    recovering = [status.recovering for status in swing(Puppet().stand().run(100), period_s, 3000)]
    assert 100 < sum(recovering) < 18 * 50
    assert not any(recovering[1500:])


@pytest.mark.parametrize("period_s", [0.4, 2.0, 4.0])
def test_promise_7_a_robot_that_never_settles_is_lowered_all_the_same(period_s):
    seen = swing(Puppet().stand().run(100), period_s, 10 * 50, "playdead")
    assert any(status.recovering for status in seen)
    assert (seen[-1].mode, seen[-1].fault) == ("PlayDead", None)


def test_a_gait_with_no_clock_is_left_to_itself():
    assert {status.label for status in swing(Puppet(brisk_setup("hexapod")).stand().run(100), 2.0, 200)} == {"Standing"}


@pytest.mark.parametrize("direction_rad", [0, math.pi / 2, math.pi])
def test_promise_10_a_head_that_looks_around_hides_no_push(direction_rad):
    sim, _ = risen(setup_of("k1"))
    sim.before_step.append(lambda sim: sim.set("AAHead_yaw", math.copysign(0.9, math.sin(3 * sim.time_s))))
    sim.run(6)
    assert not sim.status.recovering
    push(sim, 0.3, direction_rad)
    assert sim.run_until(lambda status: status.recovering, 0.3)
