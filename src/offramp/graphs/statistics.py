"""What the tensors inside a graph hold, over some images."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto

from offramp.graphs.edit import Builder, opset_of, tensor_shapes
from offramp.graphs.inference import Runner

ByChannel = dict[str, tuple[NDArray[np.float32], NDArray[np.float32]]]


def moments(model: ModelProto, tensors: Sequence[str], images: NDArray[Any]) -> ByChannel:
    """Return the mean and variance of each channel."""

    def pooled(graph: Builder, x: str) -> list[str]:
        mean = graph.add("GlobalAveragePool", x)
        centred = graph.add("Sub", x, mean)
        return [mean, graph.add("GlobalAveragePool", graph.add("Mul", centred, centred))]

    return {
        name: (means.mean(axis=0), variances.mean(axis=0) + means.var(axis=0))
        for name, (means, variances) in _observed(model, tensors, images, pooled).items()
    }


def extremes(model: ModelProto, tensors: Sequence[str], images: NDArray[Any]) -> ByChannel:
    """Return the lowest and highest values, each [image, channel]."""

    def pooled(graph: Builder, x: str) -> list[str]:
        if opset_of(model) < 18:
            return [graph.add(op, x, axes=[2, 3]) for op in ("ReduceMin", "ReduceMax")]
        return [graph.add(op, x, graph.integers(2, 3)) for op in ("ReduceMin", "ReduceMax")]

    return _observed(model, tensors, images, pooled)


def _observed(
    model: ModelProto,
    tensors: Sequence[str],
    images: NDArray[Any],
    pooled: Callable[[Builder, str], list[str]],
) -> ByChannel:
    """A tensor that is no feature map counts as one channel."""
    graph, shapes, outputs = Builder("statistics/"), tensor_shapes(model), []
    graph.include(model, "", {})
    for name in tensors:
        is_map = len(shapes[name]) == 4
        outputs += pooled(graph, name if is_map else graph.add("Reshape", name, graph.integers(1, 1, 1, -1)))
    results = Runner(graph.like(model, outputs))(images) if tensors else []
    rows = [result.reshape(len(images), -1) for result in results]
    return dict(zip(tensors, zip(rows[::2], rows[1::2], strict=True), strict=True))
