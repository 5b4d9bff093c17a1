"""The doctor's checks of the computer, the policy and the sensors. The drivers check their own buses."""

import json
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from gaitd.drivers.assembly import build_driver
from gaitd.drivers.checks import NO_TEMPERATURES
from gaitd.drivers.device import Finding
from gaitd.kernels.control.state import RobotState
from gaitd.kernels.schema.body import ActuatorError
from gaitd.kernels.schema.errors import InputError, RunError
from gaitd.onboarding.bringup.probe import angle_between_deg, open_probe, up_in_body
from gaitd.onboarding.input_check import Skipped, check_live_inputs
from gaitd.onboarding.trials import try_in_simulation
from gaitd.runtime.control.battery import describe_limits, voltage_limits_v
from gaitd.runtime.control.controller import Controller
from gaitd.runtime.control.preflight import check_fit
from gaitd.runtime.protocol.messages import DEFAULT
from gaitd.runtime.robot import Robot
from gaitd.runtime.setup import Setup, load_setup
from gaitd.sim_bridge.chains import with_chain
from gaitd.sim_bridge.drivers.process import SimProcessDriver

DEFAULT_PERIOD_S = 0.02
SAMPLES = 30  # more than the run of identical ones that the controller takes for a frozen IMU
GRAVITY_M_S2 = 9.81
GRAVITY_WITHIN = 0.08
MAX_LEAN_DEG = 20
MAX_FILTER_ERROR_DEG = 8
MAX_GYRO_BIAS_RAD_S = 0.05
RANGE_MARGIN_RAD = 0.1

_TRY_REALTIME = "import json, gaitd.runtime.daemon.realtime as r; print(json.dumps(r.enter_realtime()[1]))"


def check_wiring(robot: Robot, source: object) -> None:
    """Raises InputError if the robot file's buses and ids do not add up. Nothing is opened."""
    try:
        build_driver(robot, DEFAULT_PERIOD_S)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def examine(robot: Robot, policy: str | None, skills: Mapping[str, str], model_path: Path | None) -> Iterator[Finding]:
    """Every check in turn, with torque off."""
    yield from check_computer()
    robot = with_chain(robot, model_path)
    period_s, fitting = DEFAULT_PERIOD_S, None
    try:
        setup = load_setup(robot, policy, skills)
    except InputError as error:  # the hardware can be checked before there is a policy
        yield Finding("fit", "policy", "cannot be loaded", str(error))
    else:
        finding, period_s = check_policy(setup)
        yield finding
        for assumption in setup.assumptions:
            yield Finding("assumed", "policy", assumption)
        if finding.ok:
            fitting = setup
            for name in setup.bundles:
                for each in try_in_simulation(setup, name, model_path):
                    yield each if name == DEFAULT else each._replace(device=f"skills.{name}")
    if not robot.buses:
        return
    fixes = []
    for finding in build_driver(robot, period_s, dry_run=True).diagnose():
        fixes += [] if finding.ok else [finding.fix]
        yield finding
    for finding in check_sensors(robot, period_s, fitting):
        repeated = any(fix in finding.fix for fix in fixes)
        yield finding._replace(fix="Fix the failures above first.") if repeated else finding


def check_computer() -> Iterator[Finding]:
    """In another process, because real-time priority and locked memory cannot be tried without keeping them."""
    notices = json.loads(subprocess.check_output([sys.executable, "-P", "-c", _TRY_REALTIME]))
    for notice in notices:
        detail, _, fix = notice.partition(". ")
        yield Finding("real time", "computer", detail, f"{fix}.")
    if not notices:
        yield Finding("real time", "computer", "real-time priority and locked memory are allowed")


def check_policy(setup: Setup) -> tuple[Finding, float]:
    """The daemon's own test of the fit. Also returns the policy's period."""
    robot, period_s = setup.robot, DEFAULT_PERIOD_S
    try:
        controller = Controller(setup)
        policy, period_s = controller.policy, controller.policy.period_s
        driver = build_driver(robot, period_s) if robot.buses else SimProcessDriver(robot)
        check_fit(controller, driver)
    except InputError as error:
        return Finding("fit", "policy", f"{setup.bundle.name} does not fit {robot.name}", str(error)), period_s
    detail = f"{setup.bundle.name} drives {len(policy.joints)} of {len(robot.joints)} joints at {1 / period_s:g} Hz"
    return Finding("fit", "policy", detail), period_s


def check_sensors(robot: Robot, period_s: float, setup: Setup | None) -> Iterator[Finding]:
    """The robot should be upright and still. `setup` is None unless its policy fits."""
    try:
        with open_probe(robot, period_s) as probe:
            samples = probe.record(SAMPLES)
    except (InputError, RunError) as error:
        yield Finding("readings", "sensors", "could not be taken, so the IMU and joints are unchecked", str(error))
        return
    yield from check_imu(samples)
    yield from check_joints(robot, samples)
    yield from check_channels(robot, samples)
    if setup:
        yield from check_live_inputs(setup, samples)


