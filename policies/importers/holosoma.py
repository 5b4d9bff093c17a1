"""The metadata that holosoma writes into its ONNX files: JSON under each key, and more of it in each version."""

import json
import math
import re
from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Meta

from gaitd.kernels.schema.body import NonNegative, Positive, Section
from gaitd.kernels.schema.files import convert
from gaitd.policies.importers import tracking
from gaitd.policies.importers.foreign import dig, pick
from gaitd.policies.importers.job import Job, Table, bounds, uses_clock
from gaitd.policies.importers.model_joints import ModelJoints, recognise
from gaitd.policies.importers.settings import matching
from gaitd.policies.manifest import Names, NetworkManifest, Numbers, Range
from gaitd.policies.network.clip import Clip
from gaitd.policies.network.graph import Graph

OWN_TERMS = tuple(f"holosoma.managers.observation.terms.{task}:" for task in ("locomotion", "wbt"))


class Metadata(Section, frozen=True, kw_only=True):
    dof_names: Names
    kp: tuple[float, ...]
    kd: tuple[float, ...]
    command_ranges: dict[str, Range | None] | None = None
    action_scale: Numbers | None = None
    observation_layout: tuple[dict[str, Any], ...] | None = None
    observation_clip: Positive | None = None
    experiment_config: dict[str, Any] | None = None
    robot_urdf: str | None = None


class Observation(Section, frozen=True, kw_only=True):
    name: str
    func: str | None = None
    scale: Numbers = 1.0
    clip: Range | None = None
    history_length: Annotated[int, Meta(ge=0)] = 1


class Control(Section, frozen=True, kw_only=True):
    control_type: str = "P"
    action_scale: float | None = None
    clip_actions: bool = True
    action_clip_value: NonNegative | None = None
    action_scales_by_effort_limit_over_p_gain: bool = False


class Timing(Section, frozen=True, kw_only=True):
    fps: Positive | None = None
    control_decimation: Positive | str | None = None  # physics steps, or a rate such as "50Hz" or ">50Hz"


class Gait(Section, frozen=True, kw_only=True):
    gait_period: Positive | None = None
    stand_phase_value: float = math.pi


def translate(job: Job, graph: Graph) -> NetworkManifest:
    preset = job.start_preset("holosoma")
    metadata = pick(job, _parse(job, graph), Metadata, "metadata")
    names, config = metadata.dof_names, metadata.experiment_config
    for robot, settings in preset.robots.items():
        patterns = settings.default_rad if isinstance(settings.default_rad, dict) else {}
        if recognise(job.model or ModelJoints(names, ())) == robot and all(matching(own, names) for own in patterns):
            job.add_preset(f"holosoma.{robot}", settings)
    if tracks := tracking.tracks(graph):
        job.add_preset("holosoma.tracking", preset.variants["tracking"])
    efforts = dig(config, "robot", "dof_effort_limit_list") or []
    job.rate(names, convert(efforts, list[float], f"{job.source}: dof_effort_limit_list"))
    control = pick(job, dig(config, "robot", "control") or {}, Control, "robot.control")
    if control.control_type != "P":
        raise job.refuse(f"its control_type is {control.control_type}, and gaitd sends positions. Train it with P.")
    timing = pick(job, dig(config, "simulator", "config", "sim") or {}, Timing, "simulator.config.sim")
    gait = pick(job, dig(config, "command", "setup_terms", "locomotion_gait", "params") or {}, Gait, "locomotion_gait")
    observations = _observations(job, metadata)
    clock = None
    if uses_clock(observations):  # a phase for each foot, which is highest at 0
        standing_phase = gait.stand_phase_value / math.tau % 1
        clock = job.clock(gait.gait_period, offsets=(0.0, 0.5), standing_phase=standing_phase, double_support=0.25)
    ranges = [(metadata.command_ranges or {}).get(key) for key in ("lin_vel_x", "lin_vel_y", "ang_vel_yaw")]
    period_s = job.value("period_s", None if job.given("period_s") else _period_s(job, timing))
    return job.manifest(
        **(_tracking(job, graph, metadata, period_s) if tracks else {"commands": job.commands(ranges)}),
        period_s=period_s,
        joints=job.joints(names, _default_pose(job, names, config), metadata.kp, metadata.kd),
        action={
            "scale": job.per_joint("action_scale", names, _action_scale(job, metadata, control)),
            "clip": job.symmetric("action_clip", control.action_clip_value if control.clip_actions else 0),
        },
        observations=observations,
        clock=clock,
        history={"layout": "per_term", "order": "oldest_first", "fill": "zeros"},
    )


