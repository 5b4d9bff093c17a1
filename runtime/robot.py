"""Robot files: what the machine is."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, field
from msgspec.structs import asdict, force_setattr, replace

from gaitd.drivers.config import Bus, Family, Imu, Sensor
from gaitd.drivers.families import all_channels, read_table, revive
from gaitd.kernels.schema.body import Biped, Joint, NonNegative, Positive, Section, Tracked
from gaitd.kernels.schema.chain import Chain, checked_chain
from gaitd.kernels.schema.channels import OF_BODY, Declared, Name
from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.files import (
    NameOrPath,
    check_version,
    convert,
    is_path,
    match_name,
    parse_toml,
    read_text,
    respell,
)
from gaitd.kernels.schema.hexapod_body import Hexapod
from gaitd.kernels.schema.range_sensor import SCAN, SCAN_CHANNEL, RangeSensor
from gaitd.policies.policy import Anatomy

if TYPE_CHECKING:
    AnyBus = Bus
    AnyImu = Imu
    AnySensor = Sensor
else:  # msgspec cannot know the families that other packages add
    AnyBus = AnyImu = AnySensor = Any

SHIPPED = Path(__file__).parent / "robots"
FORMAT_VERSION = 1
MAX_JOINTS = 256
MAX_SKILLS = 32
MAX_SENSORS = 32

# The upper bounds keep a shutdown within the service's stop timeout.
Duration = Annotated[float, Meta(ge=0, le=5)]
MoveDuration = Annotated[float, Meta(ge=0.5, le=5)]


class Motion(Section, frozen=True, kw_only=True):
    rise_s: MoveDuration = 2.0
    settle_s: Duration = 0.6  # in the rise pose, before the policy takes over
    walk_in_place_s: Duration = 1.0
    lower_s: MoveDuration = 2.0
    # Forward and left in m/s^2, and yaw in rad/s^2.
    acceleration: tuple[Positive, Positive, Positive] = (1.0, 1.0, 2.0)
    free_joint_speed_rad_s: Positive = 1.5  # of a joint that a client moves
    stands_unaided: bool = True  # with no policy. Otherwise it is never frozen
    needs_support: bool = False  # when power goes, so it balances for as long as it may first


class Safety(Section, frozen=True, kw_only=True):
    max_tilt_rad: Annotated[float, Meta(gt=0, le=1.5)] = 0.8
    max_sample_age_s: Annotated[float, Meta(gt=0, le=0.5)] = 0.1
    max_temperature_c: Positive = 70.0
    min_voltage_v: NonNegative | None = None  # if absent, it is derived from the supply's voltage at rest
    frozen_travel_rad: Positive = 0.2  # a joint with identical samples is frozen once its target has moved this far
    min_foot_load: Annotated[float, Meta(ge=0, le=0.35)] = 0.25  # of its weight. With less, the robot is airborne


class Skill(Section, frozen=True, kw_only=True):
    policy: NameOrPath
    enabled: bool = True  # false drops one that `base` brought


class Robot(Section, frozen=True, kw_only=True):
    version: Literal[1]
    name: Annotated[str, Meta(min_length=1, max_length=64)]
    joints: Annotated[dict[str, Joint], Meta(min_length=1)]
    policy: NameOrPath | None = None  # a shipped name, or a path (absolute once loaded)
    model: NameOrPath | None = None  # likewise, of a MuJoCo model
    streamed: tuple[Tracked, ...] = ()  # what a client will stream, from motion capture for instance
    motion: Motion = field(default_factory=Motion)
    safety: Safety = field(default_factory=Safety)
    biped: Biped | None = None
    hexapod: Hexapod | None = None
    chain: Chain | None = None  # without one, nothing is estimated
    buses: dict[str, AnyBus] = field(default_factory=dict)
    imu: AnyImu | None = None
    skills: Annotated[dict[Name, Skill], Meta(max_length=MAX_SKILLS)] = field(default_factory=dict)
    channels: Declared = field(default_factory=dict)  # once loaded, with those of its devices
    sensors: Annotated[dict[Name, AnySensor], Meta(max_length=MAX_SENSORS)] = field(default_factory=dict)
    range: RangeSensor | None = None

    def __post_init__(self) -> None:
        """A stored robot's devices arrive as plain tables. Only `with_records` insists on their packages."""
        force_setattr(self, "buses", {name: revive(table, Bus) for name, table in self.buses.items()})
        force_setattr(self, "imu", self.imu and revive(self.imu, Imu))
        force_setattr(self, "sensors", {name: revive(table, Sensor) for name, table in self.sensors.items()})

    @property
    def devices(self) -> dict[str, Family]:
        """By their tables' headings. Raises InputError if the package of one is missing."""
        robot = with_records(self, f"robot {self.name}")
        devices: dict[str, Family] = {f"buses.{name}": bus for name, bus in robot.buses.items()}
        devices |= {f"sensors.{name}": sensor for name, sensor in robot.sensors.items()}
        return devices | ({"imu": robot.imu} if robot.imu else {})

    @property
    def device_channels(self) -> dict[str, Family]:
        """The device that writes each of these channels."""
        return {channel: device for device in self.devices.values() for channel in device.channels()}

    @property
    def feet(self) -> tuple[str, ...]:
        return tuple(foot.name for foot in self.chain.feet) if self.chain else ()

    @property
    def estimated(self) -> frozenset[str]:
        """What the estimator gives a policy when nothing else does. What the file says is streamed must be streamed."""
        return frozenset(OF_BODY if self.chain else ()).difference(self.streamed)

    @property
    def anatomy(self) -> Anatomy:
        feet = [(foot.name, foot.link) for foot in self.chain.feet] if self.chain else []
        return Anatomy(self.name, self.joints, self.biped, self.hexapod, self.channels, feet, self.chain)


