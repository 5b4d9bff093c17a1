"""Turn the keyframes that were found into a move, with a corridor and an abortable_s measured from its good tries."""

import math

import numpy as np
from msgspec.structs import replace

from gaitd.policies.moves import Gate, Keyframe, Move
from gaitd.policies.skills.keyframes import attitude_rad
from gaitd.runtime.control.motion_generator import HAND_OVER_S
from gaitd.sim_bridge.batch.simulator import Flags
from gaitd.sim_bridge.skills.limbs import Limbs
from gaitd.sim_bridge.skills.outlines import Outline
from gaitd.sim_bridge.skills.starts import SIDES
from gaitd.sim_bridge.skills.tries import PERIOD_S, Trace

GATE_S = 0.4
# Leaving a corridor cuts the power. That spares a get-up a fall from higher up, but can only make a lie-down harder.
MARGIN_RAD = {"stand": 0.3, "power_off": 0.45}
UNTANGLE_S = 1.2  # in which a fallen robot may pass through any attitude
LOW = 0.2  # of the head's standing height, for the head and the weight. From below it, going limp is gentle
UPRIGHT = 0.94  # likewise. Above it, the gait can take over again
SWAY_RAD, SWAY_AHEAD_S = 0.09, 0.15  # about where the health monitor finds a new policy disturbed


def measured_move(outline: Outline, keyframes: list[Keyframe], trace: Trace, good: Flags, height_m: float) -> Move:
    ticks = round(outline.seconds / PERIOD_S)
    pitch_rad, roll_rad = (angles.T[:ticks, good] for angles in attitude_rad(trace.quat_wxyz))
    head, weight = (points_m[:ticks, good, 2] / height_m for points_m in (trace.head_m, trace.weight_m))
    if outline.starts == "standing":
        lean_rad = pitch_rad - pitch_rad[0] + SWAY_AHEAD_S * np.gradient(pitch_rad, PERIOD_S, axis=0)
        committed = (head < UPRIGHT * head[0]) | (np.abs(lean_rad) > SWAY_RAD)
        committed[: round(HAND_OVER_S / PERIOD_S)] = False  # a try starts with a jolt, where the daemon blends
    else:
        committed = np.maximum(head, weight) > np.maximum(LOW, np.maximum(head, weight)[:15].max(axis=0) + 0.02)
    abortable_s = round(PERIOD_S * int(np.argmax([*(committed.mean(axis=1) > 0.1), True])), 2)

    def gate(at_s: float) -> Gate:
        near = slice(max(round((at_s - GATE_S) / PERIOD_S), 0), round((at_s + GATE_S) / PERIOD_S))
        pitch, roll = (
            (round(float(low), 2), round(float(high), 2))
            for low, high in ((each[near].min() - margin_rad, each[near].max() + margin_rad) for each in angles_rad)
        )
        return Gate(at_s=round(at_s, 2), pitch_rad=pitch, roll_rad=roll)

    # A roll stays on the floor, so no attitude is a failure. Where it ends decides which move follows.
    corridor = [] if outline.starts == "standing" else [Gate(at_s=round(UNTANGLE_S - GATE_S, 2))]
    if outline.then != "next_move":
        margin_rad, angles_rad = MARGIN_RAD[outline.then], (pitch_rad, np.c_[roll_rad, -roll_rad])
        first = round(UNTANGLE_S / GATE_S) * (outline.starts != "standing")
        corridor += [
            gate(min(n * GATE_S, outline.seconds)) for n in range(first, math.ceil(outline.seconds / GATE_S) + 1)
        ]
    return Move(
        starts=outline.starts,
        then=outline.then,
        abortable_s=abortable_s,
        keyframes=tuple(keyframes),
        corridor=tuple(corridor),
    )


def on_other_side(move: Move, limbs: Limbs) -> Move:
    """The roll from one side, given that from the other."""
    poses_rad = limbs.within_range(limbs.mirrored(np.array([key.pose_rad for key in move.keyframes]))).round(3) + 0.0
    keyframes = (
        replace(key, pose_rad=tuple(pose)) for key, pose in zip(move.keyframes, poses_rad.tolist(), strict=True)
    )
    return replace(move, starts=SIDES[move.starts == SIDES[0]], keyframes=tuple(keyframes))