def _tracking(job: Job, graph: Graph, metadata: Metadata, period_s: float) -> Table:
    names = metadata.dof_names
    motion = dig(metadata.experiment_config, "command", "setup_terms", "motion_command", "params", "motion_config")
    named = convert(dig(motion, "body_name_ref") or [], list[str], f"{job.source}: body_name_ref")
    link = job.value("anchor", named[0] if named else None)
    shapes = {"joint_pos": (len(names),), "joint_vel": (len(names),), "ref_pos_xyz": (3,), "ref_quat_xyzw": (4,)}
    pos_rad, vel_rad_s, position_m, quat_xyzw = tracking.tabulate(job, graph, shapes)
    job.assume("the clip's quaternions have w last, as the name ref_quat_xyzw says")
    clip = Clip(pos_rad, vel_rad_s, position_m, quat_xyzw[:, tracking.W_FIRST])
    anchor = tracking.find_anchor(job, link, names, metadata.robot_urdf)
    return tracking.as_skill(job, graph, clip, link, anchor, period_s)


def _parse(job: Job, graph: Graph) -> Table:
    parsed = {}
    for key in graph.metadata.keys() & set(Metadata.__struct_fields__):
        try:
            parsed[key] = json.loads(graph.metadata[key])
        except (ValueError, RecursionError):
            raise job.refuse(f"its metadata under {key} is not JSON. Export it again.") from None
    return parsed


def _period_s(job: Job, timing: Timing) -> float | None:
    steps = timing.control_decimation
    if timing.fps is None or steps is None:
        return None
    if isinstance(steps, str):
        rate = re.fullmatch(r"([<>]?) *(\d{1,6}(?:\.\d{1,6})?) *hz", steps.strip().lower())
        if rate is None or not float(rate[2]):
            raise job.refuse(f"its control_decimation of {steps!r} is not understood. Add --set period_s=SECONDS.")
        exact = timing.fps / float(rate[2])
        steps = max(1, math.floor(exact) if rate[1] == ">" else math.ceil(exact) if rate[1] else round(exact))
    return steps / timing.fps


def _default_pose(job: Job, names: Sequence[str], config: Any) -> list[float] | None:
    if (angles := dig(config, "robot", "init_state", "default_joint_angles")) is None:
        return None
    return convert([dig(angles, name) for name in names], list[float], f"{job.source}: default_joint_angles")


def _action_scale(job: Job, metadata: Metadata, control: Control) -> Numbers | None:
    if metadata.action_scale is not None:
        return metadata.action_scale
    if control.action_scale is None or not control.action_scales_by_effort_limit_over_p_gain:
        return control.action_scale
    raw = dig(metadata.experiment_config, "robot", "dof_effort_limit_list")
    efforts = convert(raw, list[float], f"{job.source}: dof_effort_limit_list")
    return tuple(kp and control.action_scale * effort / kp for effort, kp in zip(efforts, metadata.kp, strict=False))


def _observations(job: Job, metadata: Metadata) -> list[Table]:
    config = metadata.experiment_config
    clip = metadata.observation_clip or dig(config, "observation", "clip_observations")
    overall = job.symmetric(
        "observation_clip", convert(clip, Positive, f"{job.source}: clip_observations") if clip else None
    )
    # Whatever order they are listed in, a group's terms are joined in the order of their names.
    tables: Sequence[Any] | None = metadata.observation_layout
    group = dig(config, "observation", "groups", "actor_obs")
    if tables is None and isinstance(terms := dig(group, "terms"), dict):
        shared = {"history_length": dig(group, "history_length")}
        tables = [
            term | shared | {"name": name} if isinstance(term, dict) else term for name, term in sorted(terms.items())
        ]
    if tables is None:
        tables = [{"name": name, "scale": scale} for name, scale in sorted(job.value("term_scales").items())]
    observations = []
    for table in tables:
        term = pick(job, table, Observation, "observation terms")
        # A term's name is a free label, so its function decides where there is one.
        label = term.func.partition(":")[2] if term.func and term.func.startswith(OWN_TERMS) else term.name
        if term.func and not term.func.startswith(OWN_TERMS):
            job.require_named(label, term.func)
        pairs = [pair for pair in (bounds(term.clip), overall) if pair]
        tightest = (max(pair[0] for pair in pairs), min(pair[1] for pair in pairs)) if pairs else None
        frames = term.history_length or 1
        observations.append(job.term(label, scale=term.scale, clip=tightest, scale_first=bool(pairs), frames=frames))
    return observations
