"""What the exports for motion tracking share: a clip inside the network, which gives one frame for each `time_step`."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from gaitd.kernels.control.reference import anchor_rotations
from gaitd.kernels.control.state import RobotState
from gaitd.kernels.schema.files import match_name
from gaitd.policies.importers.job import Job, Table
from gaitd.policies.importers.model_joints import ModelJoints, known_robots, recognise
from gaitd.policies.manifest import MAX_CLIP_BYTES, Reference, Site
from gaitd.policies.manifest_text import plain
from gaitd.policies.moves import MAX_MOVE_S, Move
from gaitd.policies.network.clip import LOW_SHARE, Clip, Floats, checked
from gaitd.policies.network.graph import Graph
from gaitd.policies.network.reference import playing_s
from gaitd.policies.network.session import open_runtime
from gaitd.policies.network.site_plan import compile_site

CLIP = "clip.npy"
INDEX, ACTIONS = "time_step", "actions"
W_FIRST = [3, 0, 1, 2]
MAX_FRAMES = 60_000
STRIDE = 10
RATE_WITHIN = 0.1
MOVING_RAD_S = 0.2
ANCHOR_WITHIN_RAD = 0.1


def tracks(graph: Graph) -> bool:
    return INDEX in graph.inputs


def tabulate(job: Job, graph: Graph, shapes: Mapping[str, tuple[int, ...]]) -> list[Floats]:
    """These outputs, for every frame. No export says how many there are, but each repeats its last one for ever."""
    if missing := [name for name in (ACTIONS, *shapes) if name not in graph.outputs]:
        raise job.refuse(f"it takes a {INDEX}, but has no output {missing[0]}. Export it with the trainer's exporter.")
    player = graph.computing(shapes)
    if player.inputs.keys() != {INDEX} or INDEX in graph.computing([ACTIONS]).inputs:
        raise job.refuse(f"{INDEX} must give the clip by itself, and have no part in the actions. Write a manifest.")
    try:
        runtime, index = open_runtime(player.file), np.zeros((1, 1), np.float32)

        def frame(place: int) -> list[Floats]:
            index[:] = place
            values = runtime.run(list(shapes), {INDEX: index})
            return [np.reshape(value, shape) for value, shape in zip(values, shapes.values(), strict=True)]

        def is_last(place: int) -> bool:
            return all(a.tobytes() == b.tobytes() for a, b in zip(frame(place), last, strict=True))

        last = frame(1 << 24)
        # A clip may pass through its last pose earlier, so its end is sought from behind, in strides and then singly.
        n_frames = next((place for place in range(MAX_FRAMES, -1, -STRIDE) if not is_last(place)), 0) + STRIDE + 1
        while 1 < n_frames <= MAX_FRAMES and is_last(n_frames - 2):
            n_frames -= 1
        frames = [frame(place) for place in range(n_frames * (n_frames <= MAX_FRAMES))]
    except Exception as error:  # onnxruntime's errors share no base class
        raise job.refuse(
            f"its clip cannot be read for the joints and links it names: {error}. Export it again."
        ) from None
    if not frames:
        raise job.refuse(f"its clip passes the limit of {MAX_FRAMES} frames. Train on a shorter one.")
    return [np.array(column, np.float32) for column in zip(*frames, strict=True)]


def with_w_first(job: Job, quats: Floats, gyros_world_rad_s: Floats, period_s: float) -> Floats:
    """No export says which order its simulator had. Only the right one turns as the angular velocities say."""

    def error(quats_wxyz: Floats) -> float:
        before, after = quats_wxyz[:-1], quats_wxyz[1:]
        turn = before[..., :1] * after[..., 1:] - after[..., :1] * before[..., 1:]
        turn += np.cross(before[..., 1:], after[..., 1:])
        turn *= np.sign((before * after).sum(axis=-1, keepdims=True))
        return float(np.abs(2 * turn / period_s - gyros_world_rad_s[:-1]).sum())

    if is_last := error(quats[..., W_FIRST]) < error(quats) / 2:
        job.assume("the clip's quaternions have w last, since only then do they fit its angular velocities")
    else:
        job.assume("the clip's quaternions have w first")
    return quats[..., W_FIRST] if is_last else quats


def find_anchor(job: Job, link: str, names: Sequence[str], urdf: str | None = None) -> Site:
    known = recognise(ModelJoints(names, ()))
    if job.model is not None:
        links, origin = job.model.links, "the model"
    elif known and link in (preset := known_robots()[known].links or {}):
        links, origin = preset, f"preset robots.{known}"
    else:
        links, origin = job.links_of(urdf) if urdf else {}, "the URDF in the export"
    if not links:
        raise job.refuse(f"it does not say where the link {link} is, whose pose it tracks. Add --model.")
    anchor = links[match_name(link, links, "link", f"{job.source}: the anchor, in {origin}")]
    if math.hypot(*anchor.quat_wxyz[1:3]) > ANCHOR_WITHIN_RAD:
        raise job.refuse(f"the z axis of {link} does not point up, so its tilt cannot be judged. Track another link.")
    hinges = ", ".join(hinge.joint for hinge in anchor.hinges)
    job.assume(f"{link} is {f'beyond {hinges}' if hinges else 'fixed to the body'} (from {origin})")
    return anchor


def check_anchor(job: Job, clip: Clip, link: str, anchor: Site, names: Sequence[str], root_wxyz: Floats) -> None:
    """The clip's root and joints must give its anchor's orientation, or else the joints or the model are others."""

    def rotations(quat_wxyz: Floats, site: Site) -> NDArray[np.float64]:
        state = RobotState(len(names), len(quat_wxyz))
        state.quat_wxyz, state.joint_pos_rad = quat_wxyz, clip.joint_pos_rad
        return anchor_rotations(state, *compile_site(site, names, f"{job.source}: the anchor {link}"))

    traces = (rotations(root_wxyz, anchor) * rotations(clip.quat_wxyz, Site())).sum(axis=(1, 2))
    error_rad = np.quantile(np.arccos(np.clip((traces - 1) / 2, -1, 1)), 0.95)
    if not error_rad < ANCHOR_WITHIN_RAD:
        raise job.refuse(
            f"in its clip, {link} is {math.degrees(error_rad):.0f} degrees from where the root and the joints put it. "
            "Give the model that it was trained on with --model, and check the motion's order of joints and links."
        )


def as_skill(job: Job, graph: Graph, clip: Clip, link: str, anchor: Site, period_s: float) -> Table:
    """The manifest's reference and its move. The job is left with the clip, and with the network without it."""
    n_frames, reference = len(checked(clip, job.source).position_m), Reference(clip=CLIP, anchor=anchor)
    job.assume(
        f"the clip of {link} has {n_frames} frames, one for each tick: {n_frames * period_s:g} s at {1 / period_s:g} Hz"
    )
    _check_rate(job, clip, period_s)
    seconds, job.clip = playing_s(n_frames, period_s, reference.ease_s), clip.to_bytes()
    if seconds > MAX_MOVE_S or len(job.clip) > MAX_CLIP_BYTES:
        raise job.refuse(
            f"its clip passes the limit of {MAX_MOVE_S:g} s or of {MAX_CLIP_BYTES >> 20} MiB. Train on a shorter one."
        )
    heights_m = clip.position_m[:, 2]
    if not clip.is_up[[0, -1]].all() or heights_m[0] < LOW_SHARE * np.median(heights_m):
        raise job.refuse("its clip must start and end upright, for a gait to hand over and back. Cut or extend it so.")
    move = Move(network_s=seconds)
    if not clip.is_on_feet.all():
        job.assume("the clip leaves its feet, so a lift is not noticed while it plays")
        move = Move(network_s=seconds, on_feet=False, abortable_s=seconds)
    job.graph = graph.computing([ACTIONS])
    return {"reference": plain(reference), "moves": [plain(move)]}


def _check_rate(job: Job, clip: Clip, period_s: float) -> None:
    """Its velocities tell the rate that it was recorded at."""
    steps_rad = (clip.joint_pos_rad[2:] - clip.joint_pos_rad[:-2]) / 2
    moving = np.abs(speeds_rad_s := clip.joint_vel_rad_s[1:-1]) > MOVING_RAD_S
    own_s = float(np.median(steps_rad[moving] / speeds_rad_s[moving])) if moving.any() else period_s
    if abs(own_s / period_s - 1) > RATE_WITHIN and job.given("period_s") is None:
        raise job.refuse(
            f"its clip's velocities fit frames {own_s:.3g} s apart, and the period is taken to be {period_s:g} s. "
            "Give training's control period with --set period_s=SECONDS."
        )
