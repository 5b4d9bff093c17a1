"""The manifest: what a network expects, and what its outputs mean. docs/policies.md describes each key."""

from typing import Annotated, Final, Literal

from msgspec import Meta, field

from gaitd.kernels.schema.body import Angle, NonNegative, Positive, Section
from gaitd.kernels.schema.channels import BUILT_IN, Channel, Declared
from gaitd.policies.moves import MAX_MOVE_S, Gate, Keyframe, Move, Moves

FORMAT_VERSION: Final = 1
METADATA_KEY = "gaitd_manifest"  # an ONNX file may carry its manifest's TOML under this key
MAX_WIDTH = 1 << 16
MAX_CLIP_BYTES = 16 << 20

Range = tuple[float, float]
Numbers = float | tuple[float, ...]  # one for all, or one each
Names = Annotated[tuple[str, ...], Meta(min_length=1, max_length=256)]
Frames = Annotated[int, Meta(ge=1, le=1000)]
Fill = Literal["first_frame", "zeros"]
Point = tuple[float, float, float]
Cycles = Annotated[float, Meta(ge=-1, le=1)]


class Manifest(Section, frozen=True, kw_only=True, tag_field="kind"):
    """What every kind of manifest has."""

    version: Literal[1]
    network: str | None = None  # an ONNX file, relative to the manifest
    network_sha256: str | None = None  # of that file, followed by its weight files, an encoder and a clip


class PolicyJoint(Section, frozen=True, kw_only=True):
    name: str
    default_rad: Angle = 0.0
    kp: Positive | None = None  # the robot file's, if absent
    kd: NonNegative | None = None


class Commands(Section, frozen=True, kw_only=True):
    """The speeds that the network was trained for."""

    forward_m_s: Range
    left_m_s: Range
    yaw_rad_s: Range
    usual: tuple[Positive, Positive, Positive] | None = None  # the most on each axis that gaitd asks for by itself
    kick_m: tuple[Positive, Positive] = (1.0, 10.0)  # the shortest and the longest kick, if it has the ball inputs


NO_COMMANDS = Commands(forward_m_s=(0.0, 0.0), left_m_s=(0.0, 0.0), yaw_rad_s=(0.0, 0.0))
Joints = Annotated[tuple[PolicyJoint, ...], Meta(min_length=1, max_length=256)]
Balance = dict[str, Annotated[float, Meta(ge=-5, le=5)]]  # by joint: radians for each radian of pitch too far forward


class KeyframesManifest(Manifest, frozen=True, kw_only=True, tag="keyframes"):
    joints: Joints
    moves: Moves
    balance: Balance = field(default_factory=dict)


class SweepManifest(Manifest, frozen=True, kw_only=True, tag="sweep"):
    joints: Names | None = None  # all of them, if absent
    seconds: Annotated[float, Meta(ge=3, le=MAX_MOVE_S)] = 120.0
    amplitude_rad: Annotated[float, Meta(ge=0.01, le=0.2)] = 0.08

    @property
    def moves(self) -> Moves:
        """One, which can always be left. It needs no pose."""
        keyframes, corridor = (Keyframe(seconds=self.seconds, pose_rad=()),), (Gate(at_s=0),)
        return (Move(keyframes=keyframes, corridor=corridor, abortable_s=self.seconds, on_feet=False),)


class Action(Section, frozen=True, kw_only=True):
    """target = clip(offset_rad + scale * clip(output)), then the low-pass filter, then the rate limit."""

    scale: Numbers
    joints: Names | None = None
    offset_rad: Numbers | None = None  # each joint's default_rad, if absent
    clip: Range | None = None
    clip_each: tuple[Range, ...] | None = None
    target_clip_rad: tuple[Range, ...] | None = None
    low_pass: Annotated[float, Meta(ge=0, lt=1)] = 0.0  # the weight of the last target in the next
    max_rate_rad_s: Positive | tuple[Positive, ...] | None = None
    output: str | None = None  # the tensor's name, for a graph with several


class Clock(Section, frozen=True, kw_only=True):
    frequency_hz: Annotated[float, Meta(gt=0, le=20)]
    standing: Literal["zero", "hold", "run"]
    offsets: Annotated[tuple[Cycles, ...], Meta(min_length=1, max_length=8)] = (0.0,)
    start: Cycles = 0.0
    standing_phase: Cycles = 0.0  # what every phase shows under "hold"
    double_support: Cycles = 0.0  # and half a cycle later
    min_command: NonNegative = 0.0  # a smaller command counts as standing
    max_frequency_offset_hz: NonNegative = 0.0  # above zero, the network has one more output