def shipped_robots() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def robot_path(name_or_path: str | Path) -> Path:
    text = str(name_or_path)
    if is_path(name_or_path):
        return Path(text)
    if (SHIPPED / "hardware" / f"{text.lower()}.toml").is_file():
        raise InputError(f"{text} is an example to start from. Write its file with `gaitd init {text}`, and give that.")
    return SHIPPED / f"{match_name(text, shipped_robots(), 'robot', 'ROBOT is a shipped name or a .toml file')}.toml"


def load_robot(name_or_path: str | Path) -> Robot:
    path = robot_path(name_or_path)
    return parse_robot(read_text(path), path)


def parse_robot(text: str, path: Path) -> Robot:
    """Read the text of the robot file at `path`, which need not exist yet."""
    raw = _flatten(text, path)
    robot = convert(raw | _devices(raw, path), Robot, path)
    robot = replace(robot, channels=all_channels(robot.devices, robot.channels, path))
    robot = with_range(robot, robot.range, path)
    for name, joint in robot.joints.items():
        _check_joint(joint, f"{path}: joints.{name}")
    if _reshapes_legs(robot):
        robot = replace(robot, chain=None)
    if robot.chain:
        robot = replace(robot, chain=checked_chain(robot.chain, robot.joints, robot.channels, f"{path}: chain"))
    if robot.biped is None:
        return robot

    def spelt(name: str) -> str:
        return match_name(name, robot.joints, "joint", f"{path}: biped")

    biped = replace(
        robot.biped,
        left=tuple(map(spelt, robot.biped.left)),
        right=tuple(map(spelt, robot.biped.right)),
        waist=robot.biped.waist and spelt(robot.biped.waist),
    )
    return replace(robot, biped=biped)


def with_range(robot: Robot, sensor: RangeSensor | None, source: object) -> Robot:
    """With this range sensor, and its channel."""
    if sensor is None:
        if SCAN in robot.device_channels and robot.channels[SCAN] == SCAN_CHANNEL:
            raise InputError(f"{source}: missing range. Add a [range] table that says where the lidar is mounted.")
        return robot
    if robot.hexapod is None:
        raise InputError(f"{source}: range: only a hexapod can use a range sensor. Remove that table.")
    if robot.channels.get(SCAN, SCAN_CHANNEL).width != SCAN_CHANNEL.width:
        raise InputError(f"{source}: channels.{SCAN}: a range sensor has {SCAN_CHANNEL.width} beams. Remove it.")
    return replace(robot, range=sensor, channels={SCAN: SCAN_CHANNEL} | robot.channels)


def with_records(robot: Robot, source: object) -> Robot:
    """A stored robot, fit to be driven. Raises InputError if the package of one of its devices is missing."""
    return replace(robot, **_devices(asdict(robot), source))


