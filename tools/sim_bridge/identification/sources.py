"""Where a trace comes from, and which model it is compared with."""

import contextlib
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from gaitd.kernels.schema.errors import InputError, RunError
from gaitd.kernels.schema.files import is_path
from gaitd.runtime.client import Client
from gaitd.runtime.protocol.messages import Tick
from gaitd.runtime.robot import Robot
from gaitd.sim_bridge.hexapod.collector import open_recordings
from gaitd.sim_bridge.identification.trace import MAX_TICKS, Gatherer, Trace
from gaitd.sim_bridge.world.scene import build_spec, model_file


class Source(NamedTuple):
    robot: Robot
    model_path: Path
    trace: Trace


def from_recordings(places: Sequence[Path], model_path: Path | None) -> Source:
    first, *_ = recordings = open_recordings(places)
    for each in recordings:
        if (each.header.joints, each.header.period_s) != (first.header.joints, first.header.period_s):
            raise InputError(f"{each.path}: its joints or its period differ from {first.path}'s. Give one robot's.")
    robot = recordings[-1].setup.robot
    model_path, gatherer = _model(robot, model_path), Gatherer(len(robot.joints), first.header.period_s)
    for tick in itertools.chain.from_iterable(each.ticks() for each in recordings):
        gatherer.add(tick)
    return Source(robot, model_path, gatherer.trace())


def from_daemon(client: Client, seconds: float, model_path: Path | None) -> Source:
    """It only listens: until it has this much, until Ctrl-C, or until the daemon stops."""
    robot, period_s = client.setup().robot, client.status().period_s
    if seconds > MAX_TICKS * period_s:
        raise InputError(f"--seconds: identify takes {MAX_TICKS * period_s:g} at most. Give less.")
    model_path, gatherer = _model(robot, model_path), Gatherer(len(robot.joints), period_s)
    with contextlib.suppress(KeyboardInterrupt, RunError):
        for _, states in itertools.islice(itertools.groupby(client.states(), lambda state: state.control_pid), 1):
            for state in itertools.takewhile(lambda _: len(gatherer) * period_s < seconds, states):
                gatherer.add(msgspec.msgpack.decode(state.record, type=Tick))
    return Source(robot, model_path, gatherer.trace())


def _model(robot: Robot, model_path: Path | None) -> Path:
    """Never the one in a recording or at a path that it names, which may be a simulation's truth."""
    if model_path is None and (robot.model is None or is_path(robot.model)):
        raise InputError(f"{robot.name} has no shipped model. Give the one to start from, with --model F.")
    build_spec(robot, model_path)  # so that a wrong one is refused before the wait
    return model_file(robot, model_path)
