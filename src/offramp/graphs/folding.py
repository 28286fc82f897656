"""Rewrites that keep a graph's results, and make it faster or more portable."""

import math
from collections import defaultdict
from collections.abc import Mapping
from itertools import count

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from offramp.graphs.edit import Builder, opset_of, tensor_shapes

Shapes = Mapping[str, tuple[int, ...]]


def folded(model: ModelProto) -> ModelProto:
    # A graph can pass through here again, so the new names must differ from all that it has.
    taken = "\n".join(tensor.name for tensor in model.graph.initializer)
    graph, shapes = (
        Builder(next(f"fold{n}/" for n in count() if f"fold{n}/" not in taken)),
        tensor_shapes(model),
    )
    graph.include(model, "", {})
    constants, outputs = (
        {tensor.name: tensor for tensor in graph.constants},
        [o.name for o in model.graph.output],
    )
    _fold_dense(graph, constants, shapes, outputs)
    for node in graph.nodes:
        if len(node.input) < 2 or node.input[1] not in constants:
            continue
        settings = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        result = shapes.get(node.output[0], ())
        if node.op_type == "Gemm" and not settings.get("transB"):
            # OpenCV 4.6 misreads the other layout.
            settings["transB"] = 1
            node.input[1] = graph.constant(numpy_helper.to_array(constants[node.input[1]]).T)
            node.CopyFrom(helper.make_node("Gemm", node.input, node.output, node.name, **settings))
        elif (
            node.op_type in ("Mul", "Add", "Sub", "Div")
            and result[-1:] == (1,)
            and math.prod(shapes[node.input[1]]) == 1
        ):
            # ONNX Runtime would spread a bare scalar over a grey image one pixel at a time.
            value = numpy_helper.to_array(constants[node.input[1]])
            node.input[1] = graph.constant(value.reshape([1] * len(result)), value.dtype)
    return graph.model(model.graph.input, outputs, opset_of(model))


def _fold_dense(
    graph: Builder, constants: Mapping[str, TensorProto], shapes: Shapes, outputs: list[str]
) -> None:
    """Turn each `MatMul` by a constant, and the constant `Mul` and `Add` nodes after it, into one `Gemm`."""
    users: dict[str, list[NodeProto]] = defaultdict(list)
    for node in graph.nodes:
        for name in node.input:
            users[name].append(node)
    for node in graph.nodes:
        ranks = [len(shapes.get(name, ())) for name in node.input]
        if node.op_type != "MatMul" or node.input[1] not in constants or ranks != [2, 2]:
            continue
        weights, end = numpy_helper.to_array(constants[node.input[1]]), node
        bias = np.zeros(weights.shape[1], np.float32)
        while end.output[0] not in outputs and len(users[end.output[0]]) == 1:
            (user,) = users[end.output[0]]
            others = [constants[name] for name in user.input if name in constants]
            if (
                user.op_type not in ("Mul", "Add")
                or not others
                or shapes[user.output[0]] != shapes[node.output[0]]
            ):
                break
            values, end = numpy_helper.to_array(others[0]).ravel(), user
            weights, bias = (
                (weights * values, bias * values) if user.op_type == "Mul" else (weights, bias + values)
            )
        if end is not node:
            inputs = [node.input[0], graph.constant(weights.T), graph.constant(bias)]
            end.CopyFrom(helper.make_node("Gemm", inputs, [end.output[0]], end.name, transB=1))
