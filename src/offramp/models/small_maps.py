"""Where a feature map is smaller than the kernel, oneDNN takes 30 times as long over the kernel's gradient.

Deep nets on small images have many such layers. Padding the map first gives the same sums at the usual speed.
"""

from functools import partial
from typing import Any

import keras
from keras import ops


def pad_small_maps(model: keras.Model) -> None:
    for layer in model._flatten_layers():
        if type(layer) is keras.layers.Conv2D and layer.padding == "same" and max(layer.dilation_rate) == 1:
            layer.convolution_op = partial(_convolved, layer)


def _convolved(layer: keras.layers.Conv2D, x: Any, kernel: Any) -> Any:
    sides = list(zip(x.shape[1:3], layer.kernel_size, layer.strides, strict=True))
    if layer.data_format != "channels_last" or None in x.shape[1:3] or all(s >= k for s, k, _ in sides):
        return keras.layers.Conv2D.convolution_op(layer, x, kernel)
    gaps = [max(size - 1 - (side - 1) % stride, 0) for side, size, stride in sides]
    x = ops.pad(x, [(0, 0), *((gap // 2, gap - gap // 2) for gap in gaps), (0, 0)])
    return ops.conv(x, kernel, layer.strides, "valid", "channels_last")
