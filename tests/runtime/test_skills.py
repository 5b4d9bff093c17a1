"""Skills on simulated robots: through the controller, the recorder, the daemon and teleop."""

import json
import os
import signal

import numpy as np
import pytest
from msgspec.structs import replace

from gaitd.cli.main import main
from gaitd.hil import assert_plays
from gaitd.kernels.schema.errors import InputError, RunError
from gaitd.policies.manifest_text import document
from gaitd.runtime.client import Client
from gaitd.runtime.control.controller import Controller
from gaitd.runtime.protocol.messages import Request
from gaitd.runtime.recording.testing import assert_replays
from gaitd.runtime.robot import SHIPPED, load_robot
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.lockstep import Lockstep
from gaitd.teleop.commander import Commander
from gaitd.teleop.driving import drive
from gaitd.teleop.keyboard import Keyboard
from tests.support.daemon import daemon, quick_hexapod
from tests.support.recordings import small_setup, small_sim, write
from tests.support.waiting import wait_until
from tests.support.walks import running as on_emulators
from tests.support.walks import stand_once_fit

WHOLE_BODIES = {"t1": "robots/booster_t1.xml", "k1": "published/bhuman/k1_whole_body.xml"}
TO_REST = {"then": "power_off", "corridor": [{"at_s": 0}]}


def wave(folder, joint="Left_Shoulder_Pitch", seconds=0.6, **move):
    frames = [{"seconds": seconds, "pose_rad": [angle_rad]} for angle_rad in (-0.3, 0.0)]
    table = {"kind": "keyframes", "version": 1, "joints": [{"name": joint}], "moves": [{"keyframes": frames, **move}]}
    (path := folder / "wave.toml").write_text(document(table))
    return path


def test_a_keyframe_skill_runs_between_rising_and_walking_and_replays_exactly(tmp_path, capsys):
    words = ["sim", "t1", f"--skill=wave={wave(tmp_path)}", "--do", "WAVE", "--seconds", "1", "--json"]
    assert main([*words, "--record", str(tmp_path / "wave.mcap")]) == 0
    assert json.loads(capsys.readouterr().out)["skills"] == ["wave"]
    assert_replays(tmp_path / "wave.mcap")


def test_rehearsing_and_restoring_change_nothing_around_a_skill(tmp_path):
    setup = load_setup("t1", skills={"wave": wave(tmp_path)})
    sim, twin, arm = Lockstep(setup, noise=1), Controller(setup), []
    sim.rise()
    sim.run(1)
    twin.restore(sim.controller.snapshot())
    for tick in range(80):
        sim.step(request := Request("do", name="wave") if tick == 0 else None)
        twin.rehearse(sim.state, request)
        assert np.array_equal(twin.step(sim.state, request).data, sim.controller.command.data)
        if tick == 20:
            (twin := Controller(setup)).restore(sim.controller.snapshot())
        arm.append(sim.world.joint_pos_rad[2])
    assert min(arm) < -0.2 and sim.status.reason == "wave finished" and not sim.world.fell


@pytest.mark.parametrize(
    ("name", "named"), [("get_up", "starts lying"), ("LIE_DOWN", "power_off"), (None, "it is a skill, and cannot walk")]
)
def test_a_skill_in_the_wrong_role_is_refused_before_power(tmp_path, name, named):
    with pytest.raises(InputError, match=named):
        Controller(load_setup("t1", *((None, {name: wave(tmp_path)}) if name else (wave(tmp_path),))))


def test_a_robot_file_can_drop_a_skill_and_sim_then_cannot_start_lying(tmp_path, capsys):
    (path := tmp_path / "roped.toml").write_text(
        'version = 1\nbase = "t1"\n[skills.lie_down]\nenabled = false\n[skills.get_up]\nenabled = false\n'
    )
    sim = Lockstep(load_setup(path))
    assert sim.rise() and sim.lower() and sim.world.tilt_rad < 0.3 and not sim.world.fell
    assert main(["sim", str(path), "--start", "side"]) == 2 and "cannot get up" in capsys.readouterr().err


