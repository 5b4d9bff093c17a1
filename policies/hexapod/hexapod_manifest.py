"""The manifest of kind `hexapod`, and the policy that it stands for. docs/hexapod.md describes each key."""

from msgspec import field

from gaitd.kernels.hexapod.gait_senses import FEATURES
from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.hexapod_body import AdaptationSettings, GaitSettings
from gaitd.kernels.schema.range_sensor import RangeSensor
from gaitd.policies.hexapod.hexapod_policy import N_ACTIONS, AdaptingPolicy, Chooser, HexapodPolicy
from gaitd.policies.manifest import Manifest
from gaitd.policies.policy import Anatomy, Policy, Ports


class HexapodManifest(Manifest, frozen=True, kw_only=True, tag="hexapod"):
    gait: GaitSettings = field(default_factory=GaitSettings)
    adaptation: AdaptationSettings | None = None  # given exactly when a network is
    range: RangeSensor | None = None  # where it was in training. It stands in for a robot file's own
    state: dict[str, str] = field(default_factory=dict)  # recurrent input -> output, beyond the X_in -> X_out pairs


PAPER_WIDTHS = (len(FEATURES["paper"]), N_ACTIONS)
PAPER_MANIFEST = HexapodManifest(version=1, adaptation=AdaptationSettings())
PAPER_ASSUMPTIONS = (
    "inputs: step height (cm), body shift (cm), roll (rad), pitch (rad), distance along the course (m)",
    "outputs: action 3 * (dh + 1) + (dc + 1) moves step height by dh mm and the shift by dc mm, on every tick",
    "step height stays within 3 to 12 cm and the shift within 10 cm, where the feet can reach",
)


def build_hexapod_policy(
    manifest: HexapodManifest, network: bytes | None, anatomy: Anatomy, ports: Ports, source: str
) -> Policy:
    adaptation = manifest.adaptation
    if network is None:
        if adaptation is not None:
            raise InputError(f'{source}: [adaptation] needs a network. Add `network = "policy.onnx"`, or remove it.')
        return HexapodPolicy(anatomy, ports, manifest.gait, source)
    if adaptation is None:
        raise InputError(f"{source}: missing adaptation. Add that table, with the `sensing` that the network takes.")
    from gaitd.policies.network.session import Session  # a static gait need not pay for importing onnxruntime

    session = Session(network, source, manifest.state)
    n_features = len(FEATURES[adaptation.sensing])
    if (session.input.size, session.output.size) != (n_features, N_ACTIONS):
        raise InputError(
            f"{source}: the network has {session.input.size} inputs and {session.output.size} outputs, and "
            f'adaptation.sensing = "{adaptation.sensing}" needs {n_features} and {N_ACTIONS}. Correct one of them.'
        )
    chooser = Chooser(session.input, session.output, session.state, session.run)
    return AdaptingPolicy(anatomy, ports, manifest.gait, adaptation, chooser, source)
