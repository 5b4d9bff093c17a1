"""Turn what is held and pressed into requests."""

import math

from gaitd.runtime.client import Client, RefusedError
from gaitd.runtime.protocol.messages import DEFAULT, GET_UP, LIE_DOWN, Vector
from gaitd.teleop.keyboard import Action

RENEW_S = 0.05
FIRST_SPEED_TENTHS = 5
FIRST_SPEEDS = (0.3, 0.3, 0.5)  # m/s, m/s and rad/s, or half the policy's range if that is less


class Commander:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._sent_s = -RENEW_S
        self._refused = self._plays = False
        self.status = client.status()
        self.speed_tenths = FIRST_SPEED_TENTHS
        self.velocity: Vector | None = None  # while it asks for a walk
        self.refusal = ""
        self.skills = [name for name in self.status.policies if name not in (DEFAULT, GET_UP, LIE_DOWN)]

    def act(self, action: Action) -> None:
        self.refusal = ""
        try:
            match action:
                case "estop":
                    self._client.estop()
                case "stand":
                    self._client.stand(wait=False)
                case "playdead":
                    self._client.playdead(wait=False)
                case "reset":
                    self._client.reset()
                case int(place) if place < len(self.skills):
                    self._do(self.skills[place])
                case "faster":
                    self.speed_tenths = min(self.speed_tenths + 1, 10)
                case "slower":
                    self.speed_tenths = max(self.speed_tenths - 1, 1)
        except RefusedError as error:
            self.refusal = str(error)

    def steer(self, direction: Vector | None, now_s: float) -> None:
        """Call it often. Letting go stops the walk at once, without waiting for the lease to end."""
        if direction is None:
            self.let_go()
        if now_s - self._sent_s < RENEW_S:
            return
        self._sent_s = now_s
        if direction is not None and not self._refused:
            self._walk(direction)
        self.status = self._client.status()
        self._plays &= self.status.transition == "skill"

    def let_go(self) -> None:
        walking, self.velocity, self._refused = self.velocity is not None, None, False
        if walking:
            self._stop()

    def leave(self) -> None:
        """A skill has no lease, and would go on with nobody at the emergency stop."""
        self.let_go()
        if self._plays:
            self._stop()

    def _stop(self) -> None:
        try:
            self._client.stop(wait=False)
        except RefusedError as error:  # the lease ends a walk all the same
            self.refusal = str(error)

    def _do(self, name: str) -> None:
        """A second press ends a skill, or goes back from a gait."""
        if self.status.skill != name:
            self._client.do(name, wait=False)
            self._plays = True
        elif self.status.transition:
            self._client.stop(wait=False)
        else:
            self._client.do(DEFAULT, wait=False)

    def _walk(self, direction: Vector) -> None:
        forward, left, turn = direction
        diagonal = max(math.hypot(forward, left), 1)
        pushes = zip(
            (forward / diagonal, left / diagonal, turn), self.status.velocity_ranges, FIRST_SPEEDS, strict=True
        )
        vx, vy, yaw = (
            push * self._speed(high if push > 0 else -low, first) + 0.0 for push, (low, high), first in pushes
        )
        try:
            self._client.walk(vx, vy, yaw)
        except RefusedError as error:
            self.let_go()
            # Only a fresh press may try again, or the robot would set off by itself once the cause had gone.
            self.refusal, self._refused = str(error), True
        else:
            self.velocity, self.refusal = (vx, vy, yaw), ""

    def _speed(self, top: float, first: float) -> float:
        first, share = min(first, top / 2), self.speed_tenths / FIRST_SPEED_TENTHS
        return first * share if share <= 1 else top - (top - first) * (2 - share)
