"""Channels: declared in a manifest, written by clients, and moving the joints that no policy drives."""

import math
import os
import signal

import numpy as np
import pytest

from gaitd.cli.main import main
from gaitd.kernels.schema.errors import InputError
from gaitd.policies.bundle import SHIPPED
from gaitd.runtime.client import Ball, Client, RefusedError
from gaitd.runtime.control.controller import Controller
from gaitd.runtime.protocol.messages import Request
from gaitd.runtime.recording.blocks import blocks
from gaitd.runtime.recording.reader import Recording
from gaitd.runtime.recording.testing import assert_replays
from gaitd.runtime.robot import parse_robot
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.lockstep import Lockstep
from tests.support import graphs
from tests.support.daemon import daemon, quick_hexapod
from tests.support.lifts import noisy
from tests.support.puppet import Puppet, brisk_setup
from tests.support.recordings import write
from tests.support.waiting import wait_until

HEIGHT = "[channels.height]\nrange = [0.5, 0.8]\n"
WALK = Request("walk", (0.4, 0.0, 0.0))


def manifest(folder, declared=f"{HEIGHT}default = 0.7", term='"Height", offset = 0.7, scale = 10', width=1):
    """The shipped T1's, with one more term, and a network that holds its pose."""
    (folder / "t1.onnx").write_bytes(graphs.constant(48 + width, [0] * 13))
    text = (SHIPPED / "t1.toml").read_text().replace("]\n\n[commands]", f"{{ term = {term} }},\n]\n[commands]")
    (path := folder / "height.toml").write_text(f"{text}\n{declared}")
    return path


def puppet_with(path):
    return Puppet(load_setup(brisk_setup().robot, path))


def test_a_declared_channel_is_observed_while_fresh_and_sound_and_is_then_its_default(tmp_path):
    puppet = puppet_with(manifest(tmp_path)).stand()
    seen = []
    for written in [(0.6, 0.5), (math.nan, 0), (0.6, 0.1), (0.81, 0), (0.8, 0), (0.5, -1), (0.6, 0.501)]:
        puppet.state.channels["height"][:] = written
        puppet.step()
        seen.append(puppet.controller.policy.observation[-1])
    assert seen == pytest.approx([-1, 0, -1, -1, 1, 1, 0])
    assert puppet.status.fault is None


def test_a_channel_with_no_default_blocks_the_rise_and_lowers_the_robot_when_it_goes_stale(tmp_path):
    puppet = puppet_with(manifest(tmp_path, HEIGHT))
    assert "needs the channel height" in puppet.step("stand")
    puppet.state.channels["height"][:] = 0.6, 0
    puppet.walk()
    puppet.state.channels["height"][-1] = 0.51
    labels = [label for label, _ in puppet.labels(300)]
    assert labels == ["Walking (walking in place)", "Standing", "Standing (lowering)", "PlayDead"]
    assert "height" in puppet.status.fault
    assert puppet.controller.policy.observation[-1] == pytest.approx(-1)  # never a zero in its place


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        (f"{HEIGHT}default = 0.9", r"channels.height: default inputs must be numbers from 0.5 to 0.8"),
        (f"{HEIGHT}default = [0.6, 0.6]", "takes 1 value, not 2"),
        ("[channels.height]\nrange = [1, 0]", "lowest, highest"),
        ("[channels.height]\ndefault = 1", "missing range"),
        ("[channels.hight]\nrange = [0, 1]", "Did you mean 'hight'"),
        (f"{HEIGHT}[channels.gyro]\nrange = [0, 1]", "both a term and a channel"),
        (f"{HEIGHT}[channels.head_pitch]\nrange = [0, 1]", "differs from a joint"),
        (f"{HEIGHT}[channels.position]\nrange = [0, 1]", "differs from a built-in channel"),
        (f"{HEIGHT}width = 257", "256"),
    ],
)
def test_a_bad_declaration_is_named(declared, message, tmp_path):
    with pytest.raises(InputError, match=message):
        Controller(load_setup("t1", manifest(tmp_path, declared)))