@pytest.mark.parametrize("start", ["face_down", "face_up"])
@pytest.mark.parametrize("own_model", [True, False])
@pytest.mark.parametrize("robot", WHOLE_BODIES)
def test_b_humans_networks_get_up_from_the_bare_file_and_walk_on(reference, capsys, robot, own_model, start):
    model = [] if own_model else ["--model", str(reference / WHOLE_BODIES[robot])]
    skill = f"--skill=get_up={reference}/published/bhuman/{robot}_get_up.onnx"
    assert main(["sim", robot, skill, *model, "--start", start, "--seconds", "2", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["skills"] == ["get_up"] and result["velocity"][0] > 0.3


def test_a_client_waits_for_a_skill_and_teleop_starts_and_ends_one(tmp_path):
    skill = wave(tmp_path, next(iter(load_robot("hexapod").joints)))
    with daemon(tmp_path, quick_hexapod(tmp_path), "--sim", f"--skill=wave={skill}") as running:
        client = running.client
        client.stand()
        client.do("wave")
        assert (client.status().reason, client.status().skill) == ("wave finished", None)
        commander = Commander(client)
        for transition in ("skill", None):
            commander.status = client.status()
            commander.act(0)
            assert not commander.refusal
            wait_until(lambda transition=transition: client.status().transition == transition)
        assert client.status().reason == "stop requested"
        with Client(running.state_dir) as other, pytest.raises(RunError, match="wave did not finish: stop"):
            status = client.status
            client.status = lambda: (other.stop(), status())[1]  # it has ended before the first look
            client.do("wave")


def test_a_skill_is_stopped_by_ctrl_c_and_when_the_teleop_that_started_it_loses_its_terminal(tmp_path, monkeypatch):
    skill = wave(tmp_path, next(iter(load_robot("hexapod").joints)), seconds=60)
    with daemon(tmp_path, quick_hexapod(tmp_path), "--sim", f"--skill=wave={skill}") as running:
        client, (keys, typed) = running.client, os.pipe()
        client.stand()
        os.write(typed, b"2")
        os.close(typed)
        with os.fdopen(keys), pytest.raises(RunError, match="terminal is gone"):
            drive(Commander(client), {keys: Keyboard()})
        assert (client.status().transition, client.status().unfinished) == (None, "wave")
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(client, "_wait_until", lambda *_: signal.default_int_handler(signal.SIGINT, None))
            client.do("wave")
        assert client.status().transition is None


def test_do_lie_down_waits_for_playdead_also_during_another_skill_and_a_free_joint_can_still_be_set(tmp_path):
    (folder := tmp_path / "down").mkdir()
    skills = {"wave": wave(tmp_path, seconds=5), "lie_down": wave(folder, seconds=0.1, **TO_REST)}
    (robot := tmp_path / "brisk.toml").write_text('version = 1\nbase = "t1"\n[motion]\nrise_s = 1\n')
    with daemon(tmp_path, robot, "--sim", *(f"--skill={name}={path}" for name, path in skills.items())) as running:
        client = running.client
        client.stand()
        client.do("wave", wait=False)
        client.set("Head_pitch", 0.1)
        client.do("lie_down")
        assert (client.status().mode, client.status().reason) == ("PlayDead", "lie_down finished")


def test_a_recording_that_begins_during_a_skill_replays_exactly(tmp_path):
    setup, ticks = load_setup("t1", skills={"lie_down": wave(tmp_path, **TO_REST)}), []
    sim = Lockstep(setup, record=ticks.append)
    assert sim.rise() and sim.lower()
    first = next(tick.index for tick in ticks if tick.snapshot and tick.status.skill and tick.parameters != bytes(8))
    assert_replays(write(tmp_path / "later.mcap", sim.controller.setup, ticks[first:]))


def test_a_swap_cannot_turn_a_gait_into_a_skill_that_stand_would_play(tmp_path):
    setup = load_setup("t1", skills={"other": load_robot("t1").policy, "wave": wave(tmp_path)})
    with pytest.raises(InputError, match="other is a gait"):
        setup.with_policy("other", wave(tmp_path))
    with pytest.raises(InputError, match="wave is a skill"):
        setup.with_policy("wave", setup.robot.policy)


def test_a_dry_run_does_not_try_to_lie_down(tmp_path):
    robot = load_robot(SHIPPED / "hardware/hexapod-dynamixel.toml")
    motion = replace(robot.motion, rise_s=0.5, settle_s=0, lower_s=0.5, needs_support=True)
    gates = [{"at_s": 0, "pitch_rad": [1, 2]}]
    skill = wave(tmp_path, next(iter(robot.joints)), then="power_off", corridor=gates)
    with on_emulators(replace(robot, motion=motion), tmp_path, "--dry-run", f"--skill=lie_down={skill}") as (_, gaitd):
        stand_once_fit(gaitd.client)
        gaitd.process.send_signal(signal.SIGTERM)
        assert gaitd.process.wait(15) == 0


def test_a_skill_that_was_stopped_plays_through_emulated_servos(tmp_path):
    robot = replace(load_robot(SHIPPED / "hardware/hexapod-dynamixel.toml"), motion=small_setup("hexapod").robot.motion)
    setup, ticks = load_setup(robot, "static", {"wave": wave(tmp_path, next(iter(robot.joints)))}), []
    sim = small_sim(setup, ticks.append, noise=1)
    assert sim.rise() and sim.do("wave") is None
    sim.run(0.5)
    assert sim.stop()
    sim.run(0.8)
    assert_plays(write(tmp_path / "wave.mcap", setup, ticks))


@pytest.mark.parametrize(("model", "skills"), [("robots/booster_k1.xml", 0), (WHOLE_BODIES["k1"], 2)])
def test_a_model_with_no_solid_hands_is_simulated_without_the_shipped_skills(reference, model, skills):
    sim = Lockstep(load_setup("k1"), reference / model)
    assert (len(sim.controller.setup.skills.keys() - {"kick"}), "do not collide" in "".join(sim.world.notes)) == (
        skills,
        not skills,
    )
