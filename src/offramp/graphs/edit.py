"""Reading and building ONNX graphs. Every graph here takes one image, so all shapes are static."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

PIXELS = "pixels"
"""The input of every stored graph: float32 from 0 to 255, [1, H, W, C]."""
LOGITS = "logits"
MIN_OPSET = 13
LAYERS = ("Conv", "Gemm", "MatMul")
_MACS_A_FEATURE = 50


def opset_of(model: ModelProto) -> int:
    return next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))


def at_opset(model: ModelProto, opset: int) -> ModelProto:
    return model if opset_of(model) >= opset else onnx.version_converter.convert_version(model, opset)


def make_model(graph: GraphProto, opset: int) -> ModelProto:
    # The oldest IR version that fits lets older runtimes on boards open the file.
    imports = [helper.make_opsetid("", opset)]
    version = helper.find_min_ir_version_for(imports)
    return helper.make_model(graph, opset_imports=imports, ir_version=version, producer_name="offramp")


def tensor_types(model: ModelProto) -> dict[str, ValueInfoProto]:
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    return {info.name: info for info in (*graph.value_info, *graph.input, *graph.output)}


def shape_of(info: ValueInfoProto) -> tuple[int, ...]:
    """Free dimensions read as 0."""
    return tuple(max(dim.dim_value, 0) for dim in info.type.tensor_type.shape.dim)


def tensor_shapes(model: ModelProto) -> dict[str, tuple[int, ...]]:
    shapes = {name: shape_of(info) for name, info in tensor_types(model).items()}
    return shapes | {tensor.name: tuple(tensor.dims) for tensor in model.graph.initializer}


def float_tensor(name: str, shape: Sequence[int] | None = None) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def settings_of(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def constants_of(model: ModelProto) -> dict[str, TensorProto]:
    """Return the initializers, and the tensors that `Constant` nodes hold."""
    held = (node for node in model.graph.node if node.op_type == "Constant")
    tensors = {node.output[0]: node.attribute[0].t for node in held if node.attribute[0].HasField("t")}
    return tensors | {tensor.name: tensor for tensor in model.graph.initializer}


def subgraphs_of(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def inputs_of(node: NodeProto) -> list[str]:
    """Return the tensors that a node reads, itself or in its subgraphs."""
    inner = (name for graph in subgraphs_of(node) for each in graph.node for name in inputs_of(each))
    return [name for name in (*node.input, *inner) if name]


def needed_nodes(nodes: Sequence[NodeProto], outputs: Iterable[str]) -> list[int]:
    """Return the positions, in order, of the nodes that some outputs depend on."""
    wanted, found = set(outputs), []
    for position in reversed(range(len(nodes))):
        if wanted.intersection(nodes[position].output):
            wanted.update(inputs_of(nodes[position]))
            found.append(position)
    return found[::-1]


def node_macs(node: NodeProto, shapes: Mapping[str, tuple[int, ...]]) -> int:
    """Count multiply-accumulates. Only convolutions and matrix products have any."""
    if node.op_type not in LAYERS:
        return 0
    left, right, result = (shapes.get(name) or (0,) for name in (*node.input[:2], node.output[0]))
    if node.op_type == "Gemm":
        return math.prod(right)
    return math.prod(result) * (math.prod(right[1:]) if node.op_type == "Conv" else left[-1])


def first_layer(model: ModelProto) -> int:
    """Return the position of the first layer that is no conversion of colours."""
    shapes = tensor_shapes(model)
    layers = (
        at
        for at, node in enumerate(model.graph.node)
        if node.op_type in LAYERS and (node.op_type != "Conv" or shapes.get(node.output[0], (0, 0))[1] > 3)
    )
    return next(layers, 0)


def work_of(model: ModelProto) -> int:
    """Estimate a graph's time on any CPU, in multiply-accumulates.

    Each feature that a layer writes counts too, since depthwise nets spend half of their time on those.
    """
    shapes = tensor_shapes(model)
    layers = (node for node in model.graph.node if node.op_type in LAYERS)
    return sum(
        node_macs(n, shapes) + _MACS_A_FEATURE * math.prod(shapes.get(n.output[0], ())) for n in layers
    )


def macs_to(model: ModelProto, outputs: Iterable[str]) -> list[int]:
    shapes, nodes = tensor_shapes(model), model.graph.node
    return [sum(node_macs(nodes[at], shapes) for at in needed_nodes(nodes, [name])) for name in outputs]


def unused_prefix(model: ModelProto, word: str) -> str:
    """A graph can pass through one rewrite twice, and the new names must differ from all that it has."""
    names = (
        *(tensor.name for tensor in model.graph.initializer),
        *(node.output[0] for node in model.graph.node),
    )
    taken = "\n".join(names)
    return next(f"{word}{n}/" for n in count() if f"{word}{n}/" not in taken)


class Builder:
    """Collects nodes and constants, and names what it makes with one prefix."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: ArrayLike, dtype: Any = np.float32) -> str:
        name = f"{self.prefix}c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def integers(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def add(self, op: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        name = f"{self.prefix}n{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [output or name], f"{name}_{op}", **attributes))
        return output or name

    def include(self, model: ModelProto, prefix: str, names: Mapping[str, str]) -> None:
        """Add a whole graph. Tensors in `names` are renamed so, and all others get the prefix."""

        def renamed(name: str) -> str:
            return names.get(name, prefix + name if name else "")

        for tensor in model.graph.initializer:
            self.constants.append(_copy(tensor))
            self.constants[-1].name = renamed(tensor.name)
        for node in map(_copy, model.graph.node):
            node.name = prefix + (node.name or node.output[0])
            node.input[:], node.output[:] = list(map(renamed, node.input)), list(map(renamed, node.output))
            self.nodes.append(node)

    def model(self, inputs: Sequence[ValueInfoProto], outputs: Sequence[str], opset: int) -> ModelProto:
        """Return the part that float `outputs` depend on, with their shapes worked out."""
        nodes = [self.nodes[at] for at in needed_nodes(self.nodes, outputs)]
        graph = graph_of(nodes, self.constants, inputs, [float_tensor(name) for name in outputs])
        return onnx.shape_inference.infer_shapes(make_model(graph, opset), data_prop=True)

    def like(self, model: ModelProto, outputs: Sequence[str] = ()) -> ModelProto:
        """Return a graph with the inputs and opset of `model`, and its outputs unless others are given."""
        return self.model(
            model.graph.input, outputs or [end.name for end in model.graph.output], opset_of(model)
        )


def graph_of(
    nodes: Sequence[NodeProto],
    constants: Iterable[TensorProto],
    inputs: Sequence[ValueInfoProto],
    outputs: Sequence[ValueInfoProto],
    name: str = "offramp",
) -> GraphProto:
    """Make a graph that holds only the constants that its nodes use."""
    used = {tensor for node in nodes for tensor in inputs_of(node)}
    return helper.make_graph(nodes, name, inputs, outputs, [c for c in constants if c.name in used])


def _copy(message: Any) -> Any:
    copy = type(message)()
    copy.CopyFrom(message)
    return copy