def test_a_manifest_may_observe_the_robots_channel_but_not_contradict_it(tmp_path):
    robot = parse_robot(f'version = 1\nbase = "t1"\n{HEIGHT}width = 2\ndefault = [0.6, 0.8]', tmp_path / "r.toml")
    puppet = Puppet(load_setup(robot, manifest(tmp_path, "", width=2))).stand()
    assert puppet.controller.policy.observation[-2:] == pytest.approx([-1, 1])
    with pytest.raises(InputError, match="differs from t1's channel"):
        Controller(load_setup(robot, manifest(tmp_path)))


def test_a_ball_lasts_as_long_as_the_walk_that_carried_it_and_overrides_one_that_was_set():
    puppet = Puppet(brisk_setup(network=graphs.constant(58, [0] * 12))).stand()

    def ball_x_after(*request):
        assert puppet.step(*request) is None
        return round(float(puppet.controller.policy.observation[-11]) * 10, 3)

    carrying = ("walk", WALK.velocity, Ball((2.0, 0.0, 0.0)))
    assert [ball_x_after(*each) for each in (carrying, (), carrying[:2], carrying, ("stop",))] == [2, 2, 0, 2, 0]
    puppet.state.channels["ball"][:] = (*Ball((3.0, 0.0, 0.0)).values, 0)
    assert [ball_x_after(*each) for each in (carrying[:2], carrying, ("stop",))] == [3, 2, 3]


@pytest.mark.parametrize("robot", ["t1", "k1", "nao"])
def test_head_and_arms_follow_a_client_while_the_robot_walks_and_go_back_when_it_falls_silent(robot, tmp_path):
    ticks = []
    sim = Lockstep(load_setup(robot), noise=1, delay_s=0.01, record=ticks.append)
    joints, names = sim.controller.setup.robot.joints, list(sim.controller.setup.robot.joints)
    goals = {
        name: np.clip(joints[name].rise_rad - 0.9, *joints[name].range_rad)
        for name in names
        if "head" in name.lower() or "shoulderpitch" in name.lower().replace("_", "")
    }
    places, targets = [names.index(name) for name in goals], []
    sim.rise()
    sim.after_step.append(lambda sim: targets.append(sim.controller.command.pos_rad[places]))
    walk = Request("walk", (sim.controller.policy.velocity_ranges[0][1] / 3, 0.0, 0.0))
    for _ in range(20):
        for name, goal_rad in goals.items():
            sim.set(name, goal_rad)
        sim.run(0.1, walk)
    assert sim.world.joint_pos_rad[places] == pytest.approx(list(goals.values()), abs=0.25)
    sim.run(0.4, walk)
    assert targets[-1] == pytest.approx(list(goals.values()))
    sim.run(0.8, walk)
    assert targets[-1] == pytest.approx([joints[name].rise_rad for name in goals])
    assert np.abs(np.diff(targets[15:], axis=0)).max() == pytest.approx(1.5 * 0.02)
    assert (len(goals), sim.world.fell, sim.status.label) == (4, False, "Walking")

    path = write(tmp_path / "arms.mcap", sim.controller.setup, ticks[200:])
    assert assert_replays(path).ticks == len(ticks) - 200
    header = (recording := Recording(path)).header
    recorded = next(blocks(header, recording.events())).array("channels")
    assert recorded[0, header.arrays["channels"].columns.index(f"{names[0]}.0")] == goals[names[0]]


@pytest.mark.parametrize("op", ["playdead", "penalize"])
def test_a_free_joint_goes_to_rest_before_the_pose_is_held_whatever_a_client_says(op):
    puppet = Puppet().stand()
    puppet.state.channels["AAHead_yaw"][:] = 0.9, 0
    assert puppet.run(50).command.pos_rad[0] == 0.9
    puppet.step(op)
    puppet.ticks_until(lambda status: status.transition is not None)
    assert puppet.command.pos_rad[0] == 0


