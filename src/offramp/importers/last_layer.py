"""Fit a graph's last layer to a data set."""

import math

import numpy as np
from onnx import ModelProto

from offramp.data.prepared import Split
from offramp.errors import OfframpError
from offramp.graphs.cuts import find_cuts
from offramp.graphs.edit import LOGITS, Builder, opset_of
from offramp.graphs.folding import simplified
from offramp.graphs.inference import Runner
from offramp.linear import MOST_IMAGES, fitted_layer

MOST_FEATURES = 16_384


def refitted(model: ModelProto, train: Split, classes: int, keep: bool) -> ModelProto:
    """With `keep`, the new layer only corrects the old one, which needs far fewer images for each class."""
    cuts = find_cuts(model)
    if not cuts or math.prod(cuts[-1].shape) > MOST_FEATURES:
        raise OfframpError(f"its last layer is not a dense one on at most {MOST_FEATURES:,} features.")
    graph = Builder("correct/" if keep else "replace/")
    old = f"{graph.prefix}old"
    graph.include(model, "", {LOGITS: old})
    features, images = graph.add("Flatten", cuts[-1].tensor), train.spread(MOST_IMAGES)
    values, logits = Runner(graph.model(model.graph.input, [features, old], opset_of(model)))(images.images)
    start = logits if keep else np.zeros((len(images), classes), np.float32)
    weights, bias = fitted_layer(values, images.labels, start)
    layer = features, graph.constant(weights.T), graph.constant(bias)
    new = graph.add("Gemm", *layer, transB=1, output="" if keep else LOGITS)
    if keep:
        graph.add("Add", old, new, output=LOGITS)
    return simplified(graph.model(model.graph.input, [LOGITS], opset_of(model)))
