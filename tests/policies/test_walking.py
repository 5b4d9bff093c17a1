import dataclasses
import json

import numpy as np
import pytest

from gaitd.cli.main import main
from gaitd.kernels.bus.wiring import quat_from_rpy
from gaitd.kernels.control.state import Gait
from gaitd.kernels.schema.errors import InputError
from gaitd.policies.bundle import load_bundle
from gaitd.runtime.protocol.messages import Ball
from gaitd.runtime.robot import load_robot
from tests.support import graphs
from tests.support.policies import load_policy


@pytest.mark.parametrize(("name", "robot"), [("bhuman_t1", "t1"), ("bhuman_k1", "k1"), ("booster_t1", "t1")])
def test_published_vectors_are_matched(reference, name, robot):
    policy, ports = load_policy(reference / "nets" / f"{name}.onnx", load_robot(robot).anatomy)
    joints = list(policy.joints)
    ticks = [json.loads(line) for line in (reference / "vectors" / f"{name}.jsonl").read_text().splitlines()]
    assert len(ticks) == 60
    for tick in ticks:
        ports.state.quat_wxyz = tick["quat_wxyz"] if "quat_wxyz" in tick else quat_from_rpy(*tick["rpy"])
        ports.state.gyro_body_rad_s = tick["gyro"]
        ports.state.joint_pos_rad[joints] = tick["joint_pos"]
        ports.state.joint_vel_rad_s[joints] = tick["joint_vel"]
        ports.intent.gait = Gait.WALK if tick["walking"] else Gait.STAND
        ports.intent.velocity_body = tick["command"]
        if name == "booster_t1":  # its clock is the wall's; the others must keep their own
            policy.pipeline.clock.phase[:] = tick["phase"]
        policy.step()
        np.testing.assert_allclose(policy.observation, tick["observation"], atol=1e-5)
        np.testing.assert_allclose(ports.command.pos_rad[joints], tick["targets"], atol=1e-5)


def walker(tmp_path, robot, n_in, output):
    (tmp_path / "walk.onnx").write_bytes(graphs.constant(n_in, output))
    return load_policy(tmp_path / "walk.onnx", load_robot(robot).anatomy)


def told(tmp_path, robot, n_in, output, layout):
    (tmp_path / "walk.onnx").write_bytes(graphs.constant(n_in, output))
    assert main(["import", f"{tmp_path}/walk.onnx", "--set", f"layout={layout}", "--out", f"{tmp_path}/out"]) == 0
    return load_policy(tmp_path / "out/policy.toml", load_robot(robot).anatomy)


@pytest.mark.parametrize(
    ("widths", "said"),
    [
        ((47, 12), "no waist, no frequency offset, no ball"),
        ((48, 13), "no waist, with frequency offset, no ball"),
        ((50, 13), "with waist, no frequency offset, no ball"),
        ((51, 14), "with waist, with frequency offset, no ball"),
        ((58, 12), "no waist, no frequency offset, with ball"),
        ((61, 13), "with waist, no frequency offset, with ball"),
    ],
)
def test_widths_identify_the_layout(tmp_path, widths, said):
    policy, ports = walker(tmp_path, "t1", widths[0], [0.1] * widths[1])
    assert said in load_bundle(tmp_path / "walk.onnx", load_robot("t1").anatomy).assumptions[0]
    policy.step()
    legs = [-0.1, 0.1, 0.1, 0.5, -0.15, 0.1] * 2
    assert ports.command.pos_rad[list(policy.joints)] == pytest.approx([0.1] * ("with waist" in said) + legs)
    assert ("ball" in policy.channels) == ("with ball" in said)


def test_ball_inputs_come_from_its_channel(tmp_path):
    policy, ports = told(tmp_path, "k1", 59, [0] * 13, "ball")
    policy.step()
    assert policy.observation[-11:].tolist() == [0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 1]
    ports.state.channels["ball"][:-1] = Ball((1, 2, 3), (4, 5, 6), np.pi / 2, 7, playing=True, walking=False).values
    policy.step()
    assert policy.observation[-11:] == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 1, 0, 0.7, 1, 0], abs=1e-6)


def test_the_frequency_offset_is_clipped_more_tightly_for_the_clock_than_for_the_input(tmp_path):
    policy, ports = walker(tmp_path, "k1", 48, [3] * 13)
    ports.intent.gait = Gait.WALK
    policy.step()
    policy.step()
    assert policy.observation[-13:].tolist() == [1] * 13
    assert policy.parameters.tolist() == pytest.approx([2 * 0.02 * 2.0])


def test_the_naos_one_hip_motor_is_seen_twice_and_gets_the_mean(tmp_path):
    policy, ports = walker(tmp_path, "nao", 47, [0.2, 0, 0, 0, 0, 0, 3, 0, 0, 0, 0, 0])
    hip = policy.joints[0]
    ports.state.joint_pos_rad[hip] = 0.25
    policy.step()
    assert len(policy.joints) == 11
    assert policy.observation[[11, 17]].tolist() == [0.25, 0.25]
    assert ports.command.pos_rad[hip] == pytest.approx(0.6)


