"""The metadata that mjlab and BeyondMimic write: lists joined by commas, and inner lists by semicolons."""

import re
from collections.abc import Sequence
from typing import Any

from gaitd.kernels.schema.files import match_name
from gaitd.policies.importers import tracking
from gaitd.policies.importers.job import Job, Table, bounds, uses_clock
from gaitd.policies.importers.sites import read_as_mjlab
from gaitd.policies.manifest import NetworkManifest, Site
from gaitd.policies.network.clip import Clip
from gaitd.policies.network.graph import Graph

MAX_ENTRIES = 256  # as many joints or terms as a manifest takes


def trainer_of(graph: Graph) -> str:
    return "BeyondMimic" if "observation_history_lengths" in graph.metadata and tracking.tracks(graph) else "mjlab"


def translate(job: Job, graph: Graph) -> NetworkManifest:
    preset, trainer = job.start_preset("mjlab"), trainer_of(graph)
    if tracks := tracking.tracks(graph):
        job.add_preset("mjlab.tracking", preset.variants["tracking"])
    every = _texts(job, graph, "joint_names")
    kp, kd, default_rad = (_flat(job, graph, key) for key in ("joint_stiffness", "joint_damping", "default_joint_pos"))
    if len(default_rad) != len(every):
        raise job.refuse(f"default_joint_pos has {len(default_rad)} values for {len(every)} joints. Export it again.")
    names = every if len(kp) == len(every) else _actuated(job, every, len(kp))
    scale = _flat(job, graph, "action_scale")
    observations, layout = _observations(job, graph)
    job.assume(f"{trainer} rounds its metadata to three decimals")
    job.assume("every actuated joint is observed and driven, and actions are added to the default pose")
    period_s = job.value("period_s")
    purpose = _tracking(job, graph, every, names, period_s) if tracks else {"commands": job.commands()}
    return job.manifest(
        **purpose,
        period_s=period_s,
        joints=job.joints(names, [default_rad[every.index(name)] for name in names], kp, kd),
        action={
            "scale": job.per_joint("action_scale", names, scale[0] if len(scale) == 1 else scale),
            "clip": job.symmetric("action_clip"),
        },
        observations=observations,
        clock=job.clock(None) if uses_clock(observations) else None,
        site=read_as_mjlab(job, observations) if trainer == "mjlab" else None,
        history={"layout": layout, "order": "oldest_first", "fill": "first_frame"},
    )


def _tracking(job: Job, graph: Graph, every: Sequence[str], names: Sequence[str], period_s: float) -> Table:
    """The first of the tracked links is the robot's root, since a reset puts the robot there."""
    links = _texts(job, graph, "body_names")
    link = match_name(
        job.value("anchor", graph.metadata.get("anchor_body_name")), links, "tracked link", f"{job.source}: anchor"
    )
    shapes = {"joint_pos": (len(every),), "joint_vel": (len(every),), "body_pos_w": (len(links), 3)}
    shapes |= {"body_quat_w": (len(links), 4), "body_ang_vel_w": (len(links), 3)}
    pos_rad, vel_rad_s, positions_m, quats, gyros_rad_s = tracking.tabulate(job, graph, shapes)
    place, joints = links.index(link), [every.index(name) for name in names]
    quats = tracking.with_w_first(job, quats, gyros_rad_s, period_s)
    clip = Clip(pos_rad[:, joints], vel_rad_s[:, joints], positions_m[:, place], quats[:, place])
    anchor = tracking.find_anchor(job, link, names) if place else Site()
    table = tracking.as_skill(job, graph, clip, link, anchor, period_s)
    tracking.check_anchor(job, clip, link, anchor, names, quats[:, 0])
    return table


def described_joints(job: Job, graph: Graph) -> dict[str, list[Any]]:
    """What another file about this network must agree with. Nothing for a robot with passive joints."""
    keys = {"kp": "joint_stiffness", "kd": "joint_damping", "default_rad": "default_joint_pos"}
    if not all(graph.metadata.get(key) for key in ("joint_names", *keys.values())):
        return {}
    columns: dict[str, list[Any]] = {name: _flat(job, graph, key) for name, key in keys.items()}
    columns["name"] = _texts(job, graph, "joint_names")
    if set(columns["kp"]) == {1}:  # placeholders
        del columns["kp"], columns["kd"]
    return columns if len({len(column) for column in columns.values()}) == 1 else {}


def _actuated(job: Job, every: Sequence[str], count: int) -> list[str]:
    """The file lists passive joints too, and does not say which they are."""
    if job.given("actuated_joints") is None and job.model and len(job.model.actuated) == count:
        job.assume("the actuated joints are those that have an actuator in the model")
        chosen = job.model.actuated
    else:
        chosen = job.value("actuated_joints")
    actuated = {match_name(name, every, "joint", f"{job.source}: actuated_joints") for name in chosen}
    if len(actuated) != count:
        raise job.refuse(f"it has gains for {count} joints. Name that many in --set actuated_joints.")
    job.passive = [name for name in every if name not in actuated]
    return [name for name in every if name in actuated]


def _observations(job: Job, graph: Graph) -> tuple[list[Table], str]:
    labels = _texts(job, graph, "observation_names")

    def column(what: str, default: list[float], *keys: str) -> list[list[float]]:
        for key in keys:
            if key in graph.metadata:
                rows = _numbers(job, graph, key)
                if len(rows) != len(labels) or any(len(row) != len(default) for row in rows if what != "scale"):
                    raise job.refuse(f"{key} does not fit the {len(labels)} observation terms. Export it again.")
                return rows
        job.assume(f"this {trainer_of(graph)} did not export the terms' {what}, so the stock task's is used: none")
        return [default] * len(labels)

    scales = column("scale", [1.0], "observation_terms_scale")
    clips = column("clip", [-float("inf"), float("inf")], "observation_terms_clip")
    lengths = column("history", [0.0], "observation_terms_history_length", "observation_history_lengths")
    observations = [
        job.term(label, scale=scale, clip=bounds(clip), frames=length or 1)
        for label, scale, clip, [length] in zip(labels, scales, clips, lengths, strict=True)
    ]
    key = "observation_terms_flatten_history_dim"
    flattened = set(_flat(job, graph, key)) if key in graph.metadata else {1.0}
    if len(flattened) > 1 and any(length for [length] in lengths):
        raise job.refuse(f"{key} differs between terms, so they cannot form one input. Train with one setting.")
    return observations, "per_frame" if flattened == {0} else "per_term"


def _texts(job: Job, graph: Graph, key: str) -> list[str]:
    if not graph.metadata.get(key):
        raise job.refuse(f"its mjlab metadata lacks {key}. Export it again.")
    # Early versions wrote an inner list as Python prints it.
    text = re.sub(r"[\[(]([^][()]*)[])]", lambda inner: inner[1].replace(",", ";"), graph.metadata[key])
    if len(entries := text.split(",")) > MAX_ENTRIES:
        raise job.refuse(f"{key} has {len(entries)} entries, and the limit is {MAX_ENTRIES}. Export it again.")
    return [entry.strip() for entry in entries]


def _numbers(job: Job, graph: Graph, key: str) -> list[list[float]]:
    entries = _texts(job, graph, key)
    try:
        return [[float(number) for number in entry.split(";")] for entry in entries]
    except ValueError as error:
        raise job.refuse(f"{key}: {error}. Export it again.") from None


def _flat(job: Job, graph: Graph, key: str) -> list[float]:
    return [number for row in _numbers(job, graph, key) for number in row]
