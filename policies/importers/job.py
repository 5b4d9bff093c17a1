"""One import in progress: what is known so far, and the steps that all trainers' formats share."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.files import convert, match_name, read_bytes
from gaitd.policies.importers.gains import check_order
from gaitd.policies.importers.model_joints import ModelJoints
from gaitd.policies.importers.settings import HINTS, Settings, by_joint
from gaitd.policies.importers.values import Values
from gaitd.policies.manifest import FORMAT_VERSION, NetworkManifest, Site
from gaitd.policies.network.graph import MAX_NETWORK_BYTES, ZIP, Graph, read_graph
from gaitd.policies.network.terms import JOINT_TERMS
from gaitd.policies.policy import Anatomy

Table = dict[str, Any]
PLACEHOLDERS = ((0, 0), (1, 0))  # kp and kd
FAR = 1e30  # stands for a bound that is open on one side, since a manifest holds only finite numbers


Shapes = Mapping[str, tuple[int, ...]]


class Job(Values):
    """The tools need MuJoCo and torch, which only the caller may import."""

    def __init__(
        self,
        source: Path,
        settings: Settings,
        model: ModelJoints | None = None,
        read_model: Callable[[Path], ModelJoints] | None = None,
        convert_torch: Callable[[Path, Shapes, Sequence[str]], tuple[bytes, str]] | None = None,
    ) -> None:
        super().__init__(source, settings)
        self.model, self._read_model, self._convert_torch = model, read_model, convert_torch
        self.named_model: Path | None = None  # the export's own, if the user gave none
        self.network = source
        self.graph: Graph | None = None  # of that network, once it has been read
        self.encoder: bytes | None = None
        self.clip: bytes | None = None
        self.anatomy: Anatomy | None = None  # of the robot that the user named
        self.declared: list[tuple[str, int | None]] = []  # each term's label, and its width if the export gives one
        self.stated_width: tuple[str, int] | None = None  # of the whole input, and the key that says so
        # For the robot file, by joint in lower case.
        self.held: dict[str, tuple[float, float, float]] = {}  # position, kp and kd
        self.torque_limits_nm: dict[str, float] = {}
        self.passive: list[str] = []  # joints that the export says have no motor
        self._meanings: dict[str, dict[str, str]] = {}  # of the trainer's terms, by who said so

    def name_model(self, path: Path) -> ModelJoints | None:
        named = self._read_model(path) if self._read_model else None
        if named and self.model is None:
            self.model, self.named_model = named, path
        return named

    def links_of(self, urdf: str) -> Mapping[str, Site]:
        """Of a model that the export holds as text."""
        with tempfile.TemporaryDirectory(prefix="gaitd-import-") as folder:
            (path := Path(folder, "robot.urdf")).write_bytes(urdf.encode(errors="replace"))
            try:
                return self._read_model(path).links if self._read_model else {}
            except InputError:
                return {}

    def read_network(self, path: Path, inputs: Shapes, outputs: Sequence[str]) -> Graph:
        """A TorchScript file does not know its inputs' shapes, nor any tensor's name."""
        if self._convert_torch is None or not is_torch(path):
            return read_graph(path)
        network, said = self._convert_torch(path, inputs, outputs)
        self.assume(said)
        return Graph(network, path)

    def motors_of_model(self, count: int) -> Sequence[str] | None:
        if self.model is None or len(own := self.model.actuated or self.model.hinges) != count:
            return None
        self.assume(
            f"the model lists its {'actuators' if self.model.actuated else 'joints'} in the SDK's motor order. "
            "If it does not, give that order with --set motor_names"
        )
        return own

    def keyframe(self, usual: Sequence[str]) -> Mapping[str, float] | None:
        keyframes = self.model.keyframes if self.model else {}
        if (typed := self.given("keyframe") or next((name for name in usual if name in keyframes), None)) is None:
            return None
        name = match_name(typed, keyframes, "keyframe", "--set keyframe")
        self.assume(f"the default pose is the model's keyframe {name}. For another, add --set keyframe=NAME")
        return keyframes[name]

    def hold(self, names: Sequence[str], *columns: Sequence[float]) -> None:
        """Positions, kp and kd, for those of these joints that the policy leaves out."""
        rows = zip(*(self.each("a list of poses or gains", names, column) for column in columns), strict=True)
        self.held |= {name.casefold(): row for name, row in zip(names, rows, strict=True) if row[1] > 0 <= row[2]}

    def rate(self, names: Sequence[str], torques_nm: Sequence[float] | None) -> None:
        pairs = zip(names, self.each("the list of torque limits", names, torques_nm or 0), strict=True)
        self.torque_limits_nm |= {name.casefold(): torque_nm for name, torque_nm in pairs if torque_nm > 0}

    def joints(self, names: Sequence[str], *columns: Sequence[float] | None) -> list[Table]:
        """From the export's default pose, kp and kd."""
        default_rad, kp, kd = columns
        if len({name.casefold() for name in names}) < len(names):
            raise self.refuse("a joint is named twice. Name each joint once.")
        exported = list(zip(kp or (), kd or (), strict=False))
        kp, kd = self.per_joint("kp", names, kp), self.per_joint("kd", names, kd)
        gains = f"--set 'kp={HINTS['kp']}' --set 'kd={HINTS['kd']}'"
        # Giving kp alone must not let the placeholder's kd through.
        unreal = {name for name, pair in zip(names, exported, strict=False) if pair in PLACEHOLDERS}
        damped = by_joint(self.given("kd"), names, "--set kd") if self.given("kd") is not None else {}
        for name, stiffness, damping in zip(names, kp, kd, strict=True):
            if stiffness <= 0 or (name in unreal and (stiffness == 1 or name not in damped)):
                raise self.refuse(
                    f"{name} has placeholder gains (kp {stiffness:g}, kd {damping:g}), as when the trainer computes "
                    f"torques itself. Give those used in training, as in {gains}."
                )
        check_order(self, self.model, names, kp, kd)
        rows = zip(names, self.per_joint("default_rad", names, default_rad), kp, kd, strict=True)
        return [dict(zip(("name", "default_rad", "kp", "kd"), row, strict=True)) for row in rows]

    def require_named(self, label: str, function: str) -> None:
        """A user's own function may share a stock one's name, so no preset may answer for it."""
        if label.casefold() not in map(str.casefold, self.given("terms") or ()):
            raise self._unknown_term(label, f" ({function})")

    def term(self, label: str, width: int | None = None, **keys: Any) -> Table:
        """The manifest's term for one of the trainer's. `keys` are a manifest term's, with None for the default."""
        layers = [("--set", self.given("terms")), *((f"preset {name}", s.terms) for name, s in self._presets)]
        for origin, table in layers:
            if name := {key.casefold(): name for key, name in (table or {}).items()}.get(label.casefold()):
                self._meanings.setdefault(origin, {})[label] = name
                break
        else:
            raise self._unknown_term(label)
        self.declared.append((label, width))
        scale = keys.get("scale")
        keys["scale"] = collapse(scale) if isinstance(scale, Sequence) else scale
        if name.lower() not in JOINT_TERMS:
            keys["joints"] = None
        return {"term": name} | {key: value for key, value in keys.items() if value is not None}

    def clock(self, gait_period_s: float | None, **keys: Any) -> Table:
        standing = self.value("clock_standing")
        return keys | {
            "frequency_hz": 1 / self.value("gait_period_s", gait_period_s),
            "standing": standing,
            "min_command": 0.0 if standing == "run" else self.value("clock_min_command", required=False) or 0.0,
        }

    def commands(self, from_file: Sequence[Any] = (None, None, None)) -> Table:
        commands = {}
        for key, trained in zip(("forward_m_s", "left_m_s", "yaw_rad_s"), from_file, strict=True):
            low, high = commands[key] = self.value(key, trained)
            if low <= high and not low <= 0 <= high:
                commands[key] = (min(low, 0), max(high, 0))
                self.assume(f"{key} was trained from {low:g} to {high:g}, and is widened to 0 so that it can stop")
        return commands

    def symmetric(self, key: str, from_file: float | None = None) -> tuple[float, float] | None:
        bound = self.value(key, from_file, required=False)
        return (-bound, bound) if bound else None

    def manifest(
        self, *, joints: list[Table], action: Table, observations: list[Table], **keys: Any
    ) -> NetworkManifest:
        """Check the translation as a manifest, leaving out whatever only repeats a default."""
        for origin, meanings in self._meanings.items():
            self.assume(f"terms: {', '.join(f'{label} is {name}' for label, name in meanings.items())} (from {origin})")
        names = [joint["name"] for joint in joints]
        default_rad = {joint["name"]: joint["default_rad"] for joint in joints}
        if list(action.get("offset_rad") or ()) == [default_rad.get(name) for name in action.get("joints") or names]:
            del action["offset_rad"]
        action["scale"] = collapse(action["scale"])
        for table in (action, *observations):
            if list(table.get("joints") or ()) == names:
                del table["joints"]
        lengths = {term.get("frames", 1) for term in observations}
        if lengths == {1}:
            keys["history"] = None
        elif len(lengths) == 1:
            keys["history"]["frames"] = min(lengths)
        for term in observations:
            if len(lengths) == 1:
                term.pop("frames", None)
        raw = keys | {"version": FORMAT_VERSION, "joints": joints, "action": action, "observations": observations}
        return convert(raw, NetworkManifest, f"{self.source}: as a manifest")

    def _unknown_term(self, label: str, function: str = "") -> InputError:
        return self.refuse(
            f"unknown observation term {label!r}{function}. If it is one of gaitd's or a plug-in's, say which "
            f"with --set terms.{label}=NAME (docs/policies.md lists them). Otherwise train without it."
        )


def is_torch(path: Path) -> bool:
    return read_bytes(path, MAX_NETWORK_BYTES).startswith(ZIP)


def uses_clock(observations: Sequence[Table]) -> bool:
    return any(term["term"].lower().startswith("clock_") for term in observations)


def collapse(numbers: Sequence[float]) -> float | Sequence[float]:
    return numbers[0] if len(set(numbers)) == 1 else numbers


def bounds(pair: Sequence[float] | None) -> tuple[float, float] | None:
    """None for a pair that bounds nothing."""
    if not pair or (pair[0] <= -FAR and pair[1] >= FAR):
        return None
    return max(pair[0], -FAR), min(pair[1], FAR)
