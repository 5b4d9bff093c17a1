"""Hand an export to its translator, and prove that the manifest fits the network."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from gaitd.kernels.control.state import Intent, JointCommand, RobotState
from gaitd.kernels.schema.body import Joint
from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.files import convert, read_bytes, read_text
from gaitd.policies.bundle import check_digest, digest, network_paths, parse_manifest, read_clip
from gaitd.policies.importers import holosoma, legged_gym_task, mjlab, playground
from gaitd.policies.importers.descriptions import description_of, network_in, trainer_of
from gaitd.policies.importers.foreign import find_near, read_yaml
from gaitd.policies.importers.job import Job, is_torch
from gaitd.policies.importers.tracking import CLIP, tracks
from gaitd.policies.manifest import METADATA_KEY, Example, Manifest, NetworkManifest
from gaitd.policies.moves import check_moves
from gaitd.policies.network.bare import layout_of
from gaitd.policies.network.bhuman_get_up import GetUpLayout
from gaitd.policies.network.dropped_state import check_keeps_state
from gaitd.policies.network.graph import MAX_NETWORK_BYTES, Graph, read_graph
from gaitd.policies.network.plan import Plan, Spans
from gaitd.policies.network.signature import Signature
from gaitd.policies.network_policy import NetworkPolicy
from gaitd.policies.policy import Anatomy, Ports

NETWORK, ENCODER, POLICY, ROBOT = "policy.onnx", "encoder.onnx", "policy.toml", "robot.toml"  # what an import writes
FindBiped = Callable[[str | None], Anatomy]  # given the shipped robot that the network's widths point to, if any
ANY_JOINT = Joint(control="impedance", range_rad=(-13, 13), max_torque_nm=1, max_speed_rad_s=1, kp=1, kd=0)


@dataclass(frozen=True)
class Translation:
    trainer: str
    manifest: NetworkManifest
    graph: Graph
    encoder: bytes | None
    clip: bytes | None
    policy: NetworkPolicy  # on a stand-in robot, for describing

    def network_files(self) -> dict[str, bytes]:
        """By their new names. Weight files keep theirs, because the network refers to them."""
        if clash := {NETWORK, ENCODER, CLIP, POLICY, ROBOT} & set(self.graph.data_files):
            raise InputError(f"{self.graph.source}: keeps its weights in {min(clash)}. Export it under another name.")
        files = {NETWORK: self.graph.file, **self.graph.data_files, ENCODER: self.encoder, CLIP: self.clip}
        return {name: data for name, data in files.items() if data is not None}


def translate(job: Job, find_biped: FindBiped) -> Translation:
    """`find_biped` finds the robot for a network of the walking family, whose files name no joints."""
    source = job.source
    if not source.exists():
        raise InputError(f"{source}: no such file or folder. Check the path.")
    anatomy, encoder_paths = None, []
    if source.is_file() and source.suffix.casefold() == ".toml":
        trainer, manifest = "gaitd", _of_a_network(job, parse_manifest(read_text(source), source))
        if manifest.network is None:
            raise job.refuse('missing network. Add `network = "policy.onnx"`.')
        job.network, *encoder_paths = network_paths(manifest, source)
        job.clip = read_clip(manifest, source)
        networks = [data for path in (job.network, *encoder_paths) for data in _files(path)]
        check_digest(manifest, source, *networks, job.clip or b"")
    elif source.is_file() and source.suffix.casefold() == ".py":
        job.network = _given_network(job) or source
        trainer, manifest = "legged_gym", legged_gym_task.translate(job)
        job.assume(f"the network is {job.network.name}, described by {source.name}")
    elif (described := description_of(source)) is not None:
        job.source, raw = described, read_yaml(described)
        found = trainer_of(job, raw)
        chosen = source if source.is_file() and source != described else _given_network(job)
        job.network = chosen or (
            find_near(described, str(found.mark(raw))) if found.names_network else network_in(job, described)
        )
        if not job.network.is_file():
            raise job.refuse(f"its network, {job.network}, is missing. Put it there, or add --set network=FILE.")
        trainer, manifest = found.name, found.translate(job, raw)
        job.assume(f"the network is {job.network.name}, described by {described.name}")
    else:
        job.source = job.network = source if source.is_file() else _given_network(job) or network_in(job, source)
        trainer, manifest, anatomy = _from_metadata(job, find_biped)
    if (examples := job.value("examples", required=False)) is not None:
        manifest = replace(manifest, examples=_read_examples(Path(examples)))
    return _prove(job, trainer, manifest, anatomy, *encoder_paths)


def _given_network(job: Job) -> Path | None:
    return None if (given := job.given("network")) is None else Path(given)


def _files(path: Path) -> list[bytes]:
    return [read_bytes(path, MAX_NETWORK_BYTES)] if is_torch(path) else read_graph(path).files()


def _read_examples(path: Path) -> tuple[Example, ...]:
    text = read_text(path)
    try:
        raw = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'{path}: not valid JSON: {error}. Write [{{"input": [...], "output": [...]}}, ...].'
        ) from None
    return convert(raw, tuple[Example, ...], path)


def _of_a_network(job: Job, manifest: Manifest) -> NetworkManifest:
    if not isinstance(manifest, NetworkManifest):
        raise job.refuse("this kind of policy needs no import. Pass it to --policy as it is.")
    return manifest


def _from_metadata(job: Job, find_biped: FindBiped) -> tuple[str, NetworkManifest, Anatomy | None]:
    fix = "Give the trainer's YAML file or policy folder, or write a manifest (docs/policies.md) and import that."
    if is_torch(job.network):
        raise job.refuse(f"a file of torch's does not say what its inputs mean, and no YAML file near it does. {fix}")
    job.graph = graph = read_graph(job.network)
    if METADATA_KEY in graph.metadata:
        return "gaitd", _of_a_network(job, parse_manifest(graph.metadata[METADATA_KEY], job.source)), None
    if "anchor_body_name" in graph.metadata and not tracks(graph):
        raise job.refuse("it tracks a recorded motion, and does not hold it. Give the export that takes a time_step.")
    if "observation_names" in graph.metadata:
        return mjlab.trainer_of(graph), mjlab.translate(job, graph), None
    if "dof_names" in graph.metadata:
        return "holosoma", holosoma.translate(job, graph), None
    if tracks(graph):
        raise job.refuse(
            "it tracks a recorded motion, but lacks the metadata that names its joints and terms. Give the file that "
            "the trainer saved with its checkpoint, or write a manifest (docs/motion-tracking.md)."
        )
    if playground.OUTPUT in graph.outputs:
        return "MuJoCo Playground", playground.translate(job, graph), None
    if (layout := layout_of(graph, job.value("layout", required=False))) is None:
        raise job.refuse(
            "nothing in it says what its {} inputs and {} outputs mean. ".format(*Signature(graph).widths) + fix
        )
    anatomy = find_biped(layout.robot if isinstance(layout, GetUpLayout) else None)
    for assumption in layout.assumptions(anatomy):
        job.assume(assumption)
    return "B-Human or Booster", layout.manifest(anatomy, str(job.source)), anatomy


def _prove(
    job: Job, trainer: str, manifest: NetworkManifest, anatomy: Anatomy | None, encoder_path: Path | None = None
) -> Translation:
    if anatomy is None:
        names = [joint.name for joint in manifest.joints]
        sites = filter(None, (manifest.site, manifest.reference.anchor if manifest.reference else None))
        names += [hinge.joint for site in sites for hinge in site.hinges if hinge.joint not in names]
        feet = [(foot,) for term in manifest.all_terms for foot in term.feet or ()] or [("its feet",)]
        anatomy = job.anatomy or Anatomy("of this export", dict.fromkeys(names, ANY_JOINT), feet=feet)
    n_joints = len(anatomy.joints)
    ports = Ports(RobotState(n_joints, None, manifest.all_channels), Intent(), JointCommand(n_joints))
    plan = Plan(manifest, anatomy, ports, job.source)
    for (label, width), term in zip(job.declared, plan.terms, strict=False):
        if width not in (None, len(term.labels)):
            raise job.refuse(
                f"the term {label} has {width} numbers, but gaitd's {term.name} has {len(term.labels)}. "
                f"Say what it is with --set terms.{label}=NAME, or export it again."
            )
    if job.stated_width is not None:
        job.compare(*job.stated_width, f"the sum of the terms ({plan.widths()})", plan.width)
    graph = job.graph or _read(job, job.network, plan.inputs, manifest.action.output)
    check_keeps_state(graph, manifest.state)
    encoder = None
    if manifest.encoder is not None and encoder_path is not None:
        check_keeps_state(encoding := _read(job, encoder_path, plan.encoder_inputs, manifest.encoder.output))
        encoder, manifest = encoding.to_bytes(), replace(manifest, encoder=replace(manifest.encoder, network=ENCODER))
    job.encoder = encoder
    manifest = replace(
        manifest, network=NETWORK, network_sha256=digest(*graph.files(), encoder or b"", job.clip or b"")
    )
    if manifest.reference is not None:
        manifest = replace(manifest, reference=replace(manifest.reference, clip=CLIP))
    try:
        policy = NetworkPolicy(manifest, graph.to_bytes(), anatomy, ports, str(job.source), encoder, job.clip)
    except InputError as error:
        if job.passive:
            raise InputError(
                f"{error} If it observes the passive joints ({', '.join(job.passive)}), which no motor measures, "
                "train without them."
            ) from None
        raise
    check_moves(manifest.moves, len(manifest.joints), True, str(job.source), bool(manifest.reference))
    return Translation(trainer, manifest, graph, encoder, job.clip, policy)


def _read(job: Job, path: Path, spans: Spans, output: str | None) -> Graph:
    shapes = {name or "obs": (1, span.stop - span.start) for name, span in spans.items()}
    return job.read_network(path, shapes, [output or "actions"])
