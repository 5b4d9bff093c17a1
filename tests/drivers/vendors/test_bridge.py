"""The bridge as a watchdog, and what happens when it is the one that fails."""

import os
import signal
import socket
import subprocess

import numpy as np
import pytest

from gaitd.drivers.vendors.bridge import Bridge
from gaitd.drivers.vendors.bridged import RECOVER
from gaitd.hil.driver_loop import Loop, driver_for, emulated
from gaitd.kernels.bus.wiring import Readings
from gaitd.kernels.control.state import JointCommand
from gaitd.kernels.schema.body import ActuatorError
from gaitd.kernels.schema.errors import RunError
from tests.support.processes import children_of
from tests.support.vendors import VENDOR_ROBOT, NotedBackend, small_robot
from tests.support.waiting import wait_until


def test_silence_latches_the_safe_state_until_a_reset():
    robot, command, sample = small_robot("lola"), JointCommand(3), Readings(3)
    command.set_powered(True)
    backend = NotedBackend(robot.buses["robot"], robot.joints, False)
    control, end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)
    bridge = Bridge(end, backend)

    def step(now_s, *messages):
        for message in messages:
            control.send(message)
        assert bridge.step(now_s)
        control.recv_into(sample.data)
        return backend.powered, set(sample.error)

    with control, end:
        assert step(1.0, command.data) == (True, {0})
        assert step(1.099) == (True, {0})
        assert step(1.101) == (False, {ActuatorError.TIMED_OUT})
        assert step(1.12, command.data) == (False, {ActuatorError.TIMED_OUT})
        assert step(1.14, RECOVER) == (False, {0})
        assert step(1.16, command.data) == (True, {0})


@pytest.mark.parametrize(
    ("library", "error", "printed"),
    [
        ("import os\ndef Backend(*_): os.kill(os.getpid(), 11)", r"crashed \(Segmentation fault\)", ""),
        ("raise OSError('no libmaker.so')", "See its error above", "no libmaker.so"),
    ],
    ids=["crashes", "does not load"],
)
def test_a_library_that_fails_at_the_start_is_reported(tmp_path, monkeypatch, capfd, library, error, printed):
    (tmp_path / "maker.py").write_text(library)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    (device,) = driver_for(small_robot("lola")).devices
    device.backend = "maker:Backend"
    with pytest.raises(RunError, match=error):
        device.open()
    assert printed in capfd.readouterr().err


@pytest.fixture(params=[VENDOR_ROBOT])
def rig(request):
    with emulated(request.param()) as rig:
        yield rig


def stiff(rig):
    return rig.body.plant.command.kp > 0


def bridge_pid(loop):
    (pid,) = children_of(loop.driver.devices[0].restarter_pid)
    return pid


def power(loop, rig):
    loop.power()
    loop.until(lambda: stiff(rig).all())


def test_a_stalled_loop_finds_the_robot_safe_and_must_reset(rig):
    with Loop(rig.robot) as loop:
        power(loop, rig)
        wait_until(lambda: not stiff(rig).any())
        loop.until(lambda: (loop.state.joint_error == ActuatorError.TIMED_OUT).all())
        loop.tick(10)
        assert not stiff(rig).any()
        loop.command.set_powered(False)
        loop.tick()
        loop.driver.recover()
        loop.until(lambda: not loop.state.joint_error.any())
        power(loop, rig)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "hung"])
def test_a_failed_bridge_is_replaced_without_the_tick_and_keeps_the_robot_safe_until_a_reset(rig, number, monkeypatch):
    with Loop(rig.robot) as loop:
        monkeypatch.delattr(subprocess, "Popen")
        power(loop, rig)
        os.kill(bridge_pid(loop), number)
        loop.until(lambda: (loop.state.joint_error == ActuatorError.TIMED_OUT).all() and not stiff(rig).any())
        loop.tick(10)  # still asking for power
        assert not stiff(rig).any()
        loop.command.set_powered(False)
        loop.tick()
        loop.driver.recover()
        loop.until(lambda: loop.fresh() and not loop.state.joint_error.any())
        power(loop, rig)


def test_a_bridge_that_hangs_as_the_control_process_ends_is_replaced_too(rig):
    with Loop(rig.robot) as loop:
        power(loop, rig)
        os.kill(bridge_pid(loop), signal.SIGSTOP)
    wait_until(lambda: not stiff(rig).any())


def test_losing_the_restarter_as_well_ends_the_loop_with_the_robot_safe(rig):
    with Loop(rig.robot) as loop:
        power(loop, rig)
        os.killpg(loop.driver.devices[0].restarter_pid, signal.SIGKILL)
        with pytest.raises(RunError, match="both killed"):
            loop.until(lambda: False)
    wait_until(lambda: not stiff(rig).any())


def test_the_stop_hook_makes_the_robot_safe_after_everything_was_killed(rig):
    with Loop(rig.robot) as loop:
        power(loop, rig)
        os.killpg(loop.driver.devices[0].restarter_pid, signal.SIGKILL)
    assert stiff(rig).all() or rig.robot.buses["robot"].protocol == "hebi"
    driver_for(rig.robot).make_safe()
    wait_until(lambda: not stiff(rig).any())


def test_the_bridge_ignores_the_signals_on_which_the_daemon_lowers_the_robot(rig):
    with Loop(rig.robot) as loop:
        pid = bridge_pid(loop)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGALRM):
            os.killpg(loop.driver.devices[0].restarter_pid, number)
        power(loop, rig)
        assert bridge_pid(loop) == pid


def test_each_motor_gets_its_own_gain(rig):
    with Loop(rig.robot) as loop:
        power(loop, rig)
        assert rig.body.plant.command.kp[:3] == pytest.approx([20, 30, 40])
        assert rig.body.plant.command.kd[:3] == pytest.approx([0.5, 1.0, 1.5])


def test_late_split_lost_and_repeated_replies_are_ridden_through(rig):
    with Loop(rig.robot) as loop:
        rig.faults.drop = rig.faults.delay = rig.faults.split = rig.faults.duplicate = 0.1
        loop.power(pose_rad := np.resize([0.1, 0.2, 0.3], len(rig.robot.joints)))
        loop.until(lambda: np.allclose(loop.state.joint_pos_rad, pose_rad, atol=0.004))
        for _ in range(50):
            loop.tick()
            assert loop.state.joint_pos_rad == pytest.approx(pose_rad, abs=0.004)
        loop.until(loop.fresh)
