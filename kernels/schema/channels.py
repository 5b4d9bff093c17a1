"""Channels: named values that reach the controller beside the IMU and the joints, from a client or a device."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from msgspec import Meta

from gaitd.kernels.schema.body import Section

MAX_WIDTH = 256  # so that a whole channel fits in one request
MAX_DECLARED = 32  # in one file

Name = Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,63}\Z")]
Bound = Annotated[float, Meta(ge=-1e6, le=1e6)]
Values = Mapping[str, tuple[float, ...]]  # by channel


class Channel(Section, frozen=True, kw_only=True):
    """A value older than `max_age_s` gives way to the default. With no default, a policy that reads it must stop."""

    width: Annotated[int, Meta(ge=1, le=MAX_WIDTH)] = 1
    range: tuple[Bound, Bound]  # of every value
    default: float | tuple[float, ...] | None = None  # one for all, or one each
    max_age_s: Annotated[float, Meta(gt=0, le=86_400)] = 0.5

    def __post_init__(self) -> None:
        if self.range[0] > self.range[1]:
            raise ValueError("range must be [lowest, highest]")
        if self.defaults is not None and (problem := self.refusal("default", self.defaults)):
            raise ValueError(problem)

    @property
    def defaults(self) -> tuple[float, ...] | None:
        return (self.default,) * self.width if isinstance(self.default, int | float) else self.default

    def is_fresh(self, age_s: Any) -> Any:
        """Of one age, or of an array of them."""
        return age_s <= self.max_age_s

    def refusal(self, name: str, values: Sequence[float]) -> str | None:
        """Why the channel cannot hold these values, if it cannot."""
        if len(values) != self.width:
            return f"{name} takes {self.width} {'value' if self.width == 1 else 'values'}, not {len(values)}"
        low, high = self.range
        if not all(low <= value <= high for value in values):
            return f"{name} inputs must be numbers from {low:g} to {high:g}"
        return None


Declared = Annotated[dict[Name, Channel], Meta(max_length=MAX_DECLARED)]

POSITION = Channel(width=4, range=(-1e6, 1e6), max_age_s=0.3)  # x, y and z in the world, then the heading
VELOCITY = Channel(width=3, range=(-1e4, 1e4), max_age_s=0.3)  # in the body's frame
OF_BODY = {"position": POSITION, "velocity": VELOCITY}  # every robot has these
# Position and velocity in the body's frame, the kick's direction and range, and the flags `playing` and `walking`.
BALL = Channel(width=10, range=(-100, 100), default=(0.0,) * 9 + (1.0,))
SIGHTING, TRUE_BALL = "ball_seen", "ball_world"
OF_BALL = {  # a robot has these if one of its gaits has the ball inputs
    # m forward and left of the body, level with the floor, when the picture was taken; and its lateness in s.
    SIGHTING: Channel(width=3, range=(-100, 100)),
    TRUE_BALL: Channel(width=3, range=(-1e6, 1e6), max_age_s=0.3),  # in the frame of `position`. It is only recorded
}
BUILT_IN = OF_BODY | OF_BALL | {"ball": BALL}
