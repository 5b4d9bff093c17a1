"""A network between a run's start and its end. It keeps much of the first's polish, and gains what the run added."""

import numpy as np
import onnx
from msgspec.structs import replace
from onnx import numpy_helper

from gaitd.policies.manifest import NetworkManifest

Exported = tuple[NetworkManifest, bytes]
AXES = ("forward_m_s", "left_m_s", "yaw_rad_s")


def blend(start: Exported, end: Exported, keep: float) -> Exported:
    """`keep` is the share of the start, in the weights and in the ranges. Both are exports of one actor."""
    old, new = (onnx.load_from_string(network) for _, network in (start, end))
    for kept, tensor in zip(old.graph.initializer, new.graph.initializer, strict=True):
        mean = keep * numpy_helper.to_array(kept) + (1 - keep) * numpy_helper.to_array(tensor)
        tensor.CopyFrom(numpy_helper.from_array(mean.astype(np.float32), tensor.name))
    commands = end[0].commands
    assert commands
    ends = np.array([[getattr(manifest.commands, axis) for axis in AXES] for manifest, _ in (start, end)])
    ranges = map(tuple, (keep * ends[0] + (1 - keep) * ends[1]).round(2).tolist())
    return replace(end[0], commands=replace(commands, **dict(zip(AXES, ranges, strict=True)))), new.SerializeToString()
