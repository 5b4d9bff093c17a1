"""Read the keyboard and the gamepad, and pass on what they ask for."""

import select
import time
from collections.abc import Mapping

from gaitd.kernels.schema.errors import RunError
from gaitd.teleop.commander import Commander
from gaitd.teleop.gamepad import Gamepad
from gaitd.teleop.joystick import read_device
from gaitd.teleop.keyboard import Action, Keyboard

POLL_S = 0.02
Source = Keyboard | Gamepad


def drive(commander: Commander, sources: Mapping[int, Source]) -> None:
    """Until one of `sources`, which are by file descriptor, quits. However this ends, so does its walk or skill."""
    try:
        while True:
            for action in _actions(sources):
                if action == "quit":
                    return
                commander.act(action)
            now_s = time.monotonic()
            commander.steer(next(filter(None, (source.direction(now_s) for source in sources.values())), None), now_s)
    finally:
        commander.leave()


def _actions(sources: Mapping[int, Source]) -> list[Action]:
    actions: list[Action] = []
    for fd in select.select(list(sources), [], [], POLL_S)[0]:
        if data := read_device(fd):
            actions += sources[fd].feed(data, time.monotonic())
        else:
            name = "gamepad" if isinstance(sources[fd], Gamepad) else "terminal"
            raise RunError(f"the {name} is gone, so the walk was stopped. Reconnect it, and start teleop again.")
    return ["estop"] if "estop" in actions else actions
