"""Shrink an exit's features to what its head takes."""

import math

from onnx import ModelProto

from offramp.graphs.cuts import Cut
from offramp.graphs.edit import Builder, tensor_shapes

MIN_GRID = 4
CONV_GRID = 8
MAX_FEATURES = 8192


def dense_inputs(model: ModelProto) -> int:
    """Return the size of the features that the model's own classifier takes."""
    shapes, size = tensor_shapes(model), 0
    for node in reversed(model.graph.node):
        if node.op_type == "Conv":
            break
        if node.op_type in ("Gemm", "MatMul"):
            size = (shapes.get(node.input[0]) or (0,))[-1]
    return size


def add_pooling(graph: Builder, cut: Cut, kind: str, target: int, output: str) -> None:
    """Give `output` as [1, C, H, W] for a feature map, else as [1, features].

    The C2F paper pools until a head's input is about as large as the last level's, `target`. A net that
    ends in global pooling would leave its heads no spatial detail, so they keep a 4x4 grid if it fits.
    """
    x, shape = cut.tensor, cut.shape
    if len(shape) == 2:
        graph.add("Identity", x, output=output)
        return
    if len(shape) == 3:
        # Tokens: the first, which is often a class token, beside the mean of all.
        first = graph.add("Slice", x, graph.integers(0), graph.integers(1), graph.integers(1))
        mean = graph.add("GlobalAveragePool", graph.add("Transpose", x, perm=[0, 2, 1]))
        graph.add("Concat", graph.add("Flatten", first), graph.add("Flatten", mean), axis=1, output=output)
        return
    if shape[1] == shape[2] != shape[3]:
        x, shape = graph.add("Transpose", x, perm=[0, 3, 1, 2]), (1, shape[3], *shape[1:3])
    channels, sides = shape[1], shape[2:]
    wanted = CONV_GRID if kind == "conv" else max(math.sqrt(target / channels), MIN_GRID)
    wanted = min(wanted, max(math.isqrt(MAX_FEATURES // channels), 1))
    strides = [max(round(side / wanted), 1) for side in sides]
    # A window a little wider than its stride covers a side that does not divide evenly.
    kernel = [stride + side % stride for side, stride in zip(sides, strides, strict=True)]
    if max(strides) == 1:
        graph.add("Identity", x, output=output)
    else:
        graph.add("MaxPool", x, kernel_shape=kernel, strides=strides, output=output)