class History(Section, frozen=True, kw_only=True):
    """The first three have no default, because a wrong one topples the robot with no error."""

    layout: Literal["per_term", "per_frame"]
    order: Literal["oldest_first", "newest_first"]
    fill: Fill
    frames: Frames = 1


class Term(Section, frozen=True, kw_only=True):
    """input = scale * clip(signal - offset), or clip(scale * (signal - offset)) with scale_first."""

    term: str
    joints: Names | None = None
    offset: Numbers | None = None
    scale: Numbers = 1.0
    clip: Range | None = None
    scale_first: bool = False
    frames: Frames | None = None
    fill: Fill | None = None
    input: str | None = None  # the tensor's name, for a graph with several
    places: Annotated[tuple[Annotated[int, Meta(ge=0)], ...], Meta(min_length=1, max_length=256)] | None = None
    # These act on the signal, in this order.
    in_range: bool = False  # of the robot's joints
    max_norm: Positive | None = None
    delayed: bool = False
    wave: Literal["sin", "cos"] | None = None
    value: tuple[float, ...] | None = None  # of `constant`
    feet: Names | None = None  # of `contacts`
    params: dict[str, float | str | bool | tuple[float, ...]] = field(default_factory=dict)  # of a plug-in


Terms = Annotated[tuple[Term, ...], Meta(min_length=1, max_length=256)]


class Encoder(Section, frozen=True, kw_only=True):
    """A network that runs first. Its output is the term `latent`."""

    network: str
    width: Annotated[int, Meta(ge=1, le=MAX_WIDTH)]
    observations: Terms
    output: str | None = None


class Hinge(Section, frozen=True, kw_only=True):
    joint: str
    axis: Point
    anchor_m: Point


class Site(Section, frozen=True, kw_only=True):
    """A frame on one of the robot's links. All of it is in the body's frame, with every joint at zero."""

    position_m: Point = (0.0, 0.0, 0.0)
    quat_wxyz: tuple[float, float, float, float] = (1.0, 0.0, 0.0, 0.0)
    hinges: Annotated[tuple[Hinge, ...], Meta(max_length=16)] = ()  # from the body out to it


class Reference(Section, frozen=True, kw_only=True):
    """A recorded motion, which the `reference_` terms show. It is eased from a stand, and back to one."""

    clip: str  # a .npy file, relative to the manifest
    anchor: Site = field(default_factory=Site)  # the link whose pose it holds
    ease_s: Annotated[float, Meta(ge=0.2, le=3)] = 1.0
    max_tilt_error_rad: Annotated[float, Meta(gt=0, le=3.2)] = 0.8


class Example(Section, frozen=True, kw_only=True):
    """An input and the trainer's own output for it. Examples run in order, from zero recurrent state."""

    input: tuple[float, ...]
    output: tuple[float, ...]


class NetworkManifest(Manifest, frozen=True, kw_only=True, tag="network"):
    period_s: Annotated[float, Meta(ge=0.001, le=0.1)]
    joints: Joints
    commands: Commands | None = None  # only a skill has none
    action: Action
    observations: Terms
    clock: Clock | None = None
    history: History | None = None
    state: dict[str, str] = field(default_factory=dict)  # recurrent input -> output, beyond the X_in -> X_out pairs
    initial_state: dict[str, Numbers] = field(default_factory=dict)  # by recurrent input, where it is not zero
    encoder: Encoder | None = None
    site: Site | None = None  # where training read the `site_` terms
    reference: Reference | None = None
    examples: Annotated[tuple[Example, ...], Meta(max_length=1000)] = ()
    channels: Declared = field(default_factory=dict)
    moves: Moves = ()  # they make it a skill
    balance: Balance = field(default_factory=dict)

    @property
    def all_terms(self) -> tuple[Term, ...]:
        return self.observations + (self.encoder.observations if self.encoder else ())

    @property
    def all_channels(self) -> dict[str, Channel]:
        """Those that it declares, and the built-in one that a term may bring."""
        has_ball = any(term.term.strip().lower() == "ball" for term in self.all_terms)
        return self.channels | ({"ball": BUILT_IN["ball"]} if has_ball else {})

    @property
    def has_frequency_offset(self) -> bool:
        return self.clock is not None and self.clock.max_frequency_offset_hz > 0

    @property
    def action_joints(self) -> tuple[str, ...]:
        return self.action.joints or tuple(joint.name for joint in self.joints)

    @property
    def output_width(self) -> int:
        return len(self.action_joints) + self.has_frequency_offset
