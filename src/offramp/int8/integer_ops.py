"""Spell the operators that ONNX Runtime has no 8-bit kernel for with ones that it has."""

import numpy as np
from onnx import ModelProto, NodeProto, helper, numpy_helper

from offramp.graphs.edit import Builder, opset_of, settings_of

HARD_SWISH_FLOOR = -3
"""It gives zero for every input below this, so they need no range."""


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
    return graph.model(model.graph.input, [output.name for output in model.graph.output], opset_of(model))


def with_integer_hard_swish(model: ModelProto) -> ModelProto:
    """Write each quantised `HardSwish` as `x * clip(x + 3, 0, 6) / 6`.

    Quantising the sum to the range from 0 to 6 clips it, and reading it back as 0 to 1 divides it.
    """
    graph, makers = Builder("swish/"), {node.output[0]: node for node in model.graph.node}
    graph.constants += model.graph.initializer

    def scaling(step: float) -> tuple[str, str]:
        return graph.constant(step), graph.constant(0, np.uint8)

    for node in model.graph.node:
        source: NodeProto | None = makers.get(node.input[0]) if node.op_type == "HardSwish" else None
        if not source or source.op_type != "DequantizeLinear":
            graph.nodes.append(node)
            continue
        three = graph.add("DequantizeLinear", graph.constant(255, np.uint8), *scaling(3 / 255))
        gate = graph.add("QuantizeLinear", graph.add("Add", node.input[0], three), *scaling(6 / 255))
        gate = graph.add("DequantizeLinear", gate, *scaling(1 / 255))
        graph.add("Mul", node.input[0], gate, output=node.output[0])
    return graph.model(model.graph.input, [output.name for output in model.graph.output], opset_of(model))
