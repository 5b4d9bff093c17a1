"""Each test plants one mistake in an emulated robot, or in its file."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from gaitd.cli.main import main
from gaitd.drivers import checks
from gaitd.hil.driver_loop import emulated
from gaitd.kernels.bus.wiring import quat_from_rpy
from gaitd.onboarding.bringup import checkup
from gaitd.onboarding.bringup.templates import write_template
from gaitd.policies.bundle import SHIPPED as POLICIES
from gaitd.runtime.robot import SHIPPED, load_robot
from gaitd.sim_bridge.emulators.plant import Bench
from gaitd.sim_bridge.emulators.rig_folder import write_robot
from gaitd.sim_bridge.world.world import World
from tests.support import graphs


def hardware(name, **bus):
    robot = load_robot(SHIPPED / "hardware" / f"{name}.toml")
    buses = {key: replace(config, **bus) for key, config in robot.buses.items()}
    return replace(robot, buses=buses, policy="static" if robot.hexapod else robot.policy)


def in_a_world(robot):
    world = World(robot, noise=1)
    for _ in range(100):
        world.advance(0.02)
    return emulated(robot, world)


@pytest.fixture
def doctor(capsys, monkeypatch):
    """Returns the failures by the name of their check. It leaves out this computer and the simulated walk."""
    monkeypatch.setattr(checkup, "check_computer", list)
    monkeypatch.setattr(checkup, "try_in_simulation", lambda *_: [])

    def run(rig, *words, **changes):
        path = write_robot(replace(rig.robot, **changes), rig.folder)
        status = main(["doctor", str(path), *map(str, words), "--json"])
        output = capsys.readouterr()
        failures = [finding for finding in json.loads(output.out)["findings"] if not finding["ok"]]
        assert status == bool(failures)
        assert all(f"fix: {finding['fix']}" in output.err for finding in failures)
        assert not any(shaft.powered for shaft in rig.body.shafts.values())
        return {finding["check"]: f"{finding['detail']}. {finding['fix']}" for finding in reversed(failures)}

    return run


@pytest.fixture
def rig():
    with in_a_world(hardware("hexapod-dynamixel")) as rig:
        yield rig


@pytest.mark.parametrize("family", ["dynamixel", "feetech", "damiao"])
def test_a_sound_robot_passes(doctor, family):
    with in_a_world(hardware(f"hexapod-{family}")) as rig:
        assert doctor(rig) == {}


def test_a_missing_id(doctor, rig):
    rig.faults.silent.add("left_middle_knee")
    assert "left_middle_knee" in doctor(rig)["ids"]


def test_an_imu_on_its_side(doctor, rig):
    failures = doctor(rig, imu=replace(rig.robot.imu, mount_rpy_rad=(math.pi / 2, 0, 0)))
    assert list(failures) == ["mounting"] and "90 degrees" in failures["mounting"]


def test_a_live_input_that_is_unlike_training_is_named(doctor, tmp_path):
    manifest = (POLICIES / "nao.toml").read_text()
    (tmp_path / "nao.onnx").symlink_to(POLICIES / "nao.onnx")
    (tmp_path / "up.toml").write_text(manifest.replace('"gravity"', '"gravity", scale = -1'))
    with emulated(hardware("nao-lola")) as rig:
        state = rig.body.plant.state
        rig.body.plant.advance = lambda _: setattr(state, "gyro_body_rad_s", np.random.default_rng().normal(0, 1e-3, 3))
        state.joint_pos_rad = [np.clip(-1, *joint.range_rad) for joint in rig.robot.joints.values()]  # limp, anyhow
        assert doctor(rig) == {}
        assert doctor(rig, "--policy", tmp_path / "up.toml")["live inputs"].startswith("gravity is off: gravity[2]")
        state.quat_wxyz = quat_from_rpy(0, 0.6, 0)
        assert doctor(rig)["live inputs"].startswith("gravity is off")


def test_a_check_that_cannot_be_made_does_not_count_as_passed(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(checkup, "check_computer", list)
    assert main(["doctor", str(write_robot(replace(load_robot("t1"), model=None), tmp_path))]) == 0
    output = capsys.readouterr().out
    assert "skip policy           walk" in output and "All 1 checks passed" in output


def test_a_frozen_imu(doctor, rig):
    rig.faults.frozen_imu = True
    assert list(doctor(rig)) == ["noise"]


def test_a_joint_that_reads_outside_its_range(doctor, rig):
    name = "left_rear_pitch"
    joints = rig.robot.joints | {name: replace(rig.robot.joints[name], offset_rad=1.0)}
    assert f"--joints {name}" in doctor(rig, joints=joints)["position"]


def test_a_hot_motor_and_a_flat_battery(doctor, rig):
    rig.body.shafts["left_rear_yaw"].forced_temperature_c = 75
    failures = doctor(rig, safety=replace(rig.robot.safety, min_voltage_v=13))
    assert "left_rear_yaw is at 75 C" in failures["temperature"] and "12.0 V" in failures["voltage"]


def test_16_ms_of_usb_latency(doctor, rig, tmp_path, monkeypatch):
    timer = tmp_path / "class/tty" / Path(rig.robot.buses["legs"].port).resolve().name / "device/latency_timer"
    timer.parent.mkdir(parents=True)
    timer.write_text("16\n")
    monkeypatch.setattr(checks, "SYSFS", tmp_path)
    failure = doctor(rig)["usb latency"]
    assert "16 ms" in failure and "echo 1 | sudo tee" in failure


@pytest.mark.parametrize(
    ("name", "bus"),
    [("hexapod-dynamixel", {"baud": 115200}), ("hexapod-damiao", {"adapter": "slcan", "baud": 115200})],
)
def test_a_bus_too_slow_for_50_hz(doctor, name, bus):
    with in_a_world(hardware(name, **bus)) as rig:
        assert "50 Hz" in doctor(rig)["time budget"]


def test_a_policy_that_does_not_fit_still_leaves_the_hardware_checked(doctor, rig, tmp_path):
    (tmp_path / "walk.onnx").write_bytes(graphs.constant(47, [0] * 12))
    rig.faults.frozen_imu = True
    assert set(doctor(rig, "--policy", tmp_path / "walk.onnx")) == {"fit", "noise"}


@pytest.mark.parametrize(("action", "words"), [(math.nan, "NaN"), (0.8, "the robot fell")])
def test_a_network_that_gives_nan_or_falls(capsys, tmp_path, action, words):
    (tmp_path / "walk.onnx").write_bytes(graphs.constant(47, [action] * 12))
    assert main(["doctor", "t1", "--policy", str(tmp_path / "walk.onnx")]) == 1
    assert words in capsys.readouterr().out


def test_a_computer_that_refuses_real_time(tmp_path, monkeypatch):
    refusal = "import os\ndef refuse(*_):\n    raise PermissionError\nos.sched_setscheduler = refuse\n"
    (tmp_path / "sitecustomize.py").write_text(refusal)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    finding = next(checkup.check_computer())
    assert "not real time" in finding.detail and "rtprio" in finding.fix


def test_an_open_duck_mini_wired_as_its_example_lacks_only_a_policy(doctor, tmp_path):
    write_template("open-duck-mini", path := tmp_path / "duck.toml")
    robot = load_robot(path)
    bench, noise = Bench(len(robot.joints), robot.channels), np.random.default_rng(0)
    bench.advance = lambda _: setattr(bench.state, "gyro_body_rad_s", noise.normal(0, 0.005, 3))
    with emulated(robot, bench) as rig:
        assert doctor(rig).keys() == {"fit"}