def _devices(raw: dict[str, Any], source: object) -> dict[str, Any]:
    """The devices' tables, each checked by its family's record."""

    def named(key: str, kind: type[Family]) -> dict[str, Family]:
        tables = _table(raw.get(key, {}), f"{source}: {key}")
        return {name: read_table(table, kind, source, f"{key}.{name}") for name, table in tables.items()}

    imu = None if raw.get("imu") is None else read_table(raw["imu"], Imu, source, "imu")
    return {"buses": named("buses", Bus), "sensors": named("sensors", Sensor), "imu": imu}


def _flatten(text: str, path: Path) -> dict[str, Any]:
    """Apply `base` and `joint_defaults`, so that the result stands alone."""
    raw = respell(parse_toml(text, path), [*Robot.__struct_fields__, "base", "joint_defaults"], "key", path)
    check_version(raw, FORMAT_VERSION, path)
    base: dict[str, Any] = {}
    if "base" in raw:
        base_path = SHIPPED / f"{match_name(str(raw.pop('base')), shipped_robots(), 'robot', f'{path}: base')}.toml"
        base = _flatten(read_text(base_path), base_path)

    def joint_table(table: object, key: str) -> dict[str, Any]:
        return respell(_table(table, f"{path}: {key}"), Joint.__struct_fields__, "key", f"{path}: {key}")

    defaults = joint_table(raw.pop("joint_defaults", {}), "joint_defaults")
    own = _table(raw.pop("joints", {}), f"{path}: joints")
    if len(own) > MAX_JOINTS:
        raise InputError(f"{path}: joints: {len(own)} joints, and the limit is {MAX_JOINTS}.")
    inherited = base.get("joints") or {name: {} for name in own}
    if len({name.casefold() for name in own}) < len(own):
        raise InputError(f"{path}: joints: two names differ only in letter case. Rename one.")
    own = respell(own, inherited, "joint", f"{path}: joints")
    joints = {name: inherited[name] | defaults | joint_table(own.get(name, {}), f"joints.{name}") for name in inherited}
    if shipped_chain := _shipped_chain(raw.get("model"), joints):
        base["chain"] = shipped_chain
    if "chain" in raw and "chain" in base:
        base["chain"]["model"] = None  # what the file says of its chain holds for any model
    return _overlay(base, raw) | {"joints": joints}


def _reshapes_legs(robot: Robot) -> bool:
    """A hexapod of other dimensions is not the one that the shipped chain describes."""
    if not (robot.hexapod and robot.chain and robot.chain.model == "hexapod"):
        return False
    path = SHIPPED / "hexapod.toml"
    shipped = convert(parse_toml(read_text(path), path)["hexapod"], Hexapod, path)
    return replace(robot.hexapod, damping_nm_s_rad=shipped.damping_nm_s_rad) != shipped


def _shipped_chain(model: object, joints: Iterable[str]) -> dict[str, Any] | None:
    """The chain of a shipped model, if the robot has its joints."""
    for path in (SHIPPED / "chains").glob("*.toml"):
        if path.stem == str(model).casefold():
            chain: dict[str, Any] = parse_toml(read_text(path), path)["chain"]
            if {link.get("follows", link["name"]).casefold() for link in chain["links"]} <= set(
                map(str.casefold, joints)
            ):
                return chain | {"model": path.stem}
    return None


def _table(value: object, where: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(
            f"{where}: expected a table. Write it as `{{ key = value, ... }}`, or under its own [heading]."
        )
    return value


def _overlay(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    spelling = {key.casefold(): key for key in base}
    for typed_key, value in own.items():
        key = spelling.pop(typed_key.casefold(), typed_key)
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _overlay(base[key], value) if both_tables else value
    return merged


def _check_joint(joint: Joint, where: str) -> None:
    low_rad, high_rad = joint.range_rad
    if low_rad >= high_rad:
        raise InputError(f"{where}.range_rad: {low_rad} is not below {high_rad}. Write [lowest, highest].")
    for key, pose_rad in (("rise_rad", joint.rise_rad), ("rest_rad", joint.lowered_rad)):
        if not low_rad <= pose_rad <= high_rad:
            raise InputError(f"{where}.{key}: {pose_rad} is outside range_rad. Use {low_rad} to {high_rad}.")
