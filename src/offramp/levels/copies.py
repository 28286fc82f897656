"""Copies of a net for smaller images."""

import math

from onnx import ModelProto

from offramp.graphs.edit import (
    LOGITS,
    PIXELS,
    Builder,
    first_layer,
    float_tensor,
    opset_of,
    tensor_shapes,
    unused_prefix,
)
from offramp.levels.tokens import fit_tokens

SIDE_STEP = 32
"""Most nets halve the image five times."""


def size_near(side: float, image_shape: tuple[int, ...]) -> tuple[int, int]:
    """Return a height and width with the image's proportions, and about the area of a square of that side."""
    scale = min(side / math.sqrt(image_shape[0] * image_shape[1]), 1)
    height, width = (min(max(round(scale * n / SIDE_STEP), 1), n // SIDE_STEP) for n in image_shape[:2])
    return SIDE_STEP * height, SIDE_STEP * width


def at_size(model: ModelProto, size: tuple[int, int]) -> ModelProto:
    """Return the same layers for an image of another size, without any resizing or cropping in front."""
    graph, shapes = Builder(unused_prefix(model, "sized")), tensor_shapes(model)
    graph.include(model, "", {})
    channels, first = shapes[PIXELS][3], first_layer(model)
    fit_tokens(graph, graph.nodes[first], shapes, size)
    for node in graph.nodes[:first]:
        if node.op_type in ("Resize", "Slice"):
            before, after = shapes.get(node.input[0], ()), shapes.get(node.output[0], ())
            if len(after) == 4 and min(before[1:]) == min(after[1:]) and before != after:
                node.op_type, node.input[1:] = "Identity", []
                node.ClearField("attribute")
    return graph.model([float_tensor(PIXELS, (1, *size, channels))], [LOGITS], opset_of(model))
