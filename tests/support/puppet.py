"""The controller on a robot with no physics: each joint is where it was last told to be."""

import functools
import math
import tempfile
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from gaitd.runtime.control.controller import Controller
from gaitd.runtime.protocol.messages import Request
from gaitd.runtime.robot import load_robot, parse_robot
from gaitd.runtime.setup import load_setup
from tests.support import graphs

PERIOD_S = 0.02
BRISK = "[motion]\nrise_s = 0.5\nsettle_s = 0.1\nwalk_in_place_s = 0.4\nlower_s = 0.5\n[safety]\nmin_voltage_v = 20\n"


@functools.cache
def brisk_setup(name="t1", network=None, extra=""):
    """A shipped robot with short transitions, and so without its own skills. A humanoid's network may be random."""
    robot = parse_robot(f'version = 1\nbase = "{name}"\n{extra}\n{BRISK}', Path("brisk.toml"))
    own = load_robot(name).skills
    robot = replace(robot, skills={key: skill for key, skill in robot.skills.items() if skill != own.get(key)})
    if name == "hexapod" and network is None:
        return load_setup(robot, "static")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "net.onnx").write_bytes(network or graphs.mlp(47, 16, 12))
        return load_setup(robot, path)


def tilted(angle_rad):
    return math.cos(angle_rad / 2), 0, math.sin(angle_rad / 2), 0


class Puppet:
    def __init__(self, setup=None):
        self.setup = setup or brisk_setup()
        self.controller = Controller(self.setup)
        self.command = self.controller.command
        self.joints = list(self.setup.robot.joints.values())
        self.names = list(self.setup.robot.joints)
        self.leg = self.controller.policy.joints[3]
        self.state = self.controller.new_state()
        self.pos_rad = np.array([joint.lowered_rad for joint in self.joints])
        self.tilt_rad = self.time_s = 0.0
        self.spoil = None  # called with the state before each step
        self.ticks = 0
        self._low_rad, self._high_rad = np.array([joint.range_rad for joint in self.joints]).T

    @property
    def status(self):
        return self.controller.status

    def sense(self):
        state, dither = self.state, 1e-6 * math.sin(self.ticks)
        state.data[:] = 0
        state.time_s = self.time_s = self.time_s + PERIOD_S
        state.quat_wxyz, state.gyro_body_rad_s = tilted(self.tilt_rad), dither
        state.joint_pos_rad, state.joint_vel_rad_s = self.pos_rad, dither
        state.joint_temperature_c, state.joint_voltage_v = 35, 24
        if self.spoil:
            self.spoil(state)
        return state

    def step(self, op=None, velocity=(0.0, 0.0, 0.0), ball=None):
        return self.send(op and Request(op, velocity, ball))

    def send(self, request):
        self.controller.step(self.sense(), request)
        if self.command.powered:
            step_rad = np.clip(self.command.pos_rad - self.pos_rad, -0.2, 0.2)
            self.pos_rad = np.clip(self.pos_rad + step_rad, self._low_rad, self._high_rad)
        self.ticks += 1
        return self.controller.refusal

    def run(self, ticks, *request):
        for _ in range(ticks):
            self.step(*request)
        return self

    def ticks_until(self, done, *request, limit=1000):
        for count in range(1, limit):
            self.step(*request)
            if done(self.status):
                return count
        raise AssertionError(f"still {self.status}")

    def stand(self):
        assert self.step("stand") is None
        self.ticks_until(lambda status: status.label == "Standing")
        return self

    def walk(self, ticks=30):
        self.stand()
        self.velocity = (self.controller.policy.velocity_ranges[0][1] / 2, 0.0, 0.0)
        return self.run(ticks, "walk", self.velocity)

    def labels(self, ticks, *request):
        """The modes and transitions passed through, in order, each with its number of ticks."""
        seen = []
        for _ in range(ticks):
            self.step(*request)
            if not seen or seen[-1][0] != self.status.label:
                seen.append([self.status.label, 0])
            seen[-1][1] += 1
        return [tuple(each) for each in seen]
