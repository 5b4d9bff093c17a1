"""The moves of a skill, as its manifest gives them. docs/skills.md describes each key."""

import math
from typing import Annotated, Literal

from msgspec import Meta

from gaitd.kernels.schema.body import Angle, NonNegative, Section
from gaitd.kernels.schema.errors import InputError

MAX_MOVE_S = 600.0
MAX_COMMITTED_S = 8.0  # which keeps a shutdown within the service's stop timeout
MAX_TILT_RAD = 1.5  # of a body that is on its feet
ANY = (-math.pi, math.pi)

Posture = Literal["standing", "face_down", "face_up", "left_side", "right_side"]
Angles = tuple[Angle, Angle]


class Keyframe(Section, frozen=True, kw_only=True):
    seconds: Annotated[float, Meta(ge=0.1, le=MAX_MOVE_S)]  # from the last pose to this one
    pose_rad: Annotated[tuple[Angle, ...], Meta(max_length=256)]  # for each of the manifest's joints
    pitch_rad: Angle | None = None  # of the body, which the joints in `balance` then correct toward


class Gate(Section, frozen=True, kw_only=True):
    """The attitudes that are allowed at one moment. Between gates, the limits change evenly."""

    at_s: NonNegative
    pitch_rad: Angles = ANY
    roll_rad: Angles = ANY


class Move(Section, frozen=True, kw_only=True):
    """The keyframes, and then the network."""

    starts: Posture = "standing"
    then: Literal["stand", "power_off", "next_move"] = "stand"
    keyframes: Annotated[tuple[Keyframe, ...], Meta(max_length=1000)] = ()
    network_s: Annotated[float, Meta(ge=0, le=MAX_MOVE_S)] = 0.0
    corridor: Annotated[tuple[Gate, ...], Meta(max_length=1000)] = ()  # the robot file's max_tilt_rad, if absent
    abortable_s: NonNegative | None = None  # after this it runs to its end, whatever is asked
    on_feet: bool = True  # so that no load on them means a lift

    @property
    def keyframes_s(self) -> float:
        return sum(keyframe.seconds for keyframe in self.keyframes)

    @property
    def seconds(self) -> float:
        return self.keyframes_s + self.network_s

    @property
    def stays_up(self) -> bool:
        return self.starts == "standing" and self.then == "stand" and self.on_feet

    @property
    def commits_at_s(self) -> float:
        if self.abortable_s is not None:
            return self.abortable_s
        return math.inf if self.stays_up else 0.0


Moves = Annotated[tuple[Move, ...], Meta(max_length=5)]


def check_moves(moves: Moves, n_joints: int, has_network: bool, source: str, has_clip: bool = False) -> None:
    if len({move.starts for move in moves}) < len(moves):
        raise InputError(f"{source}: moves: two of them start alike. Give one for each posture.")
    for place, move in enumerate(moves):
        if fault := _fault_of(move, n_joints, has_network, has_clip):
            raise InputError(f"{source}: moves[{place}]: {fault}")


def _fault_of(move: Move, n_joints: int, has_network: bool, has_clip: bool) -> str | None:
    times_s = [gate.at_s for gate in move.corridor]
    if move.network_s and not has_network:
        return "keyframes have no network. Remove network_s."
    if not 0 < move.seconds <= MAX_MOVE_S:
        return f"it takes {move.seconds:g} s. Give keyframes or network_s, for {MAX_MOVE_S:g} s at most."
    if move.seconds - move.commits_at_s > MAX_COMMITTED_S:
        return f"it could not be stopped for over {MAX_COMMITTED_S:g} s. Shorten it, or raise abortable_s."
    if move.then == "power_off" and move.seconds > MAX_COMMITTED_S + 1e-9:
        return f"a shutdown has to wait for a move that ends in power_off. Shorten it to {MAX_COMMITTED_S:g} s."
    if any(len(keyframe.pose_rad) != n_joints for keyframe in move.keyframes):
        return f"each pose_rad needs {n_joints} angles, in the order of `joints`."
    if not (move.corridor or move.stays_up or has_clip):
        return "it leaves its feet, so max_tilt_rad cannot judge it. Add a corridor."
    if times_s != sorted(times_s) or any(low > high for g in move.corridor for low, high in (g.pitch_rad, g.roll_rad)):
        return "corridor: list the gates in order of at_s, and write each range as [lowest, highest]."
    if move.stays_up and any(abs(end) > MAX_TILT_RAD for g in move.corridor for end in (*g.pitch_rad, *g.roll_rad)):
        return f"corridor: it would go on after a fall. Give each gate both ranges, within {MAX_TILT_RAD:g} rad of 0."
    return None
