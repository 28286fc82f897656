"""Fold a dense layer's normalisation into its weights, which exporters do only for convolutions."""

from collections import defaultdict

import numpy as np
from onnx import ModelProto, NodeProto, helper, numpy_helper

from offramp.graphs.edit import Builder, opset_of, tensor_shapes


def with_dense_folded(model: ModelProto) -> ModelProto:
    """Turn each `MatMul` by a constant, and the constant `Mul` and `Add` nodes after it, into one `Gemm`."""
    graph, shapes = Builder(f"fold{len(model.graph.node)}/"), tensor_shapes(model)
    graph.include(model, "", {})
    constants = {tensor.name: tensor for tensor in graph.constants}
    outputs = [info.name for info in model.graph.output]
    users: dict[str, list[NodeProto]] = defaultdict(list)
    for node in graph.nodes:
        for name in node.input:
            users[name].append(node)
    for node in graph.nodes:
        if (
            node.op_type != "MatMul"
            or node.input[1] not in constants
            or len(shapes.get(node.input[0], ())) != 2
        ):
            continue
        weights, end = numpy_helper.to_array(constants[node.input[1]]), node
        bias = np.zeros(weights.shape[-1], np.float32)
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
        if end is not node and weights.ndim == 2:
            inputs = [node.input[0], graph.constant(weights.T), graph.constant(bias)]
            end.CopyFrom(helper.make_node("Gemm", inputs, [end.output[0]], end.name, transB=1))
    for node in graph.nodes:
        settings = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        # OpenCV 4.6 misreads the other layout.
        if node.op_type == "Gemm" and node.input[1] in constants and not settings.get("transB"):
            node.input[1] = graph.constant(numpy_helper.to_array(constants[node.input[1]]).T)
            node.CopyFrom(
                helper.make_node("Gemm", node.input, node.output, node.name, **settings | {"transB": 1})
            )
    return graph.model(model.graph.input, outputs, opset_of(model))
