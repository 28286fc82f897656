"""Take out the shift that rounding gives each channel's mean. In a deep net, these shifts add up."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto

from offramp.training.torch_graph import TorchGraph

_LARGEST_BIAS = 3 * 2**29
"""The rest of 32 bits is for the products that are added to it."""


@torch.no_grad()
def bias_corrected(quantised: ModelProto, original: ModelProto, images: NDArray[Any]) -> ModelProto:
    """Go through the layers once, each being corrected for all that the earlier ones have left over."""
    batch, means = torch.from_numpy(images.astype(np.float32)), {}

    def channel_means(result: torch.Tensor) -> torch.Tensor:
        return result.flatten(3).mean((0, 1, 3)) if result.ndim > 3 else result.mean((0, 1))

    def remember(node: NodeProto, result: torch.Tensor) -> None:
        if node.op_type in ("Conv", "Gemm") and len(node.input) == 3:
            means[node.name] = channel_means(result)

    TorchGraph(original).eval()(batch, remember)
    net = TorchGraph(quantised).eval()
    dequantisers = {n.output[0]: n for n in quantised.graph.node if n.op_type == "DequantizeLinear"}
    for node in quantised.graph.node:
        if node.name in means and dequantisers.keys() >= set(node.input[1:]):
            _make_room(*(net.values[x] for name in node.input[1:] for x in dequantisers[name].input[:2]))

    def correct(node: NodeProto, result: torch.Tensor) -> None:
        if node.name not in means:
            return
        shift = means[node.name] - channel_means(result)
        if source := dequantisers.get(node.input[2]):
            bias, scale = (net.values[name] for name in source.input[:2])
            corrected = (bias + (shift / scale).double().round()).clamp(-_LARGEST_BIAS, _LARGEST_BIAS)
            shift = (corrected - bias).float() * scale
            bias.copy_(corrected)
        else:
            net.values[node.input[2]] += shift
        result += shift.reshape(-1, *[1] * (result.ndim - 3))

    net(batch, correct)
    return net.to_onnx()


def _make_room(
    weights: torch.Tensor, scale: torch.Tensor, bias: torch.Tensor, bias_scale: torch.Tensor
) -> None:
    """Double the steps of channels whose bias fills its 32 bits, as it does where the weights have died."""
    if (full := bias.abs() > 2**30).any():
        for values, step in ((weights, scale), (bias, bias_scale)):
            values[full] = (values[full] / 2).round().to(values.dtype)
            step[full] *= 2
