"""A stand-in for a kick network: a shipped walk that is given the ball inputs and ignores them, so it walks through."""

import numpy as np
import onnx
from msgspec.structs import replace
from onnx import helper, numpy_helper

from gaitd.policies.manifest import Term
from gaitd.policies.manifest_text import to_toml
from gaitd.policies.network.walking import BALL_SCALE
from gaitd.runtime.setup import load_setup


def widened_walk(folder, robot="k1", policy=None):
    bundle = load_setup(robot, policy).bundle
    model = onnx.load_from_string(bundle.network)
    (first,) = model.graph.input
    width = first.type.tensor_type.shape.dim[1].dim_value
    model.graph.initializer.append(numpy_helper.from_array(np.eye(width + 11, width, dtype=np.float32), "drop"))
    model.graph.node.insert(0, helper.make_node("MatMul", ["with_ball", "drop"], [first.name]))
    first.name, first.type.tensor_type.shape.dim[1].dim_value = "with_ball", width + 11
    (folder / "kick.onnx").write_bytes(model.SerializeToString())
    terms = (*bundle.manifest.observations, Term(term="ball", scale=BALL_SCALE))
    manifest = replace(bundle.manifest, network="kick.onnx", network_sha256=None, observations=terms, examples=())
    (folder / "kick.toml").write_text(to_toml(manifest))
    return folder / "kick.toml"
