"""What the importers need from the user's model, as plain data, and which known robot it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from gaitd.kernels.schema.body import Section
from gaitd.kernels.schema.files import convert, parse_toml, read_text
from gaitd.policies.importers.settings import PRESETS
from gaitd.policies.manifest import Names, Range, Site


@dataclass(frozen=True)
class ModelJoints:
    """The hinges of the user's model, in its own order."""

    hinges: Sequence[str]
    actuated: Sequence[str]  # in the order of the actuators
    parents: Mapping[str, str] = field(default_factory=dict)  # the next hinge towards the body
    mass_kg: float | None = None
    gains: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # kp and kd of its position actuators
    keyframes: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    gyros: Mapping[str, Site] = field(default_factory=dict)  # by the sensor's name
    velocimeters: Mapping[str, Site] = field(default_factory=dict)
    links: Mapping[str, Site] = field(default_factory=dict)

    def has(self, names: Sequence[str]) -> bool:
        return {name.casefold() for name in names} <= {name.casefold() for name in self.hinges}


class KnownRobot(Section, frozen=True, kw_only=True):
    joints: Names  # each after those between it and the body
    builds: tuple[int, ...] = ()  # how many of them a smaller build has
    mass_kg: Range
    max_torque_nm: dict[str, float] | None = None
    links: dict[str, Site] | None = None  # those that trainers take as a clip's anchor

    def is_modelled_by(self, model: ModelJoints) -> bool:
        """One maker's robots share their joints' names, so the order along each limb and the mass must fit too."""
        places = {name.casefold(): place for place, name in enumerate(self.joints)}
        count = sum(name.casefold() in places for name in model.hinges)
        pairs = [(parent.casefold(), name.casefold()) for name, parent in model.parents.items()]
        return (
            (count == len(places) or (count in self.builds and count == len(model.hinges)))
            and all(places[parent] < places[name] for parent, name in pairs if parent in places and name in places)
            and (model.mass_kg is None or self.mass_kg[0] <= model.mass_kg <= self.mass_kg[1])
        )


@cache
def known_robots() -> dict[str, KnownRobot]:
    path = PRESETS / "robots.toml"
    return convert(parse_toml(read_text(path), path), dict[str, KnownRobot], path)


def recognise(model: ModelJoints | None) -> str | None:
    return next((name for name, robot in known_robots().items() if model and robot.is_modelled_by(model)), None)
