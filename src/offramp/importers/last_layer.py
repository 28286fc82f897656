"""Fit a graph's last layer to a data set."""

import math

import numpy as np
from onnx import ModelProto

from offramp.data.prepared import Split
from offramp.errors import OfframpError
from offramp.graphs.cuts import find_cuts
from offramp.graphs.edit import LOGITS, Builder, opset_of, tensor_shapes, unused_prefix
from offramp.graphs.folding import simplified
from offramp.graphs.inference import Runner
from offramp.linear import MOST_IMAGES, fitted_layer

MOST_FEATURES = 16_384


def refitted(model: ModelProto, train: Split, classes: int, keep: bool) -> ModelProto:
    """With `keep`, the new layer only corrects the old one, which needs far fewer images for each class."""
    graph = Builder(unused_prefix(model, "last"))
    old = f"{graph.prefix}old"
    graph.include(model, "", {LOGITS: old})
    features, images = _add_features(graph, model), train.spread(MOST_IMAGES)
    values, logits = Runner(graph.model(model.graph.input, [features, old], opset_of(model)))(images.images)
    start = logits if keep else np.zeros((len(images), classes), np.float32)
    weights, bias = fitted_layer(values, images.labels, start)
    layer = features, graph.constant(weights.T), graph.constant(bias)
    new = graph.add("Gemm", *layer, transB=1, output="" if keep else LOGITS)
    if keep:
        graph.add("Add", old, new, output=LOGITS)
    return simplified(graph.model(model.graph.input, [LOGITS], opset_of(model)))


def _add_features(graph: Builder, model: ModelProto) -> str:
    """Return what the last layer takes, as [1, features]."""
    if not (cuts := find_cuts(model)):
        raise OfframpError("it has no convolution or dense layer below its last one.")
    x, shape, shapes = cuts[-1].tensor, cuts[-1].shape, tensor_shapes(model)
    readers = (node for node in model.graph.node if node.op_type == "Conv" and node.input[0] == x)
    if any(math.prod(shapes[node.output[0]][2:]) > 1 for node in readers):
        # As in SqueezeNet, it scores every place of a feature map, and the scores are then pooled.
        x, shape = graph.add("GlobalAveragePool", x), shape[:2]
    if math.prod(shape) > MOST_FEATURES:
        raise OfframpError(
            f"its last layer takes {math.prod(shape):,} features. At most {MOST_FEATURES:,} can be fitted."
        )
    return graph.add("Flatten", x)
