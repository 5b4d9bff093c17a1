"""Other people's networks through the whole controller, against speeds measured without it."""

import numpy as np
import pytest

from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.lockstep import Lockstep

COMMANDS = [(0.5, 0, 0), (1.0, 0, 0), (-0.5, 0, 0), (0, 0.3, 0), (0, 0, 1.0)]
SPEEDS = {
    "bhuman_t1": [0.43, 0.91, -0.42, 0.23, 1.10],
    "booster_t1": [0.40, 0.74, -0.45, 0.22, 1.06],
    "bhuman_k1": [0.50, 0.98, -0.40, 0.27, 1.07],
}


def simulate(reference, network, model, **options):
    robot = network.partition("_")[2]
    model_path = reference / "robots" / f"booster_{robot}.xml" if model == "maker's" else None
    return Lockstep(load_setup(robot, reference / "nets" / f"{network}.onnx"), model_path, **options)


def watch(sim, measure):
    seen = []
    sim.after_step.append(lambda sim: seen.append(measure(sim.controller)))
    return seen


@pytest.mark.parametrize("model", ["maker's", "ours"])
@pytest.mark.parametrize("network", SPEEDS)
@pytest.mark.parametrize("column", range(len(COMMANDS)))
def test_promise_2_the_limiter_leaves_the_published_walks_as_they_are(reference, network, model, column):
    sim = simulate(reference, network, model)
    clamped = watch(sim, lambda controller: controller.limiter.clamped)
    assert sim.rise()
    assert not sim.world.harnessed
    velocities = sim.walk(COMMANDS[column], 10)
    assert sim.stop() and not any(clamped)
    assert column or sim.lower()  # which is the same after any walk
    axis = np.abs(COMMANDS[column]).argmax()
    assert velocities[250:, axis].mean() == pytest.approx(SPEEDS[network][column], abs=0.02)
    assert sim.modes[:4] == ["PlayDead", "Standing", "Walking", "Standing"]
    assert (sim.world.fell, sim.status.fault) == (False, None)


@pytest.mark.parametrize("network", SPEEDS)
def test_promise_2_nor_does_it_touch_them_with_noise_and_18_ms_of_delay(reference, network):
    sim = simulate(reference, network, "maker's", noise=1, delay_s=0.018)
    clamped = watch(sim, lambda controller: controller.limiter.clamped)
    assert sim.rise()
    assert sim.walk((1.0, 0, 0), 5)[-100:, 0].mean() > 0.6
    assert sim.stop()
    assert (sim.world.fell, sim.status.fault, sum(clamped)) == (False, None, 0)


def test_the_nao_network_stands_and_walks_for_30_s_each(reference):
    sim = simulate(reference, "bhuman_nao", "ours")
    clamped = watch(sim, lambda controller: controller.limiter.clamped)
    assert sim.rise()
    sim.run(30)
    assert np.hypot(*sim.world.position_m[:2]) < 0.1
    assert sim.walk((0.2, 0, 0), 30)[:, 0].mean() == pytest.approx(0.2, abs=0.05)
    assert sim.stop() and not any(clamped) and sim.lower()
    assert (sim.world.fell, sim.status.fault) == (False, None)


@pytest.mark.parametrize("model", ["maker's", "ours"])
@pytest.mark.parametrize("network", SPEEDS)
def test_a_penalized_robot_stands_frozen_for_20_s_and_resumes_without_a_jump(reference, network, model):
    sim = simulate(reference, network, model, noise=1)
    assert sim.rise()
    sim.walk((0.5, 0, 0), 3)
    sim.request("penalize")
    assert sim.run_until(lambda status: status.transition == "frozen")
    commands = watch(sim, lambda controller: controller.command.data.tobytes())
    sim.run(20)
    assert len(set(commands)) == 1
    assert not sim.world.harnessed and sim.world.tilt_rad < 0.15

    speeds_rad_s = watch(sim, lambda _: np.abs(sim.world.data.qvel[sim.world.qvel_index]).max())
    start_m = sim.world.position_m
    sim.request("unpenalize")
    sim.run(2)
    assert max(speeds_rad_s) < 1
    assert np.linalg.norm(sim.world.position_m - start_m) < 0.03
    assert sim.walk((0.5, 0, 0), 4)[-100:, 0].mean() == pytest.approx(SPEEDS[network][0], abs=0.05)
    assert (sim.world.fell, sim.status.fault) == (False, None)


def test_an_emergency_stop_in_mid_walk_counts_as_a_fall_and_the_robot_can_start_again(reference):
    sim = simulate(reference, "bhuman_t1", "ours")
    assert sim.rise()
    sim.walk((0.5, 0, 0), 2)
    sim.request("estop")
    assert sim.world.fell
    sim.run(1)
    sim.request("reset")
    assert sim.rise()
    assert sim.walk((0.5, 0, 0), 4)[-100:, 0].mean() == pytest.approx(0.43, abs=0.05)


@pytest.mark.parametrize("network", SPEEDS)
def test_no_joint_reaches_a_stop_that_would_force_a_booster_into_protect_mode(reference, network):
    """In a walk and a lie-down on a level floor. docs/skill-search.md has the margins elsewhere."""
    sim = simulate(reference, network, "ours")
    joints = sim.controller.setup.robot.joints.values()
    low_rad, high_rad = np.transpose([joint.range_rad for joint in joints])
    poses_rad = watch(sim, lambda _: sim.world.joint_pos_rad.copy())
    assert sim.rise()
    sim.run(2)
    sim.walk((0.5, 0, 0), 3)
    assert sim.stop() and sim.lower()
    margins_rad = np.minimum(poses_rad - low_rad, high_rad - poses_rad)
    assert margins_rad[75:].min() > 0.005  # before that, the arms still swing from their limp start
