"""Spell the operators that ONNX Runtime and XNNPACK have no 8-bit kernel for with ones that it has."""

from collections.abc import Container

import numpy as np
from onnx import ModelProto, helper, numpy_helper

from offramp.graphs.edit import Builder, settings_of, tensor_shapes

_SHRINK = 6**-0.5


def with_clipped_gates(model: ModelProto) -> ModelProto:
    """Fold each `HardSigmoid` into its convolution, but for a `Clip`, which quantising then does for free."""
    graph = Builder("gate/")
    graph.include(model, "", {})
    values = {tensor.name: tensor for tensor in graph.constants}
    makers, uses = {n.output[0]: n for n in graph.nodes}, [name for n in graph.nodes for name in n.input]
    for node in (node for node in graph.nodes if node.op_type == "HardSigmoid"):
        conv, settings = makers[node.input[0]], {"alpha": 0.2, "beta": 0.5} | settings_of(node)
        if conv.op_type == "Conv" and uses.count(node.input[0]) == 1 and set(conv.input[1:]) <= values.keys():
            weights, *bias = (settings["alpha"] * numpy_helper.to_array(values[x]) for x in conv.input[1:])
            conv.input[1:] = map(
                graph.constant, (weights, sum(bias, np.full(len(weights), settings["beta"])))
            )
            limits = graph.constant(0), graph.constant(1)
            node.CopyFrom(helper.make_node("Clip", [node.input[0], *limits], node.output, node.name))
    return graph.like(model)


def with_convolved_hard_swish(model: ModelProto, results: Container[str]) -> ModelProto:
    """Put a convolution in the gate of each `HardSwish` with these results, so channels can be scaled."""
    graph, shapes = Builder("gated/"), tensor_shapes(model)
    graph.constants += model.graph.initializer
    for node in model.graph.node:
        if node.op_type == "HardSwish" and node.output[0] in results and len(shapes[node.input[0]]) == 4:
            x, channels = node.input[0], shapes[node.input[0]][1]
            same = graph.constant(np.ones((channels, 1, 1, 1)))
            gate = graph.add("Conv", x, same, group=channels, kernel_shape=[1, 1])
            graph.add("Mul", x, graph.add("HardSigmoid", gate, alpha=1 / 6), output=node.output[0])
        else:
            graph.nodes.append(node)
    return graph.like(model)


def with_integer_hard_swish(model: ModelProto) -> tuple[ModelProto, dict[str, float]]:
    """Write each `HardSwish` after a convolution as `u * clip(u + 3a, 0, 6a)`, with `u = ax` and `6a² = 1`.

    The convolution takes in the factor, and quantising does the clipping, which leaves a sum and a product.
    Also return the value of each `u` below which the result is zero.
    """
    graph, floors = Builder("swish/"), {}
    graph.include(model, "", {})
    values, nodes = {tensor.name: tensor for tensor in graph.constants}, graph.nodes
    outputs = [output.name for output in model.graph.output]
    makers, uses = {n.output[0]: n for n in nodes}, [*outputs, *(name for n in nodes for name in n.input)]
    graph.nodes = []
    for node in nodes:
        conv = makers.get(node.input[0]) if node.op_type == "HardSwish" else None
        is_sole = conv and conv.op_type == "Conv" and uses.count(node.input[0]) == 1
        if not (conv and is_sole and set(conv.input[1:]) <= values.keys()):
            graph.nodes.append(node)
            continue
        conv.input[1:] = [graph.constant(_SHRINK * numpy_helper.to_array(values[x])) for x in conv.input[1:]]
        floors[u := node.input[0]] = -3 * _SHRINK
        gate = graph.add("Add", u, graph.constant(3 * _SHRINK))
        gate = graph.add("Clip", gate, graph.constant(0), graph.constant(6 * _SHRINK))
        graph.add("Mul", u, gate, output=node.output[0])
    return graph.like(model, outputs), floors
