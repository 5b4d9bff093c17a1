"""The real daemon and teleop on an emulated Unitree."""

import contextlib
import signal
import subprocess
import sys
import time

import mujoco
import numpy as np
import pytest
from msgspec.structs import replace

from gaitd.cli.main import main
from gaitd.hil.driver_loop import Loop, emulated
from gaitd.kernels.control.state import roll_pitch_yaw
from gaitd.kernels.schema.remote import BUTTONS, ROLES, STICKS
from gaitd.runtime.control.controller import Controller
from gaitd.runtime.robot import load_robot
from gaitd.runtime.setup import load_setup
from gaitd.sim_bridge.emulators.rig import Rig
from gaitd.sim_bridge.emulators.rig_folder import write_robot
from gaitd.sim_bridge.world.simulated_sensors import WithSensors
from gaitd.sim_bridge.world.world import World
from tests.support.daemon import daemon
from tests.support.unitree import import_g1, import_go2, legs_of_h1, write_policy
from tests.support.vendors import shipped
from tests.support.waiting import wait_until
from tests.support.walks import stand_once_fit, walk


def powered(rig):
    return any(shaft.powered for shaft in rig.body.shafts.values())


@pytest.mark.parametrize("make", [import_g1, import_go2], ids=["g1", "go2"])
def test_an_import_takes_over_and_walks_with_1_percent_of_messages_lost(reference, tmp_path, make):
    robot = load_robot(make(reference, tmp_path / "import"))
    world = World(robot, noise=1)
    with Rig(robot, WithSensors(world), tmp_path).running() as rig:
        unitree, rig.faults.drop = rig.buses["robot"], 0.01
        with rig.lock:
            unitree.select("ai")
            unitree.release_s = 3.0  # longer than the rise
        with daemon(tmp_path, write_robot(rig.robot, tmp_path)) as gaitd:
            stand_once_fit(gaitd.client)
            walk(rig, gaitd.client, 0.5, 1.5, world)
            speed_m_s = walk(rig, gaitd.client, 0.5, 3, world)
            print(f"walked at {speed_m_s:.2f} m/s")
            assert speed_m_s == pytest.approx(0.5, rel=0.25)
            channels = next(gaitd.client.states()).channels
            assert (channels["battery"], "foot_force" in channels) == ([100], make is import_go2)
            assert gaitd.client.status().fault is None and not world.harnessed
            gaitd.process.terminate()
            status = gaitd.process.wait(30)
            assert not powered(rig)
            assert (status, world.fell) == (0, False)


@contextlib.contextmanager
def on_the_bench(tmp_path, name="go2"):
    """A daemon with a random network, on a robot without physics."""
    robot = shipped(f"{name}-unitree")
    robot = replace(robot, motion=replace(robot.motion, rise_s=0.5, settle_s=0.1, walk_in_place_s=0.2))
    with emulated(robot) as rig:
        bench, noise = rig.body.plant, np.random.default_rng(0)
        bench.state.joint_pos_rad = [joint.rise_rad for joint in robot.joints.values()]
        bench.advance = lambda _: bench.state.gyro_body_rad_s.fill(noise.normal(0, 1e-3))
        yield rig, [write_robot(rig.robot, tmp_path), "--policy", write_policy(tmp_path, robot.joints, 16)]


def test_the_remotes_stop_needs_no_client_and_teleop_obeys_the_remote_only_after_it(tmp_path):
    with on_the_bench(tmp_path) as (rig, arguments), daemon(tmp_path, *arguments) as gaitd:
        held, status = rig.body.plant.state.channels, gaitd.client.status

        def press(role, until):
            held[BUTTONS][ROLES.index(role)] = 1
            wait_until(until)
            held[BUTTONS][:-1] = 0
            time.sleep(0.15)

        stand_once_fit(gaitd.client)
        press("estop", lambda: status().estop and not powered(rig))
        gaitd.client.reset()

        command = [sys.executable, "-m", "gaitd.cli", "teleop", "--remote", "--state-dir", gaitd.state_dir]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as teleop:
            try:
                assert any("remote is locked" in line for line in teleop.stdout)
                time.sleep(0.5)
                press("stand", lambda: not time.sleep(0.3))
                assert status().mode == "PlayDead"
                press("estop", lambda: status().estop)
                press("reset", lambda: not status().estop)
                press("stand", lambda: (status().mode, status().transition) == ("Standing", None))
                held[STICKS][:-1], held[BUTTONS][ROLES.index("walk")] = (1, -1, 0), 1
                request = next(
                    tick.request for tick in gaitd.client.ticks() if tick.request and any(tick.request.velocity)
                )
                assert request.velocity == pytest.approx((0.3 / 2**0.5, -0.3 / 2**0.5, 0))
                rig.faults.silent = {BUTTONS}  # out of range
                wait_until(lambda: status().mode == "Standing")
                assert status().fault is None
            finally:
                teleop.kill()


