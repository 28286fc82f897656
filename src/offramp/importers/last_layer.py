"""Fit a graph's last layer to a data set."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto
from onnx.numpy_helper import to_array

from offramp.data.prepared import Split
from offramp.errors import OfframpError
from offramp.graphs.cuts import find_cuts
from offramp.graphs.edit import LOGITS, Builder, constants_of, tensor_shapes, unused_prefix
from offramp.graphs.folding import is_plain_dense, simplified
from offramp.graphs.inference import Runner
from offramp.linear import MOST_IMAGES, fitted_layer

MOST_FEATURES = 16_384


class LastLayer:
    """What a graph's last layer takes and gives, and graphs with other weights there."""

    def __init__(self, model: ModelProto) -> None:
        self._model, self._graph = model, Builder(unused_prefix(model, "last"))
        self._old, last, constants = f"{self._graph.prefix}old", model.graph.node[-1], constants_of(model)
        self._graph.include(model, "", {LOGITS: self._old})
        self._own: list[NDArray[Any]] = []
        if is_plain_dense(last, constants) and last.output[0] == LOGITS:
            self._features, self._own = last.input[0], [to_array(constants[name]) for name in last.input[1:]]
        else:
            self._features = _add_features(self._graph, model)
        if (
            count := math.prod(tensor_shapes(self._ending_in(self._features))[self._features])
        ) > MOST_FEATURES:
            raise OfframpError(
                f"its last layer takes {count:,} features. At most {MOST_FEATURES:,} can be fitted."
            )

    def observe(self, images: NDArray[Any]) -> list[NDArray[np.float32]]:
        """Return the features and the logits."""
        return Runner(self._ending_in(self._features, self._old))(images)

    def replaced(self, weights: NDArray[Any], bias: NDArray[Any]) -> ModelProto:
        """`weights` are [feature, class]."""
        self._dense(weights, bias, LOGITS)
        return simplified(self._ending_in(LOGITS))

    def corrected(self, weights: NDArray[Any], bias: NDArray[Any]) -> ModelProto:
        if self._own:
            return self.replaced(self._own[0].T + weights, self._own[1] + bias)
        self._graph.add("Add", self._old, self._dense(weights, bias), output=LOGITS)
        return simplified(self._ending_in(LOGITS))

    def _dense(self, weights: NDArray[Any], bias: NDArray[Any], output: str = "") -> str:
        constants = self._graph.constant(weights.T), self._graph.constant(bias)
        return self._graph.add("Gemm", self._features, *constants, transB=1, output=output)

    def _ending_in(self, *outputs: str) -> ModelProto:
        return self._graph.like(self._model, outputs)


def refitted(model: ModelProto, train: Split, classes: int, keep: bool) -> ModelProto:
    """With `keep`, the new layer only corrects the old one, which needs far fewer images for each class."""
    layer, images = LastLayer(model), train.spread(MOST_IMAGES)
    features, logits = layer.observe(images.images)
    if keep:
        return layer.corrected(*fitted_layer(features, images.labels, logits))
    return layer.replaced(
        *fitted_layer(features, images.labels, np.zeros((len(images), classes), np.float32))
    )


def _add_features(graph: Builder, model: ModelProto) -> str:
    """Return what the last layer takes, as [1, features]."""
    if not (cuts := find_cuts(model)):
        raise OfframpError("it has no convolution or dense layer below its last one.")
    x, shapes = cuts[-1].tensor, tensor_shapes(model)
    readers = (node for node in model.graph.node if node.op_type == "Conv" and node.input[0] == x)
    if any(math.prod(shapes[node.output[0]][2:]) > 1 for node in readers):
        # As in SqueezeNet, it scores every place of a feature map, and the scores are then pooled.
        x = graph.add("GlobalAveragePool", x)
    return graph.add("Flatten", x)
