"""What an export may leave unsaid. The user gives it with `--set`, or a preset does, and either is printed."""

import json
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from msgspec import field

from gaitd.kernels.schema.body import NonNegative, Positive, Section
from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.files import convert, match_name, parse_toml, read_text
from gaitd.policies.manifest import Names, Range

PRESETS = Path(__file__).parent / "presets"

# Never a list, whose order would be one more thing to get wrong. Keys are names or patterns, and the last one wins.
PerJoint = float | dict[str, float]


class Settings(Section, frozen=True, kw_only=True):
    network: str | None = None
    examples: str | None = None
    robot: str | None = None
    layout: Literal["walk", "ball", "walk_2026", "kick_2026"] | None = None
    motor_names: Names | None = None
    keyframe: str | None = None
    sensor: str | None = None
    anchor: str | None = None
    zeroed_joints: tuple[str, ...] | None = None
    actuated_joints: Names | None = None
    period_s: Positive | None = None
    kp: PerJoint | None = None
    kd: PerJoint | None = None
    default_rad: PerJoint | None = None
    action_scale: PerJoint | None = None
    action_clip: NonNegative | None = None  # 0 for none
    observation_clip: NonNegative | None = None
    forward_m_s: Range | None = None
    left_m_s: Range | None = None
    yaw_rad_s: Range | None = None
    gait_period_s: Positive | None = None
    clock_standing: Literal["zero", "hold", "run"] | None = None
    clock_min_command: NonNegative | None = None
    history_layout: Literal["per_term", "per_frame"] | None = None
    terms: dict[str, str] | None = None
    term_scales: dict[str, float] | None = None
    max_torque_nm: PerJoint | None = None
    max_speed_rad_s: PerJoint | None = None
    lie_down: bool | None = None


class Preset(Section, frozen=True, kw_only=True):
    defaults: Settings
    robots: dict[str, Settings] = field(default_factory=dict)
    variants: dict[str, Settings] = field(default_factory=dict)


TEXT_KEYS = (
    "network",
    "examples",
    "robot",
    "layout",
    "keyframe",
    "sensor",
    "anchor",
    "clock_standing",
    "history_layout",
    "terms",
)
HINTS = {
    "motor_names": '["first_motor", "second_motor", ...]',
    "actuated_joints": '["first_joint", "second_joint", ...]',
    "sensor": "NAME",
    "anchor": "LINK",
    "term_scales": "{ base_ang_vel = 0.25, dof_pos = 1, ... }",
    "default_rad": '{ "*" = 0, "*knee*" = 0.6 }',
    "kp": '{ "*" = 40, "*knee*" = 100 }',
    "kd": '{ "*" = 1, "*knee*" = 2 }',
} | dict.fromkeys(("forward_m_s", "left_m_s", "yaw_rad_s"), "[-0.5, 0.5]")


def load_preset(name: str) -> Preset:
    path = PRESETS / f"{name}.toml"
    return convert(parse_toml(read_text(path), path), Preset, path)


def parse_settings(pairs: Iterable[str]) -> Settings:
    """Each pair is KEY=VALUE in TOML, except that a word or a path needs no quotes."""
    lines = []
    for pair in pairs:
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals or not value:
            raise InputError(f"--set {pair}: no value. Write it as KEY=VALUE.")
        is_text = key.lower().partition(".")[0] in TEXT_KEYS
        if is_text and not value.startswith(('"', "{")):
            value = json.dumps(value, ensure_ascii=False)
        lines.append(f"{key} = {value}")
    return convert(parse_toml("\n".join(lines), "--set (one line for each)"), Settings, "--set")


def matching(pattern: str, names: Sequence[str]) -> list[str]:
    folded = pattern.strip().casefold()
    return [name for name in names if name.casefold() == folded or fnmatchcase(name.casefold(), folded)]


def by_joint(value: PerJoint, names: Sequence[str], where: str) -> dict[str, float]:
    if not isinstance(value, Mapping):
        return dict.fromkeys(names, value)
    chosen: dict[str, Any] = {}
    for pattern, number in value.items():
        chosen |= dict.fromkeys(matching(pattern, names) or [match_name(pattern, names, "joint", where)], number)
    return chosen
