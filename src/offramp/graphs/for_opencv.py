"""Forms of operators that OpenCV reads rightly, each with the same result."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from offramp.graphs.edit import (
    Builder,
    constants_of,
    graph_of,
    make_model,
    opset_of,
    settings_of,
    tensor_shapes,
)


def respelled(node: NodeProto) -> NodeProto:
    """Write or omit a default value. No other runtime can tell, so every stage file has this form."""
    settings = settings_of(node)
    if node.op_type == "HardSigmoid" and settings.get("beta") == 0.5:
        # With both attributes written out, OpenCV takes x * HardSigmoid(y) for HardSwish(y), whatever x is.
        node = deepcopy(node)
        node.attribute.remove(next(each for each in node.attribute if each.name == "beta"))
    if node.op_type == "Resize" and "coordinate_transformation_mode" not in settings:
        # OpenCV 4.6 has no default for it.
        node = deepcopy(node)
        node.attribute.append(helper.make_attribute("coordinate_transformation_mode", "half_pixel"))
    return node


def for_opencv(model: ModelProto) -> ModelProto:
    """Replace the operators that OpenCV 4.6 refuses. Only OpenCV can read the result."""
    graph, constants, shapes = Builder("opencv/"), constants_of(model), tensor_shapes(model)
    graph.constants += model.graph.initializer
    for node in model.graph.node:
        result = node.output[0]
        if limits := _limits(node, constants):
            # Opset 6 wrote it so. Any standard spelling of ReLU6 that 4.6 takes is much slower there.
            graph.add("Clip", node.input[0], output=result, min=limits[0], max=limits[1])
        elif node.op_type in ("Squeeze", "Unsqueeze") and all(shapes.get(result) or [0]):
            graph.add("Reshape", node.input[0], graph.integers(*shapes[result]), output=result)
        elif node.op_type == "Conv" and node.input[1] in constants:
            settings = {"kernel_shape": constants[node.input[1]].dims[2:]} | settings_of(node)
            graph.nodes.append(helper.make_node("Conv", node.input, node.output, node.name, **settings))
        elif node.op_type == "MatMul" and node.input[0] in constants and _is_stack(node, shapes):
            _add_left_product(graph, node, numpy_helper.to_array(constants[node.input[0]]), shapes[result])
        else:
            graph.nodes.append(node)
    whole = graph_of(
        list(map(respelled, graph.nodes)), graph.constants, model.graph.input, model.graph.output
    )
    return make_model(whole, opset_of(model))


def _is_stack(product: NodeProto, shapes: Mapping[str, tuple[int, ...]]) -> bool:
    left, right = (shapes.get(name, ()) for name in product.input)
    return (len(left), len(right)) == (2, 3) and all(right)


def _add_left_product(graph: Builder, node: NodeProto, matrix: NDArray[Any], shape: tuple[int, ...]) -> None:
    """A constant matrix times each of a stack, as in a scout's shrinker, is a 1x1 convolution."""
    x = graph.add("Reshape", node.input[1], graph.integers(shape[0], matrix.shape[1], 1, shape[2]))
    x = graph.add("Conv", x, graph.constant(matrix[..., None, None]), kernel_shape=[1, 1])
    graph.add("Reshape", x, graph.integers(*shape), output=node.output[0])


def _limits(node: NodeProto, constants: Mapping[str, TensorProto]) -> tuple[float, float] | None:
    if node.op_type != "Clip" or len(node.input) != 3 or not constants.keys() >= set(node.input[1:]):
        return None
    low, high = (numpy_helper.to_array(constants[name]) for name in node.input[1:])
    return (low.item(), high.item()) if low.dtype == np.float32 else None
