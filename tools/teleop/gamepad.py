"""A gamepad's presses and sticks. It can only stop the robot until its stop button has been pressed once."""

import math
from typing import NamedTuple

from gaitd.runtime.protocol.messages import Vector
from gaitd.teleop.joystick import Joystick
from gaitd.teleop.keyboard import Action
from gaitd.teleop.layouts import FIRST_HAT, LEARN, Layout

DEAD_ZONE = 0.15
CENTRED = 0.5  # beyond a worn stick's drift, and well short of a trigger at rest
# A pad reports only changes, so one that is out of range looks like one held perfectly still.
MAX_SILENCE_S = 1.5
# In the order of the skills, each with its axis and sign.
D_PAD = {"up": (FIRST_HAT + 1, -1), "right": (FIRST_HAT, 1), "down": (FIRST_HAT + 1, 1), "left": (FIRST_HAT, -1)}
HELP = (
    "hold the left bumper to walk   left stick: forward, sideways   right stick: turn\n"
    "B (circle): emergency stop   A (cross): stand   Select: play dead   Start: reset   d-pad: skills"
)


class Notices(NamedTuple):
    """What to do about a lock."""

    untested: str = "The pad is locked. Test its emergency stop, B (circle), then press Start."
    not_the_stop: str = f"The pad is locked, and that was not its stop. If you pressed B (circle), run `{LEARN}`."
    off_centre: str = f"The pad is locked: a stick is off centre. Let go and press the stop again, or run `{LEARN}`."


class Gamepad:
    def __init__(self, joystick: Joystick, layout: Layout, notices: Notices | None = None) -> None:
        self._joystick, self._layout, self._notices = joystick, layout, notices or Notices()
        self._actions: dict[int, Action] = {layout.stand: "stand", layout.playdead: "playdead", layout.reset: "reset"}
        self._readings = {stick.axis: 0.0 for stick in layout.sticks}
        self._last_s = -math.inf
        self._holding = False
        self.locked: str | None = self._notices.untested

    def feed(self, data: bytes, now_s: float) -> list[Action]:
        self._last_s = now_s
        actions: list[Action] = []
        for event in self._joystick.events(data):
            # The state reported on opening is no press: a pad lying on its bumper must not start a walk.
            pressed = bool(event.value) and not event.initial
            if event.is_axis:
                if event.code in self._readings:
                    self._readings[event.code] = event.value
                elif pressed and not self.locked and (way := (event.code, round(event.value))) in D_PAD.values():
                    actions.append(list(D_PAD.values()).index(way))
            elif event.code == self._layout.estop:
                if event.value:  # the test is a real stop too, because it may be no test
                    actions.append("estop")
                if pressed and self.locked:
                    off_centre = max(map(abs, self._readings.values())) > CENTRED
                    self.locked = self._notices.off_centre if off_centre else None
            elif self.locked:
                if pressed and self.locked == self._notices.untested:
                    self.locked = self._notices.not_the_stop
            elif event.code == self._layout.walk:
                self._holding = pressed
            elif pressed and event.code in self._actions:
                actions.append(self._actions[event.code])
        if "estop" in actions:
            self._holding = False
            return ["estop"]
        return actions

    def direction(self, now_s: float) -> Vector | None:
        if not self._holding or now_s - self._last_s > MAX_SILENCE_S:
            return None
        forward, left, turn = (
            math.copysign(min(max(abs(push) - DEAD_ZONE, 0) / (1 - DEAD_ZONE), 1), push) + 0.0
            for push in (stick.sign * self._readings[stick.axis] for stick in self._layout.sticks)
        )
        return forward, left, turn
