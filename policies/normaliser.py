"""Compare a network's inputs with the training mean and spread that many exporters build into the graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gaitd.policies.graph import FLOAT, Graph
from gaitd.policies.plan import Placed

Array = NDArray[np.float64]
PASSING = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Cast")
MAX_DEPTH = 8


@dataclass(frozen=True)
class Normaliser:
    mean: Array
    spread: Array


@dataclass(frozen=True)
class Drift:
    """How far one term is from training, in units of the training spread."""

    term: str
    worst: str  # the label of its furthest number
    distance: float  # root mean square from the training mean, over the term: about 1 in training
    worst_distance: float
    variation: float  # its own spread: 1 in training


def find_normaliser(graph: Graph, input_name: str, width: int) -> Normaliser | None:
    """Recognises (input - mean) / spread and (input - mean) * reciprocal at the start of the graph."""
    nodes = list(graph.model.graph.node)
    values = {tensor.name: tensor for tensor in graph.model.graph.initializer}
    makers = {name: node for node in nodes for name in node.output}

    def constant(name: str, depth: int = 0) -> Array | None:
        node = makers.get(name)
        if node is None or depth > MAX_DEPTH:
            return _floats(values[name]) if name in values else None
        if node.op_type == "Constant":
            return _floats(node.attribute[0].t)
        if node.op_type in PASSING:
            return constant(node.input[0], depth + 1)
        if node.op_type == "Add":  # spread + epsilon
            first, second = (constant(part, depth + 1) for part in node.input)
            return None if first is None or second is None or second.size != 1 else first + second
        return None

    def reader(name: str) -> Any:
        for node in nodes:  # which are in order of use
            if node.input and node.input[0] == name:
                if node.op_type not in PASSING:
                    return node
                name = node.output[0]
        return None

    subtract = reader(input_name)
    divide = reader(subtract.output[0]) if subtract is not None and subtract.op_type == "Sub" else None
    if divide is None or divide.op_type not in ("Div", "Mul"):
        return None
    mean, factor = constant(subtract.input[1]), constant(divide.input[1])
    if mean is None or factor is None or not mean.size == factor.size == width or not (factor > 0).all():
        return None
    if not mean.any():  # it was never fitted
        return None
    return Normaliser(mean, factor if divide.op_type == "Div" else 1 / factor)


def drifts(normaliser: Normaliser, terms: Sequence[Placed], observations: NDArray[np.float32]) -> list[Drift]:
    scores = (observations - normaliser.mean) / normaliser.spread
    found = []
    for term in terms:
        newest = scores[:, term.slots[0]]
        distances = np.sqrt(np.mean(newest**2, axis=0))
        found.append(
            Drift(
                term.name,
                term.labels[int(distances.argmax())],
                float(np.sqrt(np.mean(distances**2))),
                float(distances.max()),
                float(np.sqrt(newest.var(axis=0).mean())),
            )
        )
    return found


def _floats(tensor: Any) -> Array | None:
    if tensor.data_type != FLOAT:
        return None
    return np.array(np.frombuffer(tensor.raw_data, "<f4") if tensor.raw_data else tensor.float_data, np.float64)
