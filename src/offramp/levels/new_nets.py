"""Untrained heads and scouts, as ONNX graphs."""

import math

import numpy as np
from onnx import ModelProto

from offramp.config.coarse import Heads
from offramp.config.preprocess import Preprocess
from offramp.graphs.edit import LOGITS, MIN_OPSET, PIXELS, Builder, float_tensor
from offramp.graphs.layouts import CONV_DROPOUT, DENSE_DROPOUT, Conv, conv_head_layout, macs_of, scout_layout
from offramp.importers.preprocessing import add_preprocessing

LARGEST_SIDE = 96
"""A scout shrinks larger images to this."""


class _Net(Builder):
    """Layers with random weights, one after another. `shape` is the last one's: [C, H, W] or [features]."""

    def __init__(self, input_shape: tuple[int, ...], seed: int) -> None:
        super().__init__("new/")
        self._input, self._rng = float_tensor(PIXELS, (1, *input_shape)), np.random.default_rng(seed)
        self.last, self.shape = PIXELS, input_shape

    def convolution(self, conv: Conv) -> None:
        (before, *sides), (channels, size, stride) = self.shape, conv
        after, start = [math.ceil(side / stride) for side in sides], (size - 1) // 2
        ends = [
            max((new - 1) * stride + size - old - start, start) for old, new in zip(sides, after, strict=True)
        ]
        kernel, pads = self._random(channels, before, size, size), [start, start, *ends]
        self.last = self.add(
            "Conv", self.last, kernel, kernel_shape=[size] * 2, pads=pads, strides=[stride] * 2
        )
        self.shape = (channels, *after)
        self.normalise()
        self.last = self.add("Relu", self.last)

    def dense(self, units: int, output: str = "") -> None:
        weights, bias = self._random(units, *self.shape), self.constant(np.zeros(units))
        self.last, self.shape = self.add("Gemm", self.last, weights, bias, transB=1, output=output), (units,)

    def normalise(self) -> None:
        constants = (self.constant(np.full(self.shape[0], value)) for value in (1, 0, 0, 1))
        self.last = self.add("BatchNormalization", self.last, *constants, epsilon=1e-3)

    def flatten(self) -> None:
        self.last, self.shape = self.add("Flatten", self.last), (math.prod(self.shape),)

    def drop(self, share: float) -> None:
        self.last = self.add("Dropout", self.last, self.constant(share))

    def classifier(self, classes: int) -> ModelProto:
        self.dense(classes, LOGITS)
        return self.model([self._input], [LOGITS], MIN_OPSET)

    def _random(self, outputs: int, inputs: int, *window: int) -> str:
        """Glorot's uniform weights."""
        limit = math.sqrt(6 / ((outputs + inputs) * math.prod(window)))
        return self.constant(self._rng.uniform(-limit, limit, (outputs, inputs, *window)))


def new_head(heads: Heads, shape: tuple[int, ...], classes: int, later_macs: float, seed: int) -> ModelProto:
    """`shape` is that of the exit's pooled features. `later_macs` is what an answer there saves."""
    net = _Net(shape, seed)
    layout = conv_head_layout((*shape[1:], shape[0]), later_macs) if heads.kind == "conv" else []
    for conv in layout:
        net.convolution(conv)
    net.flatten()
    if layout:
        net.drop(CONV_DROPOUT)
    elif heads.kind == "linear":
        net.normalise()
    else:
        net.dense(heads.hidden)
        net.normalise()
        net.last = net.add("Relu", net.last)
        net.drop(DENSE_DROPOUT)
    return net.classifier(classes)


def new_scout(image_shape: tuple[int, ...], classes: int, macs: float, seed: int) -> ModelProto:
    *sides, channels = image_shape
    shrink = min(LARGEST_SIDE / max(sides), 1)
    sides = [max(round(side * shrink), 1) for side in sides]
    net, shape = _Net(image_shape, seed), (*sides, channels)
    how = Preprocess(resize=sides, divide=64, mean=[2], antialias=False)
    net.last, net.shape = add_preprocessing(net, how, image_shape, shape), (channels, *sides)
    for conv in (layout := scout_layout(shape, macs)):
        net.convolution(conv)
    # A shallow net gains much from knowing where a feature lies, but many classes make that dear.
    if math.prod(net.shape) * classes > macs_of(layout, shape) / 10:
        net.last, net.shape = net.add("GlobalAveragePool", net.last), net.shape[:1]
    net.flatten()
    return net.classifier(classes)
