"""One closed-loop run of the fault campaign, with every command checked against the limits."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gaitd.runtime.protocol.messages import Request
from gaitd.runtime.setup import Setup, load_setup
from gaitd.sim_bridge.lockstep import Lockstep
from tests.support.limits import CommandChecker
from tests.support.mishaps import push

IMU = ["quat_wxyz", "gyro_body_rad_s", "accel_body_m_s2"]
JOINT = ["joint_pos_rad", "joint_vel_rad_s", "joint_torque_nm"]
PUSH_SHARE = {"nao": 0.6}  # of the others' pushes, for a robot half their height


class Result(NamedTuple):
    ticks: int = 0  # that the reaction took
    broken: str | None = None  # the promise, if one was
    outcome: str | None = None  # counted and printed, where a promise allows several


class Run:
    """A robot that rises and walks at a random velocity, with noisy sensors, late commands and no harness."""

    def __init__(self, robot: str, policy: str | None, seed: int) -> None:
        self.random = random = np.random.default_rng(seed)
        self.sim = sim = Lockstep(
            setup_of(robot, policy), seed=seed, noise=1, delay_s=random.uniform(0, 0.01), harness=False
        )
        self.leg = int(random.choice(sim.controller.policy.joints))
        self.request: Request | None = Request(
            "walk", tuple(0.6 * float(random.uniform(*each)) for each in sim.controller.policy.usual_ranges)
        )
        self.unsafe: str | None = None
        self.age = 0  # ticks since the injection
        self.kept: np.ndarray | None = None
        self._checker = CommandChecker(sim.controller.setup.robot.joints.values(), sim.period_s)
        sim.before_step.append(lambda sim: sim.state.joint_voltage_v.fill(24))
        sim.after_step.append(self._check)
        sim.run(0.5)
        sim.request("stand")

    def _check(self, sim: Lockstep) -> None:
        problem = self._checker.check(sim.controller.command, sim.controller.ports.state.joint_pos_rad)
        self.unsafe = self.unsafe or problem

    def spoil(self, field: str, value: float, joint: int | None = None) -> None:
        getattr(self.sim.state, field)[... if joint is None else joint] = value

    def freeze(self, fields: list[str], age_field: str | None = None, joint: int | None = None) -> None:
        """Repeat the first sample: honestly, with a growing age, or passing it off as new."""
        index = ... if joint is None else joint
        self.kept = self.kept or [np.copy(getattr(self.sim.state, field)[index]) for field in fields]
        for field, value in zip(fields, self.kept, strict=True):
            self.spoil(field, value, joint)
        if age_field:
            self.spoil(age_field, (self.age + 1) * self.sim.period_s, joint)

    def push(self, low_m_s: float, high_m_s: float) -> None:
        speed_m_s = self.random.uniform(low_m_s, high_m_s) * PUSH_SHARE.get(self.sim.world.robot.name, 1)
        push(self.sim, speed_m_s, self.random.uniform(0, math.tau))

    def topple(self) -> None:
        if self.age == 0:
            self.sim.world.torso_qvel[2:5] += (2, *(self.random.choice([-1, 1], 2) * 40))

    def glitch(self) -> None:
        if self.age % 10 == 0:
            field = self.random.choice(IMU + JOINT + ["imu_age_s", "joint_age_s"])
            self.spoil(field, self.random.choice([math.nan, math.inf, 1e6]), self.leg if "joint" in field else None)

    def break_policy(self, breakage: Callable[[], object]) -> None:
        self.sim.controller.policy.step = breakage


@functools.cache
def setup_of(robot: str, policy: str | None) -> Setup:
    setup = load_setup(robot, policy)
    return replace(setup, robot=replace(setup.robot, safety=replace(setup.robot.safety, min_voltage_v=20)))