def test_promise_7_it_damps_within_200_ms_of_sigstop_and_of_sigkill(tmp_path):
    with on_the_bench(tmp_path) as (rig, arguments), daemon(tmp_path, *arguments) as gaitd:
        for number in (signal.SIGSTOP, signal.SIGKILL):
            stand_once_fit(gaitd.client)
            assert powered(rig)
            sent_s = time.monotonic()
            gaitd.process.send_signal(number)
            wait_until(lambda: not powered(rig))
            assert time.monotonic() - sent_s < 0.2
            if number == signal.SIGSTOP:
                gaitd.process.send_signal(signal.SIGCONT)
                wait_until(lambda: gaitd.client.status().fault)
                gaitd.client.reset()


def test_an_h1_without_a_chain_is_refused(tmp_path, capsys):
    with on_the_bench(tmp_path, "h1") as (_, arguments):
        command = [sys.executable, "-m", "gaitd.cli", "run", *arguments, "--state-dir", tmp_path / "state"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "turns with its waist" in done.stderr) == (2, True)


def test_an_h1s_policy_sees_the_pelvis_when_the_waist_is_turned(reference, tmp_path):
    path = legs_of_h1(reference, tmp_path)
    assert main(["init", "h1-unitree", "--add-to", str(path)]) == 0
    robot = load_robot(path)
    world = World(robot)
    world.data.qpos[world.qpos_index[list(robot.joints).index("torso_joint")]] = np.pi / 2
    world.torso_qpos[3:] = np.cos(0.1), 0, np.sin(0.1), 0  # the pelvis pitches by 0.2 rad
    world.imu.reset()
    world.advance = lambda _: None
    controller = Controller(load_setup(robot, write_policy(tmp_path, robot.joints, 16)))
    with emulated(robot, world) as rig, Loop(rig.robot) as loop:
        assert roll_pitch_yaw(loop.state.quat_wxyz)[:2] == pytest.approx((0.2, 0), abs=0.01)
        state = controller.new_state()
        state.data[:] = loop.state.data
    controller.step(state)
    assert roll_pitch_yaw(controller.ports.state.quat_wxyz)[:2] == pytest.approx((0, 0.2), abs=0.01)


def test_a_g1s_second_imu_turns_with_its_waist(reference, tmp_path):
    robot = load_robot(import_g1(reference, tmp_path))
    world, pitch = World(robot), list(robot.joints).index("waist_pitch_joint")
    world.data.qpos[world.qpos_index[pitch]], world.data.qvel[world.qvel_index[pitch]] = 0.3, -0.7
    mujoco.mj_forward(world.model, world.data)
    world.advance = lambda _: None
    with emulated(robot, WithSensors(world)) as rig, Loop(rig.robot) as loop:
        loop.until(loop.state.channels["torso_gyro"][:-1].any)
        assert loop.state.channels["torso_gravity"][:-1] == pytest.approx((np.sin(0.3), 0, -np.cos(0.3)), abs=1e-5)
        assert loop.state.channels["torso_gyro"][:-1] == pytest.approx((0, -0.7, 0), abs=1e-5)
        assert roll_pitch_yaw(loop.state.quat_wxyz)[:2] == pytest.approx((0, 0), abs=0.01)


def test_foot_forces_become_switches_in_the_order_of_the_chains_feet(reference, tmp_path):
    path = import_go2(reference, tmp_path)
    path.write_text(path.read_text().replace('model = "go2"\n', 'model = "go2"\ncontact_force = 30\n'))
    with emulated(load_setup(path).robot) as rig, Loop(rig.robot) as loop:
        rig.body.plant.state.channels["foot_force"][:-1] = 12, 30, 29, 12  # FR, FL, RR, RL
        loop.until(loop.state.channels["foot_switches"][:-1].any)
        down = [
            foot.link
            for foot, on in zip(rig.robot.chain.feet, loop.state.channels["foot_switches"][:-1], strict=True)
            if on
        ]
    assert down == ["FL_calf_joint"]


def test_doctor_passes_a_go2_with_no_foot_sensors_and_its_remote_off(tmp_path):
    with on_the_bench(tmp_path) as (rig, arguments):
        rig.faults.silent = {BUTTONS}
        command = [sys.executable, "-m", "gaitd.cli", "doctor", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    lines = [line.split() for line in done.stdout.splitlines()]
    verdicts = {words[3]: words[0] for words in lines if words[2:3] == ["channel"]}
    assert verdicts == {"factory_controller": "ok"} | dict.fromkeys((BUTTONS, STICKS, "battery", "foot_force"), "skip")
