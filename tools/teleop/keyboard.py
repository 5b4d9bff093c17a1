"""A terminal reports no key releases, so a key counts as held for as long as its auto-repeat keeps coming."""

import contextlib
import math
import re
import termios
import tty
from collections.abc import Iterator
from typing import Literal

from gaitd.runtime.protocol.messages import Vector

Action = Literal["estop", "stand", "playdead", "reset", "faster", "slower", "quit"] | int  # a skill, from 0

MAX_REPEAT_GAP_S = 0.2
MAX_REPEAT_DELAY_S = 1.0
FIRST_SKILL_KEY = 2
HELP = (
    "hold w s or up down: forward, back   a d: left, right   q e or left right: turn   + -: speed\n"
    "SPACE: emergency stop   1: stand   0: play dead   2 to 9: skills   r: reset   x: quit"
)
DIRECTIONS: dict[bytes, Vector] = {
    b"w": (1, 0, 0),
    b"s": (-1, 0, 0),
    b"a": (0, 1, 0),
    b"d": (0, -1, 0),
    b"q": (0, 0, 1),
    b"e": (0, 0, -1),
}
ARROWS = {b"A": b"w", b"B": b"s", b"C": b"e", b"D": b"q"}
ACTIONS: dict[bytes, Action] = {
    b"1": "stand",
    b"0": "playdead",
    b"r": "reset",
    b"+": "faster",
    b"=": "faster",
    b"-": "slower",
    b"x": "quit",
    **{str(place + FIRST_SKILL_KEY).encode(): place for place in range(8)},
}
KEY = re.compile(rb"\x1b[\[O][0-9;]*(?P<final>.)|.", re.DOTALL)


class Keyboard:
    def __init__(self) -> None:
        self._key = b""
        self._last_s = -math.inf
        self._repeating = False

    def feed(self, typed: bytes, now_s: float) -> list[Action]:
        if b" " in typed:
            self._key = b""
            return ["estop"]
        keys = {ARROWS.get(key["final"], b"") if key["final"] else key[0].lower() for key in KEY.finditer(typed)}
        key = keys.pop() if len(keys) == 1 else b""  # several at once are pasted text, which must move nothing
        self._repeating = key == self._key and now_s - self._last_s <= MAX_REPEAT_GAP_S
        held = key == self._key and now_s - self._last_s <= MAX_REPEAT_DELAY_S
        self._key, self._last_s = key, now_s
        # A key that is left down must not start a skill again each time that it ends.
        return [ACTIONS[key]] if key in ACTIONS and not (held and isinstance(ACTIONS[key], int)) else []

    def direction(self, now_s: float) -> Vector | None:
        """From -1 to 1 on each axis, or None unless a key is being held. One tap is not holding."""
        held = self._repeating and now_s - self._last_s <= MAX_REPEAT_GAP_S
        return DIRECTIONS.get(self._key) if held else None


@contextlib.contextmanager
def key_by_key(fd: int) -> Iterator[int]:
    """The terminal hands over each key as it is typed."""
    settings = termios.tcgetattr(fd)
    tty.setcbreak(fd)  # this also discards what was typed ahead
    try:
        yield fd
    finally:
        with contextlib.suppress(termios.error):  # the terminal may be gone
            termios.tcsetattr(fd, termios.TCSAFLUSH, settings)
