"""Read ONNX files: their metadata, their tensors' shapes, and weights kept in other files.

The `onnx` package would double the robot's install, so the few fields that matter are declared here. Protobuf
carries the rest along untouched.
"""

from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

from gaitd.kernels.schema.errors import InputError
from gaitd.kernels.schema.files import read_bytes

MAX_NETWORK_BYTES = 64 << 20
FLOAT = 1
EXTERNAL = 1
ZIP = b"PK\x03\x04"

# Field name -> number and type, where * repeats. Every way that a model can hold a tensor must be here.
FIELDS = {
    "Model": {"graph": (7, "Graph"), "metadata_props": (14, "*Entry"), "functions": (25, "*Function")},
    "Function": {"node": (7, "*Node"), "attribute_proto": (11, "*Attribute")},
    "Graph": {
        "node": (1, "*Node"),
        "initializer": (5, "*Tensor"),
        "input": (11, "*Value"),
        "output": (12, "*Value"),
        "value_info": (13, "*Value"),
        "sparse_initializer": (15, "*Sparse"),
    },
    "Node": {
        "input": (1, "*string"),
        "output": (2, "*string"),
        "op_type": (4, "string"),
        "attribute": (5, "*Attribute"),
    },
    "Attribute": {
        "t": (5, "Tensor"),
        "g": (6, "Graph"),
        "tensors": (10, "*Tensor"),
        "graphs": (11, "*Graph"),
        "sparse_tensor": (22, "Sparse"),
        "sparse_tensors": (23, "*Sparse"),
    },
    "Sparse": {"values": (1, "Tensor"), "indices": (2, "Tensor")},
    "Tensor": {
        "data_type": (2, "int32"),
        "float_data": (4, "*float"),
        "name": (8, "string"),
        "raw_data": (9, "bytes"),
        "external_data": (13, "*Entry"),
        "data_location": (14, "int32"),
    },
    "Entry": {"key": (1, "string"), "value": (2, "string")},
    "Value": {"name": (1, "string"), "type": (2, "Type")},
    "Type": {"tensor_type": (1, "TensorType")},
    "TensorType": {"elem_type": (1, "int32"), "shape": (2, "Shape")},
    "Shape": {"dim": (1, "*Dimension")},
    "Dimension": {"dim_value": (1, "int64")},
}


class Graph:
    """A parsed ONNX model. A dimension that the file leaves open, such as the batch, is 0."""

    def __init__(self, data: bytes, source: object) -> None:
        self.file, self.source = data, source
        try:
            self.model = _model_class().FromString(data)
        except message.DecodeError:
            self.model = _model_class()()
        graph = self.model.graph
        weights = {tensor.name for tensor in graph.initializer}
        self.inputs = {value.name: _shape(value) for value in graph.input if value.name not in weights}
        self.outputs = {value.name: _shape(value) for value in graph.output}
        if data.startswith(ZIP):
            raise InputError(f"{source}: not an ONNX network, but a file of torch's. Run `gaitd import` to convert it.")
        if not self.inputs or not self.outputs:
            raise InputError(f"{source}: not an ONNX network, or cut short. Export it as ONNX, or copy it again.")
        self.metadata: dict[str, str] = {entry.key: str(entry.value) for entry in self.model.metadata_props}
        self.data_files: dict[str, bytes] = {}

    def external_tensors(self) -> list[Any]:
        return [tensor for tensor in _tensors(self.model) if tensor.data_location == EXTERNAL or tensor.external_data]

    def without_shapes(self, extra_output: str | None = None) -> bytes:
        """The network with no claims about its tensors' shapes, so that onnxruntime takes any that work."""
        model = _model_class().FromString(self.to_bytes())
        model.graph.ClearField("value_info")
        for value in (*model.graph.input, *model.graph.output):
            if value.name in self.inputs or value.name in self.outputs:
                value.type.tensor_type.ClearField("shape")
        if extra_output is not None and extra_output not in self.outputs:
            model.graph.output.add(name=extra_output).type.tensor_type.elem_type = FLOAT
        return bytes(model.SerializeToString())

    def computing(self, outputs: Collection[str]) -> "Graph":
        """Only the nodes, weights and inputs that these outputs depend on, with no metadata."""
        model = _model_class().FromString(self.to_bytes())
        graph, needed = model.graph, set(outputs)
        model.ClearField("metadata_props")
        for place in reversed(range(len(graph.node))):
            if needed.isdisjoint(filter(None, graph.node[place].output)):
                del graph.node[place]
            else:
                needed.update(_reads(graph.node[place]))
        for values, kept in (
            (graph.output, outputs),
            *((own, needed) for own in (graph.input, graph.initializer, graph.value_info)),
        ):
            for place in reversed(range(len(values))):
                if values[place].name not in kept:
                    del values[place]
        return Graph(model.SerializeToString(), self.source)

    def to_bytes(self) -> bytes:
        """The whole network, with any weights that `read_graph` moved inside."""
        return bytes(self.model.SerializeToString()) if self.data_files else self.file

    def files(self) -> list[bytes]:
        """The ONNX file, then its weight files in the order of their names."""
        return [self.file, *(data for _, data in sorted(self.data_files.items()))]


