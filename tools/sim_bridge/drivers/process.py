"""The simulator as a driver for the real-time daemon. Physics runs in another process, and MuJoCo stays there.

Each message to that process is a command, or a request for a sample. It answers each one with a sample.
"""

import importlib.util
import math
import os
import select
import socket
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gaitd.drivers.transport.child import READY, Child
from gaitd.kernels.control.state import JointCommand, RobotState
from gaitd.kernels.schema.channels import OF_BALL, OF_BODY
from gaitd.kernels.schema.errors import InputError, RunError
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.drivers.simulated import SimulatedDriver

SAMPLE_REQUEST = b"?"
PATIENCE_S = 0.15  # physics waits this long for a command before it carries on alone
STOP_TIMEOUT_S = 5


class Scene(NamedTuple):
    robot: Robot
    model_path: Path | None
    terrain: str
    seed: int
    period_s: float
    harness: bool = True
    shove_after_s: float = math.inf  # from when the harness first lets go
    ball_m: tuple[float, float] | None = None


def sample_slices(state: RobotState, provides: frozenset[str]) -> list[NDArray[np.float64]]:
    """The stretches of `state` that a sample fills. The loop and streaming clients own the rest."""
    mask = RobotState(state.n_joints)
    mask.data[:] = 1
    mask.time_s = mask.missed_ticks = 0
    if "position" not in provides:
        mask.position_world_m = mask.heading_world_rad = mask.position_age_s = 0
    if "velocity" not in provides:
        mask.velocity_body_m_s = mask.velocity_age_s = 0
    edges = np.flatnonzero(np.diff(mask.data[0], prepend=0, append=0))
    # A swap can take the ball's channels away.
    places = {name: np.empty(channel.width + 1) for name, channel in OF_BALL.items()} | state.channels
    channels = [places[name] for name in sorted(provides.difference(OF_BODY))]
    return [state.data[0, start:end] for start, end in edges.reshape(-1, 2)] + channels


class SimProcessDriver(SimulatedDriver):
    def __init__(
        self,
        robot: Robot,
        model_path: Path | None = None,
        terrain: str = "scene",
        seed: int = 0,
        period_s: float = 0.02,
        harness: bool = True,
        shove_after_s: float = math.inf,
        ball_m: tuple[float, float] | None = None,
    ) -> None:
        super().__init__(robot, period_s, ball=ball_m is not None)
        self._scene = Scene(robot, model_path, terrain, seed, period_s, harness, shove_after_s, ball_m)
        self._child: Child | None = None
        self._state: RobotState | None = None
        self._slices: list[memoryview] = []
        self._unanswered = 0
        self._sent_s = self._sampled_s = -np.inf

    @property
    def physics_pid(self) -> int | None:
        return self._child.pid if self._child else None

    def open(self) -> None:
        if importlib.util.find_spec("mujoco") is None:
            raise ModuleNotFoundError("No module named 'mujoco'", name="mujoco")
        self._child = Child("gaitd.sim_bridge.drivers.physics", self._scene)
        self._link = self._child.link
        if (answer := self._child.first_message()) != READY:
            self.close()
            if answer:
                raise InputError(answer.decode())
            raise RunError("the physics process did not start. Run `gaitd sim` on the same robot to see why.")
        self._fd = self._link.fileno()
        self._unanswered = 0
        self._sent_s = -np.inf

    def begin_read(self) -> None:
        # The answer to the last command is this tick's sample, unless physics has carried on since.
        if not self._unanswered or time.monotonic() - self._sent_s > PATIENCE_S:
            self._send(SAMPLE_REQUEST)

    def read(self, state: RobotState, deadline_ns: int) -> None:
        if state is not self._state:
            self._state, self._slices = state, [part.data for part in sample_slices(state, self.provides)]
        if not self._unanswered:
            self._send(SAMPLE_REQUEST)
        while self._unanswered:
            try:
                if not os.readv(self._fd, self._slices):
                    break
            except BlockingIOError:
                wait_s = (deadline_ns - time.monotonic_ns()) / 1e9
                if wait_s > 0 and select.select([self._fd], [], [], wait_s)[0]:
                    continue
                break
            except OSError:
                break
            self._unanswered -= 1
            self._sampled_s = self._sent_s
            if not self._unanswered:
                return
        state.imu_age_s = state.joint_age_s = age_s = time.monotonic() - self._sampled_s
        for name in self.provides.intersection(state.channels):
            state.channels[name][-1] = max(age_s, state.channels[name][-1])

    def write(self, command: JointCommand) -> None:
        self._send(command.data.data)

    def close(self) -> None:
        if self._child:
            self._child.stop(STOP_TIMEOUT_S)
        self._child = None

    def _send(self, message: bytes | memoryview) -> None:
        try:
            self._link.send(message, socket.MSG_NOSIGNAL)
        except OSError:  # physics is stuck or gone, which shows as samples growing old
            return
        self._unanswered += 1
        self._sent_s = time.monotonic()