def check_imu(samples: RobotState) -> Iterator[Finding]:
    def finding(check: str, detail: str, ok: object, fix: str) -> Finding:
        return Finding(check, "imu", detail, "" if ok else fix)

    accel_m_s2, up = samples.accel_body_m_s2.mean(axis=0), up_in_body(samples.quat_wxyz)
    strength_m_s2 = np.linalg.norm(accel_m_s2)
    yield finding(
        "gravity",
        f"measures {strength_m_s2:.2f} m/s^2",
        abs(strength_m_s2 / GRAVITY_M_S2 - 1) < GRAVITY_WITHIN,
        "Keep the robot still. If it was, calibrate the accelerometer, and check its range, in the maker's tool.",
    )
    yield finding(
        "attitude",
        f"is {(error_deg := angle_between_deg(up, accel_m_s2)):.0f} degrees from what the accelerometer says",
        error_deg < MAX_FILTER_ERROR_DEG,
        'Keep the robot still. If it was, reset the attitude in the maker\'s tool, or set `orientation = "fused"`.',
    )
    yield finding(
        "mounting",
        f"has the body leaning by {(lean_deg := angle_between_deg(up, np.array([0, 0, 1.0]))):.0f} degrees",
        lean_deg < MAX_LEAN_DEG,
        "Hold the robot upright. If it was, the IMU is rotated from what mount_rpy_rad says. Run `gaitd calibrate`.",
    )
    yield finding(
        "gyro",
        f"reads {(bias_rad_s := np.linalg.norm(samples.gyro_body_rad_s.mean(axis=0))):.3f} rad/s at rest",
        bias_rad_s < MAX_GYRO_BIAS_RAD_S,
        "Keep the robot still. If it was, power the IMU up again without moving it, or calibrate its gyro.",
    )
    readings = np.hstack([samples.quat_wxyz, samples.gyro_body_rad_s, samples.accel_body_m_s2])
    distinct = len(np.unique(readings, axis=0))
    yield finding(
        "noise",
        f"gave {distinct} different readings in {len(readings)}",
        distinct > 1,
        "A live IMU is never this steady, so the daemon would fault. Power it up again, or turn off its dead band.",
    )


def check_joints(robot: Robot, samples: RobotState) -> Iterator[Finding]:
    safety, failures = robot.safety, []
    last = samples.records[-1]["joints"]
    limits_v = voltage_limits_v(robot, last["voltage_v"])
    for (name, joint), sample, limit_v in zip(robot.joints.items(), last, limits_v, strict=True):
        low_rad, high_rad = joint.range_rad
        if not low_rad - RANGE_MARGIN_RAD <= sample["pos_rad"] <= high_rad + RANGE_MARGIN_RAD:
            detail = f"{name} reads {sample['pos_rad']:.2f} rad, outside its range of {low_rad:g} to {high_rad:g}"
            fix = f"Its zero or sign is probably wrong. Run `gaitd calibrate` with `--joints {name}`."
            failures.append(Finding("position", "joints", detail, fix))
        if sample["temperature_c"] > safety.max_temperature_c:
            detail = f"{name} is at {sample['temperature_c']:.0f} C, and the limit is {safety.max_temperature_c:g}"
            failures.append(Finding("temperature", "joints", detail, "Let it cool."))
        if 0 < sample["voltage_v"] < limit_v:
            detail = f"{name} has {sample['voltage_v']:.1f} V, and the limit is {describe_limits(robot, [limit_v])}"
            failures.append(Finding("voltage", "joints", detail, "Charge the battery, or check the power wiring."))
        if errors := [str(error.name).lower().replace("_", " ") for error in ActuatorError(int(sample["error"]))]:
            fix = "Remove the cause, then switch the motor off and on."
            failures.append(Finding("errors", "joints", f"{name} reports: {', '.join(errors)}", fix))
    if not (cool := " and cool" if last["temperature_c"].any() else ""):
        yield Skipped("temperature", "joints", NO_TEMPERATURES)
    yield from failures or [Finding("readings", "joints", f"all {len(last)} are in range{cool}, with no errors")]


def check_channels(robot: Robot, samples: RobotState) -> Iterator[Finding]:
    """The controller ignores a value that is too old or out of range, so either would pass unseen behind a default."""
    for key, device in robot.devices.items():
        for name in device.channels():
            channel, rows = robot.channels[name], samples.channels[name]
            rows = rows[np.isfinite(rows[:, -1])]  # a slow sensor's first sample may come late
            if not len(rows) and name in device.optional_channels:
                yield Skipped("channel", key, f"{name} has had no sample: its source is switched off, or not fitted")
            elif not len(rows) or not channel.is_fresh(rows[:, -1]).all():
                detail = f"{name} went over {channel.max_age_s:g} s without a sample"
                fix = f"Check its cable and its rate, or raise max_age_s in [channels.{name}]."
                yield Finding("channel", key, detail if len(rows) else f"{name} has had no sample", fix)
            elif refusal := next(filter(None, (channel.refusal(name, row[:-1]) for row in rows)), None):
                detail = f"{name} reads from {rows[:, :-1].min():g} to {rows[:, :-1].max():g}: {refusal}"
                yield Finding("channel", key, detail, f"Check the sensor, or widen range in [channels.{name}].")
            else:
                shown = " ".join(f"{value:.3g}" for value in rows[-1, :-1][:8]) + " ..." * (channel.width > 8)
                yield Finding("channel", key, f"{name} reads {shown}, at most {rows[:, -1].max() * 1e3:.0f} ms old")