@pytest.mark.parametrize(
    ("robot", "widths", "message"),
    [("k1", (51, 14), "has no waist"), ("hexapod", (47, 12), r"no \[biped\]"), ("t1", (49, 12), "needs a manifest")],
)
def test_a_network_for_another_body_is_refused(tmp_path, robot, widths, message):
    with pytest.raises(InputError, match=message):
        walker(tmp_path, robot, widths[0], [0] * widths[1])


def test_a_recurrent_network_of_the_same_widths_needs_a_manifest(tmp_path):
    (tmp_path / "lstm.onnx").write_bytes(graphs.counter(47, [0] * 12))
    with pytest.raises(InputError, match=r"recurrent network with 47 inputs .* needs a manifest"):
        load_bundle(tmp_path / "lstm.onnx", load_robot("t1").anatomy)


def test_the_order_of_the_robot_files_joints_changes_no_command(tmp_path):
    (tmp_path / "walk.onnx").write_bytes(graphs.mlp(51, 16, 14, gain=1))
    anatomy, rng = load_robot("t1").anatomy, np.random.default_rng(0)
    angles = dict(zip(anatomy.joints, rng.normal(size=len(anatomy.joints)), strict=True))
    commands = []
    for names in (list(angles), rng.permutation(list(angles)).tolist()):
        shuffled = dataclasses.replace(anatomy, joints={name: anatomy.joints[name] for name in names})
        policy, ports = load_policy(tmp_path / "walk.onnx", shuffled)
        ports.state.joint_pos_rad = ports.state.joint_vel_rad_s = [angles[name] for name in names]
        policy.step()
        commands.append(dict(zip(names, ports.command.records["joints"].tolist(), strict=True)))
    assert commands[0] == commands[1]
    assert len({target for target, _, _ in commands[0].values()}) > 6


@pytest.mark.parametrize("widths", [(59, 13), (62, 14)])
def test_widths_that_two_layouts_share_must_be_told_apart(tmp_path, widths):
    with pytest.raises(InputError, match=r"layout ball and of kick_2026.*--set layout=ball"):
        walker(tmp_path, "t1", widths[0], [0] * widths[1])


def move(policy, ports, tick):
    """Every joint is 0.01 * tick from its offset, but the last is far past its range. Gives what should be seen."""
    joints = list(policy.joints)
    offsets = np.array([joint.default_rad for joint in policy.pipeline.plan.manifest.joints])
    ports.state.joint_pos_rad[joints] = offsets + 0.01 * tick
    ports.state.joint_pos_rad[joints[-1]] = 3
    ports.state.joint_vel_rad_s[joints] = range(len(joints))
    ports.state.gyro_body_rad_s = (tick, 2, 3)
    ports.intent.gait, ports.intent.velocity_body = Gait.WALK, (0.5, 0.2, 0.1)
    policy.step()
    end_rad = list(policy.pipeline.plan.anatomy.joints.values())[joints[-1]].range_rad[1]
    return [0.01 * tick] * (len(joints) - 1) + [end_rad], [0.1 * place for place in range(len(joints))]


@pytest.mark.parametrize(("robot", "n_in", "n"), [("k1", 344, 12), ("t1", 365, 13)])
def test_the_walk_of_2026(tmp_path, robot, n_in, n):
    policy, ports = walker(tmp_path, robot, n_in, [3] * (n + 1))
    first, _ = move(policy, ports, 1)
    second, velocities = move(policy, ports, 2)
    frames = [[0, 0, -1, 0, 0, 0, *first, *[0] * n, 0, 0]] * 8
    frames += [[0, 0, -1, 1, 2, 3, *first, *[0] * n, 0, 0], [0, 0, -1, 2, 2, 3, *second, *[2] * n, 0, 0]]
    angle = 2 * np.pi * 0.02 * 2.0
    rest = [0.5, 0.2, 0.1, np.cos(angle), np.sin(angle), *velocities, 0.5, *[0] * 6]
    assert policy.observation == pytest.approx([*np.ravel(frames), *rest], abs=1e-6)
    assert ports.command.pos_rad[list(policy.joints)][-6:] == pytest.approx([1.8, 2, 2, 2.4, 1.75, 2])


@pytest.mark.parametrize(("robot", "n_in", "n"), [("k1", 59, 12), ("t1", 62, 13)])
def test_the_kick_of_2026(tmp_path, robot, n_in, n):
    policy, ports = told(tmp_path, robot, n_in, [-3] * (n + 1), "kick_2026")
    ports.state.channels["kick"][:-1] = (0.6, -0.2, 0, 0, 0, 0, 0, 0)
    move(policy, ports, 1)
    assert policy.observation[-2:] == pytest.approx([0.06, -0.02])
    ports.state.channels["kick"][:-1] = (3, 4, -8, 6, np.pi / 6, 2.5, 1, 0.5)
    positions, velocities = move(policy, ports, 2)
    angle = 2 * np.pi * 0.02 * 1.0
    expected = [0, 0, -1, 2, 2, 3, 0.12, 0.16, 1 / 6, np.cos(angle), np.sin(angle), *positions, *velocities, *[-2] * n]
    expected += [-0.5, 1, 0, 0.5, -0.16, 0.12, 0, 0.5, np.sqrt(0.75), 0.25, 0.06, -0.02]
    assert policy.observation == pytest.approx(expected, abs=1e-6)
    assert policy.needs_to_walk == {"kick"}
