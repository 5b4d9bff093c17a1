"""The part of a recording that can be played, and the plant that plays it behind the emulators."""

import itertools
import math
import time

import numpy as np
from numpy.typing import NDArray

from gaitd.analysis.signals import Array
from gaitd.drivers.assembly import joints_by_bus
from gaitd.hil.channels import outages
from gaitd.kernels.control.state import JointCommand, RobotState
from gaitd.kernels.schema.body import ActuatorError
from gaitd.kernels.schema.errors import InputError
from gaitd.runtime.protocol.messages import LEASE_S, Request, Tick
from gaitd.runtime.recording.blocks import Block, clock_s
from gaitd.runtime.recording.reader import Recording
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.emulators.emulator import Faults

MAX_SECONDS = 600
LEAD_IN_S = 1.0
SILENT_PERIODS = 1.5  # a sample this old is played as a motor that does not answer


def playable(recording: Recording) -> Block:
    """From just before the first request in PlayDead, where a daemon starts, until a gap or the time limit."""
    header, ticks = recording.header, recording.ticks()
    run: list[Tick] = []
    for tick in ticks:
        if run and tick.index != run[-1].index + 1:
            run = []
        if run and tick.request:
            run.append(tick)
            break
        is_idle = tick.status.mode == "PlayDead" and not tick.status.fault
        run = [*run[-round(LEAD_IN_S / header.period_s) :], tick] if is_idle else []
    else:
        raise InputError(
            f"{recording.path}: it never leaves PlayDead by a request. Play a file in which the robot rises."
        )
    for tick in itertools.islice(ticks, round(MAX_SECONDS / header.period_s)):
        if tick.index != run[-1].index + 1:
            break
        run.append(tick)
    # The recorded clock is only for messages: the daemon under test keeps its own, one sample to a tick.
    return Block(header, run, None, np.array([clock_s(tick) for tick in run]) - clock_s(next(recording.ticks())))


def carried(script: Block, robot: Robot) -> tuple[Block, str | None]:
    """The script up to the first thing that the robot's protocols have no way to say, and what that is."""
    joints, names = script.state["joints"], script.header.joints
    silent_alone = _silent(script, joints["age_s"]) & ~_silent(script, script.state["body"]["imu_age_s"])[:, None]
    ends = []
    for bus, on_bus in joints_by_bus(robot.joints, robot.buses).items():
        family = robot.buses[bus]
        unsaid = {"an error": joints["error"] != 0} if not family.reports_errors else {}
        unsaid |= {"the silence": silent_alone} if not family.answers_singly else {}
        for what, where in unsaid.items():
            for row, column in np.argwhere(where & np.isin(names, list(on_bus)))[:1]:
                ends.append((row, f"{what} of {names[column]} cannot be played over {family.protocol}"))
    if not ends:
        return script, None
    row, why = min(ends)
    if not any(tick.request for tick in script.ticks[:row]):
        raise InputError(f"{why}, and it comes before the first request. Play another recording.")
    cut = Block(script.header, script.ticks[:row], None, script.time_s[:row])
    return cut, f"before tick {script.ticks[row].index}: {why}"


def _silent(script: Block, age_s: Array) -> NDArray[np.bool_]:
    return ~(age_s <= SILENT_PERIODS * script.header.period_s)


def requests_of(script: Block) -> list[tuple[int, Request]]:
    """By row. Renewals of a walk are thinned out, except the last, which decides when its lease ends."""
    asked = [(row, tick.request) for row, tick in enumerate(script.ticks) if tick.request]
    renew_ticks = LEASE_S / 2 / script.header.period_s
    kept: list[tuple[int, Request]] = []
    for (row, request), following in itertools.zip_longest(asked, asked[1:]):
        renews = request.op == "walk" or (request.append and not request.steps)
        is_renewal = renews and kept and following and kept[-1][1] == request == following[1]
        if not (is_renewal and following[0] - kept[-1][0] < renew_ticks):
            kept.append((row, request))
    return kept


class Player:
    """A plant whose sensors follow the script, and which notes what its motors are told."""

    def __init__(self, script: Block, robot: Robot, states: RobotState) -> None:
        self.faults = Faults(motion_profiles=False)  # the goals are what is compared
        self.start_s = math.inf  # on the monotonic clock: the daemon's tick that is to read row 0
        self.heard: list[tuple[float, Array]] = []  # each change of the motors' targets and gains
        self.steps_s: list[float] = []
        self._states, self._period_s = states.data, script.header.period_s
        joints, self._names = script.state["joints"], np.array(script.header.joints)
        self.silent = _silent(script, joints["age_s"])
        self._silent_imu = _silent(script, script.state["body"]["imu_age_s"])
        if not (robot.imu and robot.imu.driver_class):  # it shares its messages with the joints
            self.silent |= self._silent_imu[:, None]
        self.errors = np.nan_to_num(joints["error"]).clip(0, 1 << 30).astype(int)
        # A device that the recorded robot lacked has nothing to say.
        self.channels = {
            name: rows
            for name in robot.device_channels
            if (rows := states.channels.get(name)) is not None and rows.shape[1] == robot.channels[name].width + 1
        }
        self._absent = robot.device_channels.keys() - self.channels.keys()
        self._outages = {
            name: outages(rows[:, -1], states.channel_specs[name], self._period_s)
            for name, rows in self.channels.items()
        }
        self._row = -1

    def row_at(self, time_s: float) -> int:
        """Samples change halfway between ticks."""
        return int(np.clip((time_s - self.start_s) / self._period_s + 0.5, 0, len(self._states) - 1))

    def apply(self, command: JointCommand) -> None:
        self.steps_s.append(now_s := time.monotonic())
        targets = np.array([command.pos_rad, command.kp, command.kd])
        if not self.heard or (targets != self.heard[-1][1]).any():
            self.heard.append((now_s, targets))

    def advance(self, seconds: float) -> None:
        pass

    def sense(self, state: RobotState) -> None:
        now_s = time.monotonic()
        waiting = now_s < self.start_s - self._period_s / 2
        row = int(now_s / self._period_s) % 2 if waiting else self.row_at(now_s)  # a still IMU counts as frozen
        if row == self._row:
            return
        self._row = row
        np.copyto(state.data[0], self._states[row], where=np.abs(self._states[row]) < 1e6)  # no wire carries the rest
        for name, rows in self.channels.items():
            np.copyto(state.channels[name], rows[row], where=np.abs(rows[row]) <= 1e6)
        if not waiting:
            hot = self.errors[row] & ActuatorError.OVERHEATED.value != 0
            silent_channels = self._absent | {name for name, silent in self._outages.items() if silent[row]}
            self.faults.silent = set(self._names[self.silent[row]]) | silent_channels
            self.faults.silent_imu = bool(self._silent_imu[row])
            self.faults.overheated = set(self._names[hot])
            self.faults.overloaded = set(self._names[(self.errors[row] != 0) & ~hot])
