"""Put back the batch normalisation that an export has folded into its convolutions.

Without it a deep net trains poorly, and cannot follow how its features shift at another image size.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from onnx import ModelProto, numpy_helper

from offramp.graphs.edit import LOGITS, Builder, tensor_shapes, unused_prefix
from offramp.graphs.statistics import moments
from offramp.training.torch_graph import TorchGraph

_EPSILON = 1e-5


def with_batch_norms(model: ModelProto, images: NDArray[Any]) -> ModelProto:
    """The results stay the same. Every filter gets a length of one, so that one learning rate suits all."""
    shapes, graph = tensor_shapes(model), Builder(unused_prefix(model, "norm"))
    graph.include(model, "", {})
    constants = {tensor.name: tensor for tensor in graph.constants}
    maps = [
        node.output[0]
        for node in graph.nodes
        if node.op_type == "Conv"
        and set(node.input[1:]) <= constants.keys()
        # This leaves out colour conversions, and the gates that work on pooled features.
        and len(shape := shapes.get(node.output[0], ())) == 4
        and shape[1] > 3
        and min(shape[2:]) > 1
    ]
    seen, nodes, graph.nodes = moments(model, maps, images), graph.nodes, []
    for node in nodes:
        if (output := node.output[0]) not in seen:
            graph.nodes.append(node)
            continue
        weights, *bias = (numpy_helper.to_array(constants[name]) for name in node.input[1:])
        length = np.linalg.norm(weights.reshape(len(weights), -1), axis=1) + 1e-12
        node.input[1:] = [graph.constant(weights / length[:, None, None, None])]
        node.output[0] = graph.prefix + output
        graph.nodes.append(node)
        mean, variance = seen[output][0], seen[output][1] / length**2
        learnt = length * np.sqrt(variance + _EPSILON), mean, (mean - sum(bias)) / length, variance
        graph.add(
            "BatchNormalization",
            node.output[0],
            *map(graph.constant, learnt),
            epsilon=_EPSILON,
            output=output,
        )
    return graph.like(model, [LOGITS])


def renormalised(model: ModelProto, images: NDArray[Any]) -> ModelProto:
    """Give every batch normalisation the means and variances that it meets on these images."""
    net = TorchGraph(model)
    net.fix_statistics(torch.tensor(images).float())
    return net.to_onnx()
