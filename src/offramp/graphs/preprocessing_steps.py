"""Take a stage's preprocessing out of its graph, as steps that run.py does with NumPy."""

from collections.abc import Mapping
from typing import Any

from onnx import ModelProto, NodeProto, TensorProto, numpy_helper

from offramp.graphs.edit import (
    PIXELS,
    Builder,
    constants_of,
    float_tensor,
    opset_of,
    settings_of,
    tensor_shapes,
)

_WITH_A_CONSTANT = {"Mul": "multiply", "Div": "divide", "Add": "add", "Sub": "subtract", "MatMul": "matmul"}
_FROM_THE_LEFT = {"Mul": "multiply", "Add": "add", "MatMul": "matmul_from_left"}


def without_preprocessing(model: ModelProto) -> tuple[ModelProto, list[list[Any]]]:
    """Return the graph from its last tensor that is still an image, and the steps that lead there."""
    constants, shapes = constants_of(model), tensor_shapes(model)
    x, image, steps, kept = PIXELS, PIXELS, [], 0
    while len(readers := [node for node in model.graph.node if x in node.input]) == 1:
        if not (step := _step(readers[0], x, constants, shapes)):
            break
        x = readers[0].output[0]
        steps.append(step)
        if len(shapes[x]) == 4:
            image, kept = x, len(steps)
    if not kept:
        return model, []
    graph = Builder("")
    graph.include(model, "", {image: PIXELS})
    graph.nodes = [node for node in graph.nodes if PIXELS not in node.output]
    inputs = [float_tensor(PIXELS, shapes[image]) if end.name == PIXELS else end for end in model.graph.input]
    return graph.model(inputs, [end.name for end in model.graph.output], opset_of(model)), steps[:kept]


def _step(
    node: NodeProto, x: str, constants: Mapping[str, TensorProto], shapes: Mapping[str, tuple[int, ...]]
) -> list[Any] | None:
    others = [name for name in node.input if name != x]
    if len(others) != len(node.input) - 1 or not constants.keys() >= set(others):
        return None
    values = [numpy_helper.to_array(constants[name]).tolist() for name in others]
    if node.op_type == "Transpose" and "perm" in settings_of(node):
        return ["transpose", settings_of(node)["perm"]]
    if node.op_type == "Reshape":
        return ["reshape", list(shapes[node.output[0]])]
    if node.op_type == "Slice" and len(values) == 3:
        bounds = {axis % len(shapes[x]): [start, end] for start, end, axis in zip(*values, strict=True)}
        return ["slice", [bounds.get(axis, [0, size]) for axis, size in enumerate(shapes[x])]]
    name = (_WITH_A_CONSTANT if node.input[0] == x else _FROM_THE_LEFT).get(node.op_type)
    return [name, values[0]] if name else None
