"""Take out the shift that rounding gives each channel's mean. In a deep net, these shifts add up."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto

from offramp.training.torch_graph import TorchGraph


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

    def correct(node: NodeProto, result: torch.Tensor) -> None:
        if node.name not in means:
            return
        shift = means[node.name] - channel_means(result)
        if source := dequantisers.get(node.input[2]):
            bias, scale = (net.values[name] for name in source.input[:2])
            bias.copy_((bias + (shift / scale).round()).clamp(-(2**30), 2**30))
        else:
            net.values[node.input[2]] += shift
        result += shift.reshape(-1, *[1] * (result.ndim - 3))

    net(batch, correct)
    return net.to_onnx()
