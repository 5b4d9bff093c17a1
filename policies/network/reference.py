"""The terms that show a network the motion that it tracks, and the kernel behind them."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.control.reference import Reference
from gaitd.kernels.control.state import RobotState
from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.files import match_name
from gaitd.policies.manifest import NetworkManifest
from gaitd.policies.moves import MAX_COMMITTED_S
from gaitd.policies.network.clip import parse_clip
from gaitd.policies.network.site_plan import compile_site
from gaitd.policies.policy import Anatomy

REFERENCE_TERMS = ("reference_joints", "reference_position", "reference_orientation")
SETTLE_S = 0.5  # standing on the reference's network, before a gait takes over


def reference_spans(n_joints: int) -> dict[str, slice]:
    """Of each term, in what the kernel shows."""
    ends = 2 * n_joints, 2 * n_joints + 3, 2 * n_joints + 9
    return dict(zip(REFERENCE_TERMS, map(slice, (0, *ends), ends), strict=False))


def playing_s(n_frames: int, period_s: float, ease_s: float) -> float:
    return round(n_frames * period_s + 2 * ease_s + SETTLE_S, 6)


def build_reference(
    manifest: NetworkManifest,
    file: bytes | None,
    anatomy: Anatomy,
    state: RobotState,
    terms: Collection[str],
    shown: NDArray[np.float64],
    source: object,
) -> Reference:
    where, period_s, names = f"{source}: reference", manifest.period_s, list(anatomy.joints)
    if (reference := manifest.reference) is None or file is None:
        raise InputError(f"{where}: its clip is missing. Load it from a manifest file, with the clip beside it.")
    clip = parse_clip(file, len(manifest.joints), f"{where}.clip")
    needed_s = playing_s(len(clip.position_m), period_s, reference.ease_s)
    if [(move.starts, move.then, abs(move.network_s - needed_s) < period_s) for move in manifest.moves] != [
        ("standing", "stand", True)
    ]:
        raise InputError(
            f"{where}: its clip and easing take {needed_s:g} s. Give one move that starts and ends standing, "
            f"with network_s = {needed_s:g}."
        )
    exits = clip.exits(period_s)
    waits_s = period_s * (exits - np.arange(len(exits)))
    if waits_s.max() + reference.ease_s + SETTLE_S > MAX_COMMITTED_S:
        raise InputError(
            f"{where}: from {waits_s.argmax() * period_s:.1f} s, its clip is off its feet for {waits_s.max():.1f} s, "
            f"so it could not be stopped within {MAX_COMMITTED_S:g} s. Cut the motion, or have it stand in between."
        )
    standing = RobotState(len(names))
    standing.joint_pos_rad = [joint.rise_rad for joint in anatomy.joints.values()]
    return Reference(
        state,
        clip.table,
        exits,
        standing,
        [names.index(match_name(joint.name, names, "joint", where)) for joint in manifest.joints],
        *compile_site(reference.anchor, names, f"{where}.anchor"),
        shown.reshape(state.batch, -1),
        period_s=period_s,
        ease_ticks=round(reference.ease_s / period_s),
        uses_position="reference_position" in terms,
    )
