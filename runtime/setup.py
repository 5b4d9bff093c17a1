"""A robot with its set of policies: all that a controller is built from, in a form that travels."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from gaitd.kernels.schema.channels import BUILT_IN, OF_BALL, OF_BODY, Channel, Name
from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.files import is_path, match_name
from gaitd.kernels.schema.range_sensor import RangeSensor
from gaitd.policies.bundle import Bundle, driven_joints, load_bundle
from gaitd.policies.hexapod.hexapod_manifest import HexapodManifest
from gaitd.policies.manifest import NetworkManifest
from gaitd.runtime.fitted_chain import with_fitted_chain
from gaitd.runtime.protocol.messages import DEFAULT, GET_UP, KICK, LEASE_S, LIE_DOWN
from gaitd.runtime.robot import MAX_SKILLS, Robot, load_robot, with_range

MAX_CHANNEL_VALUES = 4096


class Setup(msgspec.Struct, frozen=True):
    robot: Robot
    bundle: Bundle  # the policy that it starts with
    skills: dict[str, Bundle] = {}  # the rest of the set
    simulated: bool = False
    harness: bool = False  # whether the simulator was told to catch the robot

    @property
    def has_harness(self) -> bool:
        return self.harness and not self.robot.hexapod

    @property
    def bundles(self) -> dict[str, Bundle]:
        return {DEFAULT: self.bundle} | self.skills

    @property
    def plays_ball(self) -> bool:
        return any(bundle.plays_ball for bundle in self.bundles.values())

    @property
    def assumptions(self) -> list[str]:
        of_skills = (f"{name}: {line}" for name, bundle in self.skills.items() for line in bundle.assumptions)
        return [*self.bundle.assumptions, *of_skills]

    def kicker(self) -> str:
        """The gait that takes a kick, when no `do` has come before it."""
        for name in (DEFAULT, KICK):
            if name in self.bundles and self.bundles[name].plays_ball:
                return name
        raise InputError(
            f"robot {self.robot.name} has no policy that can kick. Give a network with the ball inputs as --policy, "
            f"or as `{KICK}` under [skills] in its file."
        )

    @property
    def trained_range(self) -> RangeSensor | None:
        """Where a policy of the set had its range sensor. It stands in for a robot file's."""
        manifests = (bundle.manifest for bundle in self.bundles.values())
        return next((each.range for each in manifests if isinstance(each, HexapodManifest) and each.range), None)

    def member(self, name: str) -> str:
        """The name in the set that a user means. A policy also answers to the name that status shows for it."""
        members = {bundle.name: member for member, bundle in reversed(self.bundles.items())}
        members |= {member: member for member in self.bundles}
        return members[match_name(name, reversed(members), "skill or gait", f"robot {self.robot.name}")]

    def with_policy(self, member: str, policy: str | Path) -> "Setup":
        bundle = load_bundle(policy, self.robot.anatomy)
        if member == DEFAULT:
            return replace(self, bundle=bundle)
        if bundle.is_skill != self.skills[member].is_skill:  # the next `stand` could play a skill as its gait
            kind = "skill" if self.skills[member].is_skill else "gait"
            raise InputError(f"{member} is a {kind}, and {bundle.name} is not. Swap it for a {kind}, or restart.")
        return replace(self, skills=self.skills | {member: bundle})

    def channels(self) -> dict[str, Channel]:
        """The body's, those that the robot file or any policy declares, and one for each joint that can be free."""
        robot, channels = self.robot, OF_BODY | (OF_BALL if self.plays_ball else {})
        taken = {name.casefold(): "a joint" for name in robot.joints} | dict.fromkeys(BUILT_IN, "a built-in channel")
        sources: list[Robot | Bundle] = [robot, *self.bundles.values()]
        for source in sources:
            for name, channel in source.channels.items():
                if channels.get(name, BUILT_IN.get(name)) != channel and name.casefold() in taken:
                    raise InputError(
                        f"{source.name}: channels.{name}: it differs from {taken[name.casefold()]} of that name. "
                        "Rename it, or declare it alike."
                    )
                channels[name] = channel
                taken.setdefault(name.casefold(), f"{source.name}'s channel")
        if (n_values := sum(channel.width for channel in channels.values())) > MAX_CHANNEL_VALUES:
            raise InputError(f"the channels hold {n_values} values, and the limit is {MAX_CHANNEL_VALUES}. Use fewer.")
        # A waist lies between the IMU and the legs, so turning it would mislead the policy.
        gaits = [self.bundle, *(bundle for bundle in self.skills.values() if not bundle.is_skill)]
        never_free = set.intersection(*(driven_joints(bundle, robot.anatomy) for bundle in gaits))
        never_free |= {*BUILT_IN, *([robot.biped.waist] if robot.biped and robot.biped.waist else [])}
        return channels | {
            name: Channel(range=joint.range_rad, default=joint.rise_rad, max_age_s=LEASE_S)
            for name, joint in robot.joints.items()
            if name not in never_free
        }


def load_setup(
    robot: Robot | str | Path, policy: str | Path | None = None, skills: Mapping[str, str | Path] | None = None
) -> Setup:
    """Robots and policies are shipped names or files. `policy` and `skills` replace those that the robot file names."""
    if not isinstance(robot, Robot):
        robot = load_robot(robot)
    robot = with_fitted_chain(robot)
    chosen = policy or robot.policy
    if chosen is None:
        raise InputError(f"robot {robot.name} names no policy. Pass --policy, or set `policy` in its file.")
    if len({name.casefold() for name in robot.skills}) < len(robot.skills):
        raise InputError(f"robot {robot.name}: skills: two names differ only in letter case. Rename one.")
    given = [*((name, skill.policy) for name, skill in robot.skills.items() if skill.enabled), *(skills or {}).items()]
    named = {name.casefold(): (_skill_name(name), file) for name, file in given}
    if len(named) > MAX_SKILLS:
        raise InputError(f"{len(named)} skills, and the limit is {MAX_SKILLS}. Load fewer.")
    anatomy = robot.anatomy
    gait, bundles = load_bundle(chosen, anatomy), {name: load_bundle(file, anatomy) for name, file in named.values()}
    if KICK in bundles and not is_path(bundles[KICK].name) and _period_s(bundles[KICK]) != _period_s(gait):
        del bundles[KICK]  # it came with the robot, and must not keep out a user's gait of another period
    setup = Setup(robot, gait, bundles)
    return replace(setup, robot=with_range(robot, robot.range or setup.trained_range, f"robot {robot.name}"))


def _period_s(bundle: Bundle) -> float | None:
    return bundle.manifest.period_s if isinstance(bundle.manifest, NetworkManifest) else None


def _skill_name(name: str) -> str:
    if name.casefold() == DEFAULT:
        raise InputError(f"skill {name}: that is the name of the robot's own policy. Choose another.")
    if name.casefold() in (GET_UP, LIE_DOWN, KICK):
        return name.casefold()
    try:
        return str(msgspec.convert(name, Name))
    except msgspec.ValidationError:
        raise InputError(
            f"skill {name[:100]!r}: name it with a letter, then up to 63 letters, digits, - and _."
        ) from None


def encode_setup(setup: Setup) -> bytes:
    return msgspec.msgpack.encode(setup)


def decode_setup(data: bytes) -> Setup:
    try:
        return msgspec.msgpack.decode(data, type=Setup)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"the stored robot and policy cannot be read: {error}") from None
