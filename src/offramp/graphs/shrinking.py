"""Run a graph on a smaller image than the stored one."""

import math

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto

from offramp.graphs.edit import MIN_OPSET, PIXELS, Builder, float_tensor, opset_of, shape_of, tensor_shapes
from offramp.graphs.inference import Runner

SIDE_STEP = 16
"""Both the sides that are shrunk and the results are multiples of this. The rest is cropped."""
_PREFIX = "shrink/"
_SMALL = f"{_PREFIX}small"


def input_size(model: ModelProto) -> tuple[int, int]:
    _, height, width, _ = shape_of(model.graph.input[0])
    return height, width


def shrinker(image_shape: tuple[int, ...], size: tuple[int, int]) -> ModelProto:
    """Return a graph in which each new pixel is the mean of the area that it covers.

    The weights repeat every few pixels, so this is two small matrix products. They take half the time of
    `Resize`, which would also alias.
    """
    graph, x, (*sides, channels) = Builder(_PREFIX), PIXELS, image_shape
    height, width = kept = [side - side % SIDE_STEP for side in sides]
    if kept != sides:
        start = (np.array(sides) - kept) // 2
        x = graph.add("Slice", x, graph.integers(*start), graph.integers(*start + kept), graph.integers(1, 2))
    down, across = _area_weights(height, size[0]), _area_weights(width, size[1])
    x = graph.add("Reshape", x, graph.integers(-1, down.shape[1], width * channels))
    x = graph.add("MatMul", graph.constant(down), x)
    x = graph.add("Reshape", x, graph.integers(-1, across.shape[1] * channels))
    x = graph.add("MatMul", x, graph.constant(np.kron(across.T, np.eye(channels))))
    graph.add("Reshape", x, graph.integers(1, *size, channels), output=_SMALL)
    return graph.model([float_tensor(PIXELS, (1, *image_shape))], [_SMALL], MIN_OPSET)


def behind_shrinker(model: ModelProto, image_shape: tuple[int, ...]) -> ModelProto:
    """Return `model` as a graph that takes stored images."""
    if input_size(model) == image_shape[:2]:
        return model
    graph, front = Builder(""), shrinker(image_shape, input_size(model))
    graph.include(front, "", {})
    graph.include(model, "", {PIXELS: _SMALL})
    return graph.model(front.graph.input, [output.name for output in model.graph.output], opset_of(model))


def with_batch_axis(model: ModelProto) -> ModelProto:
    """Return a graph whose shrinkers keep the leading axis of one image in all their tensors."""
    graph, shapes = Builder("batched/"), tensor_shapes(model)
    graph.include(model, "", {})
    for node in graph.nodes:
        if node.op_type == "Reshape" and _PREFIX in node.output[0] and not node.output[0].endswith(_SMALL):
            node.input[1] = graph.integers(1, *shapes[node.output[0]])
    return graph.like(model)


def shrunk(images: NDArray[np.uint8], size: tuple[int, int]) -> NDArray[np.uint8]:
    if images.shape[1:3] == size:
        return images
    chunks = Runner(shrinker(images.shape[1:], size)).chunks(images)
    return np.concatenate([np.rint(chunk).astype(np.uint8) for (chunk,) in chunks])


def _area_weights(before: int, after: int) -> NDArray[np.float64]:
    """Return [new pixel, old pixel] for the shortest run of pixels after which the weights repeat."""
    old, new = (side // math.gcd(before, after) for side in (before, after))
    return np.eye(old).repeat(new, axis=0).reshape(new, old, old).mean(axis=1)
