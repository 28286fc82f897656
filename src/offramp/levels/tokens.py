"""Fit a vision transformer's constants to a smaller image, which gives it fewer tokens."""

import math
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, numpy_helper

from offramp.graphs.edit import Builder, settings_of

_MOST_EXTRA_TOKENS = 8
"""A class token, and registers."""


def fit_tokens(
    graph: Builder, patches: NodeProto, shapes: Mapping[str, tuple[int, ...]], size: tuple[int, int]
) -> None:
    """`patches` is the first layer, and `shapes` are those at the old size. Other nets stay as they are."""
    grid = shapes.get(patches.output[0], ())[2:]
    attended = {shapes.get(node.output[0], (0,))[-1] for node in graph.nodes if node.op_type == "Softmax"}
    if len(grid) != 2 or len(attended) != 1:
        return
    if not 0 <= (extra := attended.pop() - math.prod(grid)) <= _MOST_EXTRA_TOKENS:
        return
    strides = settings_of(patches).get("strides", [1, 1])
    smaller = tuple(side // stride for side, stride in zip(size, strides, strict=True))
    counts = {math.prod(grid) + more: math.prod(smaller) + more for more in (0, extra)}
    constants = {tensor.name: tensor for tensor in graph.constants}
    for node in graph.nodes:
        for slot in (at for at, name in enumerate(node.input) if name in constants):
            if node.op_type in ("Reshape", "Expand") and slot:
                shape = numpy_helper.to_array(constants[node.input[slot]]).tolist()
                node.input[slot] = graph.integers(*(counts.get(side, side) for side in shape))
            elif node.op_type == "Add" and counts.keys() & set(shapes[node.input[slot]][-2:-1]):
                added = numpy_helper.to_array(constants[node.input[slot]])
                node.input[slot] = graph.constant(_for_grid(added, grid, smaller))


def _for_grid(added: NDArray[Any], grid: tuple[int, ...], smaller: tuple[int, ...]) -> NDArray[Any]:
    """Resize position embeddings, [..., token, feature], as an image. An attention mask hides nothing."""
    if not added.any():
        return np.zeros(1)
    extra, places = np.split(added.reshape(added.shape[-2:]), [added.shape[-2] - math.prod(grid)])
    planes = (
        cv2.resize(plane.reshape(grid), smaller[::-1], interpolation=cv2.INTER_CUBIC) for plane in places.T
    )
    return np.concatenate([extra, np.transpose([plane.ravel() for plane in planes])])[None]
