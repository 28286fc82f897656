"""MobileNets as ONNX graphs, from weights in the layout of the timm library.

The weights' names and shapes give the layers. Only strides and activations have to be told.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto

from offramp.graphs.edit import LOGITS, PIXELS, Builder, float_tensor

SIDE = 224
"""The size that they were trained at."""
_OPSET = 14
_MEAN, _STD = 255 * np.array([0.485, 0.456, 0.406]), 255 * np.array([0.229, 0.224, 0.225])


@dataclass(frozen=True)
class Design:
    activation: str
    strides: tuple[int, ...]
    """That of each stage's first block."""
    relu_stages: int = 0
    """The first stages may have ReLU instead of `activation`."""


def mobilenet(design: Design, weights: Mapping[str, NDArray[Any]], channels: int) -> ModelProto:
    """Return the ImageNet classifier, for images of `SIDE` pixels with one or three channels."""
    graph = Builder("net/")

    def conv(x: str, name: str, norm: str = "", stride: int = 1, depthwise: bool = False) -> str:
        kernel, bias = weights[f"{name}.weight"], weights.get(f"{name}.bias", 0)
        if f"{norm}.weight" in weights:
            scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
            kernel = kernel * scale[:, None, None, None]
            bias = weights[f"{norm}.bias"] - scale * weights[f"{norm}.running_mean"]
        size = kernel.shape[2]
        shape: dict[str, Any] = {"kernel_shape": [size] * 2, "pads": [size // 2] * 4, "strides": [stride] * 2}
        group = len(kernel) if depthwise else 1
        return graph.add("Conv", x, graph.constant(kernel), graph.constant(bias), group=group, **shape)

    def gated(x: str, block: str) -> str:
        if f"{block}se.conv_reduce.weight" not in weights:
            return x
        gate = graph.add("Relu", conv(graph.add("GlobalAveragePool", x), f"{block}se.conv_reduce"))
        gate = graph.add("HardSigmoid", conv(gate, f"{block}se.conv_expand"), alpha=1 / 6, beta=0.5)
        return graph.add("Mul", x, gate)

    def branch(x: str, block: str, stride: int, activation: str) -> tuple[str, str]:
        """Also return the name of the last convolution."""
        if f"{block}pw_proj.conv.weight" in weights:
            if f"{block}dw_start.conv.weight" in weights:
                x = conv(x, f"{block}dw_start.conv", f"{block}dw_start.bn", depthwise=True)
            x = graph.add(activation, conv(x, f"{block}pw_exp.conv", f"{block}pw_exp.bn"))
            if f"{block}dw_mid.conv.weight" in weights:
                x = graph.add(activation, conv(x, f"{block}dw_mid.conv", f"{block}dw_mid.bn", stride, True))
            return conv(x, f"{block}pw_proj.conv", f"{block}pw_proj.bn"), f"{block}pw_proj.conv"
        if expands := f"{block}conv_pwl.weight" in weights:
            x = graph.add(activation, conv(x, f"{block}conv_pw", f"{block}bn1"))
        x = graph.add(activation, conv(x, f"{block}conv_dw", f"{block}bn{1 + expands}", stride, True))
        last = f"{block}conv_pwl" if expands else f"{block}conv_pw"
        return conv(gated(x, block), last, f"{block}bn{2 + expands}"), last

    x = graph.add("Transpose", PIXELS, perm=[0, 3, 1, 2])
    x = graph.add("Concat", x, x, x, axis=1) if channels == 1 else x
    x = graph.add("Mul", x, graph.constant((1 / _STD).reshape(1, 3, 1, 1)))
    x = graph.add("Add", x, graph.constant((-_MEAN / _STD).reshape(1, 3, 1, 1)))
    x, width = graph.add(design.activation, conv(x, "conv_stem", "bn1", 2)), len(weights["conv_stem.weight"])
    places = {(int(m[1]), int(m[2])) for name in weights if (m := re.match(r"blocks\.(\d+)\.(\d+)\.", name))}
    for stage, index in sorted(places):
        block, stride = f"blocks.{stage}.{index}.", 1 if index else design.strides[stage]
        activation = "Relu" if stage < design.relu_stages else design.activation
        if f"{block}conv.weight" in weights:
            last = f"{block}conv"
            x = graph.add(activation, conv(x, last, f"{block}bn1", stride))
        else:
            y, last = branch(x, block, stride, activation)
            x = graph.add("Add", y, x) if stride == 1 and len(weights[f"{last}.weight"]) == width else y
        width = len(weights[f"{last}.weight"])
    x = graph.add("GlobalAveragePool", x)
    if "conv_head.weight" in weights:
        x = graph.add(design.activation, conv(x, "conv_head", "norm_head"))
    last_layer = (graph.constant(weights[f"classifier.{part}"]) for part in ("weight", "bias"))
    graph.add("Gemm", graph.add("Flatten", x), *last_layer, transB=1, output=LOGITS)
    return graph.model([float_tensor(PIXELS, (1, SIDE, SIDE, channels))], [LOGITS], _OPSET)
