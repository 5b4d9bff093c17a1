"""Find a policy by name or path, and hold it as plain data that a recording can carry."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from gaitd.kernels.schema.channels import Channel
from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.files import check_version, convert, is_path, match_name, parse_toml, read_bytes, read_text
from gaitd.policies.hexapod.hexapod_manifest import (
    PAPER_ASSUMPTIONS,
    PAPER_MANIFEST,
    PAPER_WIDTHS,
    HexapodManifest,
    build_hexapod_policy,
)
from gaitd.policies.manifest import (
    FORMAT_VERSION,
    MAX_CLIP_BYTES,
    METADATA_KEY,
    KeyframesManifest,
    NetworkManifest,
    SweepManifest,
)
from gaitd.policies.policy import Anatomy, Policy, Ports

if TYPE_CHECKING:
    from gaitd.policies.network.graph import Graph

SHIPPED = Path(__file__).parent / "shipped"

AnyManifest = NetworkManifest | HexapodManifest | KeyframesManifest | SweepManifest


class Bundle(Struct, frozen=True):
    """A policy that stands alone: nothing in it is used as a path, or as code."""

    name: str
    manifest: AnyManifest
    network: bytes | None = None  # ONNX, with any external weights moved inside
    assumptions: tuple[str, ...] = ()  # what was not said by a manifest, for the user to see
    encoder: bytes | None = None
    clip: bytes | None = None  # the .npy file of its reference

    @property
    def channels(self) -> dict[str, Channel]:
        return self.manifest.all_channels if isinstance(self.manifest, NetworkManifest) else {}

    @property
    def plays_ball(self) -> bool:
        return "ball" in self.channels and not self.is_skill

    @property
    def is_skill(self) -> bool:
        return not isinstance(self.manifest, HexapodManifest) and bool(self.manifest.moves)


def shipped_policies() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def load_bundle(name_or_path: str | Path, anatomy: Anatomy) -> Bundle:
    """A bare word is a shipped name. Anything with a dot or a slash is the path of a manifest or an ONNX file."""
    name = str(name_or_path)
    path = Path(name)
    if not is_path(name):
        name = match_name(name, shipped_policies(), "policy", "a policy is a shipped name, a .toml or an .onnx file")
        path = SHIPPED / f"{name}.toml"
    if path.is_dir():
        raise InputError(f"{path}: a folder. Give the manifest or the ONNX file in it, or run `gaitd import` on it.")
    if path.suffix.lower() != ".toml":
        bundle = _from_network(name, graph := _read_graph(path), anatomy)
        _check_keeps_state(bundle.manifest, graph)
        return bundle
    manifest = parse_manifest(read_text(path), path)
    if manifest.network is None:
        return Bundle(name, manifest)
    graphs = [_read_graph(file) for file in network_paths(manifest, path)]
    clip = read_clip(manifest, path)
    check_digest(manifest, path, *(data for graph in graphs for data in graph.files()), clip or b"")
    network, *encoder = graphs
    _check_keeps_state(manifest, *graphs)
    return Bundle(name, manifest, network.to_bytes(), encoder=encoder[0].to_bytes() if encoder else None, clip=clip)


def network_paths(manifest: AnyManifest, path: Path) -> list[Path]:
    """Of the network, and then of its encoder. `path` is the manifest's."""
    encoder = manifest.encoder if isinstance(manifest, NetworkManifest) else None
    named = {"network": manifest.network, "encoder.network": encoder and encoder.network}
    files = {key: path.parent / name for key, name in named.items() if name}
    for key, file in files.items():
        if not file.is_file():
            raise InputError(f"{path}: {key}: {file} is missing. Put it there, or correct the path.")
    return list(files.values())


def read_clip(manifest: AnyManifest, path: Path) -> bytes | None:
    """`path` is the manifest's."""
    if not isinstance(manifest, NetworkManifest) or manifest.reference is None:
        return None
    return read_bytes(path.parent / manifest.reference.clip, MAX_CLIP_BYTES)


def check_digest(manifest: AnyManifest, path: Path, *files: bytes) -> None:
    if manifest.network_sha256 is not None and manifest.network_sha256.lower() != digest(*files):
        or_clip = ", or the clip is not its own" * (isinstance(manifest, NetworkManifest) and bool(manifest.reference))
        raise InputError(
            f"{path}: {manifest.network} is not the network that this manifest was written for{or_clip}. "
            "Import it again, or remove network_sha256 if it was trained with the same settings."
        )