def read_graph(path: Path) -> Graph:
    """The network at `path`, with its external weights moved inside, so that it stands alone."""
    graph = Graph(read_bytes(path, MAX_NETWORK_BYTES), path)
    files = graph.data_files
    read = inlined = 0
    for tensor in graph.external_tensors():
        entries = {entry.key: str(entry.value) for entry in tensor.external_data}
        if (name := entries.get("location", "")) not in files:
            files[name] = _read_weights(path, name)
            read += len(files[name])
        offset, length = entries.get("offset", "0"), entries.get("length", "0")
        numeric = all(text.isdecimal() and len(text) < 20 for text in (offset, length))
        if not numeric or int(offset) + int(length) > len(files[name]):
            raise InputError(f"{path}: its weights do not fit in {name!r}. Copy both files from the same export.")
        tensor.raw_data = files[name][int(offset) : int(offset) + int(length) if int(length) else None]
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
        inlined += len(tensor.raw_data)
        if max(read, inlined) > MAX_NETWORK_BYTES:
            raise InputError(f"{path}: its weights pass the limit of {MAX_NETWORK_BYTES >> 20} MiB. Use a smaller one.")
    return graph


def _read_weights(network: Path, name: str) -> bytes:
    """They end up in recordings, which get shared, so a network may not name just any file."""
    path, given = network.parent / name, PurePosixPath(name)
    outside = InputError(f"{network}: keeps weights in {name!r}, outside its folder. Export it again, in one file.")
    if given.is_absolute() or ".." in given.parts or not name.isprintable() or len(name) > 200:
        raise outside
    if not path.is_file():
        raise InputError(f"{network}: keeps its weights in {name!r}, which is missing. Copy that file beside it.")
    if not any(
        path.resolve().is_relative_to(folder) for folder in (network.parent.resolve(), network.resolve().parent)
    ):
        raise outside
    return read_bytes(path, MAX_NETWORK_BYTES)


def _shape(value: Any) -> tuple[int, ...]:
    return tuple(max(dimension.dim_value, 0) for dimension in value.type.tensor_type.shape.dim)


def _reads(node: Any) -> Iterator[str]:
    """A branch or a loop may use any value around it."""
    yield from node.input
    for graph in (graph for attribute in node.attribute for graph in (attribute.g, *attribute.graphs)):
        yield from (name for inner in graph.node for name in _reads(inner))


def _tensors(parent: Any) -> Iterator[Any]:
    for field, value in parent.ListFields():
        if field.message_type is not None:
            for child in [value] if isinstance(value, message.Message) else value:
                yield from [child] if field.message_type.name == "Tensor" else _tensors(child)


@cache
def _model_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(
        name="onnx_subset.proto", syntax="proto3"
    )  # which checks that text is UTF-8
    for name, fields in FIELDS.items():
        declared = file.message_type.add(name=name)
        for field_name, (number, kind) in fields.items():
            field = declared.field.add(name=field_name, number=number)
            field.label = field.LABEL_REPEATED if kind.startswith("*") else field.LABEL_OPTIONAL
            if (kind := kind.lstrip("*")) in FIELDS:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))