def test_a_target_written_during_the_rise_is_still_approached_at_the_limited_speed():
    puppet = Puppet()
    puppet.state.channels["AAHead_yaw"][:] = 0.9, 0
    assert puppet.stand().run(19).command.pos_rad[0] == pytest.approx(20 * 1.5 * 0.02)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (("Left_Knee_Pitch", 0.4), "the policy drives Left_Knee_Pitch"),
        (("Waist", 0.1), "unknown channel 'Waist'"),
        (("head_pitch", 0.78), "Head_pitch inputs must be numbers from -0.26 to 0.77"),
        (("Head_pitch", math.nan), "must be numbers"),
        (("Head_pitch", 0, 0), "takes 1 value, not 2"),
        (("Head_pich", 0), "Did you mean 'Head_pitch'"),
    ],
)
def test_a_bad_write_is_refused(write, message):
    with pytest.raises(InputError, match=message):
        Lockstep(load_setup("t1")).set(*write)


def test_a_client_and_ctl_write_channels_through_the_daemon(tmp_path, capsys):
    with daemon(
        tmp_path, "t1", "--sim", "--policy", manifest(tmp_path, f"{HEIGHT}default = 0.7\nmax_age_s = 60")
    ) as run:
        client, ctl = run.client, ["ctl", "--state-dir", str(run.state_dir), "set"]
        assert client.status().channels["height"].range == (0.5, 0.8)
        assert main([*ctl, "HEIGHT", "0.6"]) == 0
        assert (main([*ctl, "height", "0.9"]), main([*ctl, "height", "tall"]), main([*ctl, "height"])) == (1, 2, 2)
        with pytest.raises(RefusedError, match="Head_pitch inputs"):
            client.set_many({"height": 0.55, "Head_pitch": 2})
        wait_until(lambda: next(client.states()).channels.get("height") == [0.6])
        client.set("height", np.array([0.75]))
        wait_until(lambda: next(client.states()).channels.get("height") == [0.75])


@pytest.mark.parametrize("dead", ["position", "velocity"])
def test_a_dead_stream_goes_stale_although_the_other_lives_on_through_a_restart_of_the_gateway(dead, tmp_path):
    parts = {
        "position": {"position_world_m": (1, 2, 0), "heading_world_rad": 0},
        "velocity": {"velocity_body_m_s": (1, 0, 0)},
    }
    (alive,) = parts.keys() - {dead}
    with daemon(tmp_path, quick_hexapod(tmp_path, 'streamed = ["position", "velocity"]'), "--sim") as running:

        def fresh_after_streaming(client, *names):
            client.stream_pose(**{key: value for name in names for key, value in parts[name].items()})
            state = next(client.states())
            return {name for name in parts if getattr(state, next(iter(parts[name]))) is not None}

        gateway_pid = running.client.status().gateway_pid
        wait_until(lambda: fresh_after_streaming(running.client, *parts) == set(parts))
        os.kill(gateway_pid, signal.SIGKILL)
        with Client(running.state_dir, timeout_s=20) as client:
            wait_until(lambda: fresh_after_streaming(client, alive) == {alive})


def test_a_raised_arm_stays_where_it_is_while_the_robot_hangs_and_goes_back_gently_once_it_is_set_down():
    sim, speeds_rad_s = noisy(load_setup("t1")), []
    arm = list(sim.controller.setup.robot.joints).index("Left_Shoulder_Pitch")
    assert sim.rise()
    for _ in range(150):
        sim.set("Left_Shoulder_Pitch", -2.8)
        sim.step()
    sim.hang()
    while not sim.status.airborne:
        sim.set("Left_Shoulder_Pitch", -2.8)
        sim.step()
    sim.after_step.append(lambda sim: speeds_rad_s.append(abs(sim.state.joint_vel_rad_s[arm])))
    sim.run(2)
    assert max(speeds_rad_s) < 1 and sim.controller.command.pos_rad[arm] == pytest.approx(-2.8)
    sim.set_down()
    assert sim.run_until(lambda status: not status.airborne, 5)
    sim.run(1)
    assert sim.controller.command.pos_rad[arm] == pytest.approx(-2.8 + 1.5, abs=0.05)
