"""The built-in networks. Each takes pixels from 0 to 255, channels last, and gives logits."""

import math
from typing import Any

import keras
from keras import layers

from offramp.errors import OfframpError

_THREE_BLOCKS = ((64, 64), (128, 128), (192, 192))
_FOUR_BLOCKS = ((64, 64), (128, 128), (256, 256, 256), (512, 512, 512))
C2F_BLOCKS = {"c2f_a": _THREE_BLOCKS, "c2f_b": _FOUR_BLOCKS, "c2f_c": _THREE_BLOCKS, "c2f_d": _FOUR_BLOCKS}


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


def build(architecture: str, width: float, image_shape: tuple[int, ...], classes: int) -> keras.Model:
    blocks = C2F_BLOCKS[architecture]
    image, x = pixels(image_shape)
    if architecture == "c2f_c":
        missing = [max(32 - side, 0) for side in image_shape[:2]]
        x = layers.ZeroPadding2D([(gap // 2, gap - gap // 2) for gap in missing])(x)
    if min(x.shape[1:3]) < 2 ** len(blocks):
        raise OfframpError(
            f"{architecture} needs images of at least {2 ** len(blocks)} pixels a side; "
            f"these are {image_shape[1]}x{image_shape[0]}."
        )
    for block in blocks:
        for channels in block:
            x = convolution(x, scaled(channels, width))
        x = layers.MaxPooling2D()(x)
    if max(x.shape[1:3]) > 4:
        x = layers.MaxPooling2D([math.ceil(side / 4) for side in x.shape[1:3]])(x)
    x = layers.Dense(scaled(256, width), use_bias=False)(layers.Flatten()(x))
    x = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))
    return keras.Model(image, layers.Dense(classes, dtype="float32")(x), name=architecture)
