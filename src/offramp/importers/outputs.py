"""Find the class scores among a graph's outputs, and give a two-class model with one output two."""

import math
from collections.abc import Sequence

from onnx import ModelProto, NodeProto, ValueInfoProto

from offramp.errors import OfframpError
from offramp.graphs.edit import Builder, inputs_of, needed_nodes, shape_of, tensor_types
from offramp.importers.number_types import FLOATS

RESHAPES = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Cast")
_LAYERS = ("Conv", "Gemm", "MatMul")
_BOUNDING = ("Sigmoid", "HardSigmoid", "Softmax", "Exp", "Clip")


def find_scores(model: ModelProto, classes: int | None) -> tuple[str, int]:
    """Return the tensor that holds the scores, and how many it has for an image: 0 if that is unknown."""
    nodes, types = model.graph.node, tensor_types(model)
    batch = shape_of(model.graph.input[0])[0] or 1
    outputs = [info.name for info in model.graph.output]
    # A label or a ranking is made from scores, which the graph need not give out.
    behind = [
        nodes[at].input[0]
        for at in needed_nodes(nodes, outputs)[::-1]
        if nodes[at].op_type in ("ZipMap", "ArgMax", "TopK")
    ]
    ranked = [name for node in nodes if node.op_type == "TopK" for name in node.output]
    floats = [name for name in outputs if types[name].type.tensor_type.elem_type in FLOATS]
    widths = {name: _width(types.get(name), batch) for name in (*floats, *behind) if name not in ranked}
    if not widths:
        raise OfframpError("none of its outputs is a float tensor. Export it with its class scores.")
    layers = [nodes[at] for at in needed_nodes(nodes, widths) if nodes[at].op_type in _LAYERS]
    features = {name for at in needed_nodes(nodes, [n.input[0] for n in layers]) for name in nodes[at].output}

    def faults(name: str) -> tuple[bool, ...]:
        is_map = name in types and sum(side > 1 for side in shape_of(types[name])[1:]) > 1
        return widths[name] != classes, is_map, name in features, "aux" in name.lower(), widths[name] == 1

    best = min(widths, key=faults)
    return best, widths[best]


def _width(info: ValueInfoProto | None, batch: int) -> int:
    if info is None or not info.type.tensor_type.HasField("shape"):
        return 0
    first, *rest = shape_of(info) or (1,)
    return (first or batch) * math.prod(rest) // batch


def last_step(nodes: Sequence[NodeProto], tensor: str) -> NodeProto:
    """Return the node that computes a tensor's values, looking past changes of shape."""
    producers = {name: node for node in nodes for name in node.output}
    node = producers[tensor]
    while node.op_type in RESHAPES and node.input[0] in producers:
        node = producers[node.input[0]]
    return node


def add_second_class(graph: Builder, score: str) -> str:
    """Return scores for two classes. `score` is the second one's logit or probability."""
    last = last_step(graph.nodes, score)
    if last.op_type == "Softmax":
        raise OfframpError("it ends in a softmax over one output, which is always 1. Use a sigmoid there.")
    is_probability = last.op_type != "Sigmoid" and _is_bounded(graph.nodes, score)
    x = graph.add("Reshape", last.input[0] if last.op_type == "Sigmoid" else score, graph.integers(-1, 1))
    if is_probability:
        pair = graph.add("Add", graph.add("Mul", x, graph.constant(-1)), graph.constant(1)), x
    else:
        # The softmax of these two is the sigmoid of x.
        pair = graph.add("Mul", x, graph.constant(-0.5)), graph.add("Mul", x, graph.constant(0.5))
    return graph.add("Concat", *pair, axis=1)


def _is_bounded(nodes: Sequence[NodeProto], tensor: str) -> bool:
    """Say whether something after the last layer squeezes its result into a probability."""
    wanted = {tensor}
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            if node.op_type in (*_BOUNDING, *_LAYERS):
                return node.op_type in _BOUNDING
            wanted.update(inputs_of(node))
    return False
