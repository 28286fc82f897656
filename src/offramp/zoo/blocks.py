"""The pieces that the networks share."""

from typing import Any

import keras
from keras import layers

from offramp.graphs.layouts import CONV_DROPOUT, DENSE_DROPOUT, conv_head_layout


def scaled(channels: int, width: float) -> int:
    """Round to a multiple of 8, which SIMD kernels run without waste."""
    return max(8, round(channels * width / 8) * 8)


def pixels(image_shape: tuple[int, ...]) -> tuple[Any, Any]:
    """Return a model's input, and that input brought to about zero mean and unit spread."""
    image = keras.Input(image_shape, name="pixels")
    return image, layers.Rescaling(1 / 64, offset=-2)(image)


def convolution(x: Any, channels: int, size: int = 3, stride: int = 1) -> Any:
    x = layers.Conv2D(channels, size, stride, padding="same", use_bias=False)(x)
    return layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))


def dense(x: Any, units: int) -> Any:
    return layers.ReLU()(layers.BatchNormalization(momentum=0.9)(layers.Dense(units, use_bias=False)(x)))


def flattened(x: Any, largest_side: int) -> Any:
    """Pool first where large images would make the next dense layer huge."""
    if max(x.shape[1:3]) > largest_side:
        x = layers.MaxPooling2D([-(-side // largest_side) for side in x.shape[1:3]])(x)
    return layers.Flatten()(x)


def head(x: Any, kind: str, hidden: int, classes: int, later_macs: float) -> Any:
    """Return an exit's logits, for a net that trains together with its heads. Features have channels last."""
    if kind == "conv" and (layout := conv_head_layout(x.shape[1:], later_macs)):
        for conv in layout:
            x = convolution(x, *conv)
        x = layers.Dropout(CONV_DROPOUT)(layers.Flatten()(x))
    elif kind == "linear":
        x = layers.BatchNormalization(momentum=0.9)(layers.Flatten()(x))
    else:
        x = layers.Dropout(DENSE_DROPOUT)(dense(layers.Flatten()(x), hidden))
    return layers.Dense(classes, dtype="float32")(x)