def parse_manifest(text: str, source: object) -> AnyManifest:
    raw = parse_toml(text, source)
    check_version(raw, FORMAT_VERSION, source)
    has_kind = "kind" in map(str.casefold, raw)
    if not has_kind and not (keys := set(map(str.casefold, raw))) & {"network", "observations"}:
        kind = "keyframes" if "moves" in keys else "sweep" if keys & {"seconds", "amplitude_rad"} else None
        if kind:
            raise InputError(f'{source}: it has no network. If it is of that kind, add kind = "{kind}" at the top.')
    kinds: Any = AnyManifest
    manifest: AnyManifest = convert(raw if has_kind else raw | {"kind": "network"}, kinds, source)
    if isinstance(manifest, KeyframesManifest) and (manifest.network or not manifest.moves):
        raise InputError(f"{source}: keyframes need [[moves]], and take no network.")
    if isinstance(manifest, SweepManifest) and manifest.network:
        raise InputError(f"{source}: a sweep takes no network. Remove it.")
    if isinstance(manifest, NetworkManifest) and not (manifest.moves or manifest.commands):
        raise InputError(f"{source}: missing commands. Add [commands] for a gait, or [[moves]] for a skill.")
    return manifest


def build_policy(bundle: Bundle, anatomy: Anatomy, ports: Ports, period_s: float = 0.02) -> Policy:
    """`period_s` is for keyframes, which have none of their own."""
    manifest, network = bundle.manifest, None
    if isinstance(manifest, HexapodManifest):
        return build_hexapod_policy(manifest, bundle.network, anatomy, ports, bundle.name)
    from gaitd.policies.network_policy import NetworkPolicy
    from gaitd.policies.skills.skill import Skill
    from gaitd.policies.skills.sweep import Sweep

    if isinstance(manifest, SweepManifest):
        return Sweep(manifest, anatomy, ports, period_s, bundle.name)
    if isinstance(manifest, NetworkManifest):
        if bundle.network is None:
            raise InputError(f'{bundle.name}: missing network. Add `network = "policy.onnx"`.')
        network = NetworkPolicy(manifest, bundle.network, anatomy, ports, bundle.name, bundle.encoder, bundle.clip)
        if not manifest.moves:
            return network
    return Skill(manifest, network, anatomy, ports, period_s, bundle.name)


def driven_joints(bundle: Bundle, anatomy: Anatomy) -> set[str]:
    """Known before the policy is built, since the channels of the other joints are laid out first."""
    if isinstance(bundle.manifest, HexapodManifest):
        typed = [name for leg in (anatomy.hexapod.legs if anatomy.hexapod else ()) for name in leg.joints]
    elif isinstance(bundle.manifest, SweepManifest):
        typed = list(bundle.manifest.joints or anatomy.joints)
    else:
        typed = [joint.name for joint in bundle.manifest.joints]
    folded = {name.strip().casefold() for name in typed}
    return {name for name in anatomy.joints if name.casefold() in folded}


def digest(*files: bytes) -> str:
    """For `network_sha256`. With no weight files, it is what sha256sum prints."""
    return hashlib.sha256(b"".join(files)).hexdigest()


def _read_graph(path: Path) -> "Graph":
    from gaitd.policies.network.graph import read_graph  # only a policy with a network pays for importing protobuf

    return read_graph(path)


def _check_keeps_state(manifest: AnyManifest, network: "Graph", *encoder: "Graph") -> None:
    from gaitd.policies.network.dropped_state import check_keeps_state

    check_keeps_state(network, {} if isinstance(manifest, KeyframesManifest | SweepManifest) else manifest.state)
    for graph in encoder:
        check_keeps_state(graph)


def _from_network(name: str, graph: "Graph", anatomy: Anatomy) -> Bundle:
    from gaitd.policies.network.bare import layout_of, unmistakable_widths
    from gaitd.policies.network.signature import Signature

    if METADATA_KEY in graph.metadata:
        return Bundle(name, parse_manifest(graph.metadata[METADATA_KEY], f"{name}: {METADATA_KEY}"), graph.to_bytes())
    if graph.metadata.keys() & {"observation_names", "dof_names"}:
        raise InputError(f"{name}: this is another trainer's export. Run `gaitd import {name} --out DIR` first.")
    widths = Signature(graph).widths
    if widths == PAPER_WIDTHS:
        return Bundle(name, PAPER_MANIFEST, graph.to_bytes(), PAPER_ASSUMPTIONS)
    if (layout := layout_of(graph)) is None:
        paper, *walking = (f"{inputs} -> {outputs}" for inputs, outputs in (PAPER_WIDTHS, *unmistakable_widths()))
        kind = "recurrent network" if len(graph.inputs) > 1 else "network"
        raise InputError(
            f"{name}: a {kind} with {widths[0]} inputs and {widths[1]} outputs needs a manifest. Run `gaitd import`, "
            f"or write one. Those that load without are {paper} and, if not recurrent, {', '.join(walking)}."
        )
    return Bundle(name, layout.manifest(anatomy, name), graph.to_bytes(), layout.assumptions(anatomy))
