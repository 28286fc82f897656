"""Let an INT8 net's first convolution take four neighbouring pixels as the channels of one.

ONNX Runtime's fast kernels need a multiple of four channels, and an image has one or three. With the channels
last, regrouping moves no data. The integer sums are the same. On ARM the added zeros can cost more than they
save, so each device is timed with and without this.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, numpy_helper

from offramp.graphs.edit import Builder, settings_of, tensor_shapes

CELL = 4


@dataclass(frozen=True)
class _Stem:
    image: NodeProto
    """The dequantiser in front of it."""
    learnt: list[list[NDArray[Any]]]
    """The values, scales and zero points of its weights, and of any bias."""
    settings: dict[str, Any]
    before: tuple[int, ...]
    after: tuple[int, ...]


def with_wide_stems(model: ModelProto) -> ModelProto:
    graph, stems = Builder("stem/"), dict(_stems(model))
    graph.constants += model.graph.initializer
    for node in model.graph.node:
        stem = stems.get(node.input[0]) if node.op_type == "QuantizeLinear" else None
        if not (stem and _add_wide(graph, stem, node)):
            graph.nodes.append(node)
    return graph.like(model)


def _stems(model: ModelProto) -> Iterator[tuple[str, _Stem]]:
    nodes, shapes = model.graph.node, tensor_shapes(model)
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    dequantisers = {node.output[0]: node for node in nodes if node.op_type == "DequantizeLinear"}
    for conv in (node for node in nodes if node.op_type == "Conv" and set(node.input) <= dequantisers.keys()):
        image, *learnt = (dequantisers[name] for name in conv.input)
        before, after = shapes.get(conv.input[0], ()), shapes.get(conv.output[0], ())
        fixed = all(name in constants for part in learnt for name in part.input)
        if fixed and len(before) == len(after) == 4 and all(after) and 0 < before[1] < CELL:
            values = [[numpy_helper.to_array(constants[name]) for name in part.input] for part in learnt]
            yield conv.output[0], _Stem(image, values, settings_of(conv), before, after)


def _add_wide(graph: Builder, stem: _Stem, quantiser: NodeProto) -> bool:
    """Return False, and add nothing, if the convolution's shapes do not allow it."""
    settings = {"pads": [0] * 4, "strides": [1, 1]} | stem.settings
    (top, left, bottom, _), (down, across) = settings["pads"], settings["strides"]
    (weights, *scaling), *bias = stem.learnt
    (_, colours, height, width), (_, channels, rows, columns) = stem.before, stem.after
    plain = settings.get("auto_pad", b"NOTSET") == b"NOTSET" and max(settings.get("dilations", [1])) == 1
    even = CELL % across == width % CELL == 0 and columns * across == width and left < weights.shape[3]
    if not (plain and even and weights.shape[1] == colours):
        return False
    results, cells_left = CELL // across, math.ceil(left / CELL)
    kernel = _wide_kernel(weights, range(-left % CELL, -left % CELL + CELL, across))
    cells_right = kernel.shape[3] - 1 - cells_left

    def dequantised(*values: NDArray[Any]) -> str:
        return graph.add("DequantizeLinear", *(graph.constant(v, v.dtype) for v in values), axis=0)

    def repeated(values: list[NDArray[Any]]) -> list[NDArray[Any]]:
        return [np.tile(np.broadcast_to(value, channels), results) for value in values]

    x = _regrouped(graph, stem.image.input[0], (height, width // CELL, CELL * colours))
    x = graph.add(
        "Conv",
        graph.add("DequantizeLinear", x, *stem.image.input[1:]),
        dequantised(kernel, *repeated(scaling)),
        *(dequantised(*repeated(values)) for values in bias),
        pads=[top, cells_left, bottom, cells_right],
        strides=[down, 1],
    )
    x = graph.add("QuantizeLinear", x, *quantiser.input[1:])
    _regrouped(graph, x, (rows, columns, channels), quantiser.output[0])
    return True


def _wide_kernel(weights: NDArray[Any], starts: range) -> NDArray[Any]:
    """Give each result in a cell its own copy of the weights, moved to the pixel where it starts."""
    _, colours, height, width = weights.shape
    cells = math.ceil((starts[-1] + width) / CELL)
    moved = [np.pad(weights, [(0, 0)] * 3 + [(start, cells * CELL - width - start)]) for start in starts]
    by_cell = np.reshape(moved, (-1, colours, height, cells, CELL))
    return np.moveaxis(by_cell, 4, 1).reshape(-1, CELL * colours, height, cells)


def _regrouped(graph: Builder, x: str, shape: tuple[int, int, int], output: str = "") -> str:
    x = graph.add("Reshape", graph.add("Transpose", x, perm=[0, 2, 3, 1]), graph.integers(1, *shape))
    return graph.add("Transpose", x, perm=[0, 3, 1, 2], output=output)
