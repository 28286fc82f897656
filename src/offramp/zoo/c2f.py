"""The nets of the Coarse-to-Fine paper. Each takes pixels and a width, and gives features."""

from typing import Any

from keras import layers

from offramp.errors import OfframpError
from offramp.zoo.blocks import convolution, dense, flattened, scaled


def _stack(x: Any, width: float, blocks: list[list[int]]) -> Any:
    if min(x.shape[1:3]) < 2 ** len(blocks):
        raise OfframpError(
            f"this architecture needs images of at least {2 ** len(blocks)} pixels a side; "
            f"these are {x.shape[2]}x{x.shape[1]}."
        )
    for block in blocks:
        for channels in block:
            x = convolution(x, scaled(channels, width))
        x = layers.MaxPooling2D()(x)
    return dense(flattened(x, 4), scaled(256, width))


def net_a(x: Any, width: float) -> Any:
    return _stack(x, width, [[64, 64], [128, 128], [192, 192]])


def net_b(x: Any, width: float) -> Any:
    """The paper gives only "a VGG variant" of ten convolutions in four levels. Net D is the same."""
    return _stack(x, width, [[64] * 2, [128] * 2, [256] * 3, [512] * 3])


def net_c(x: Any, width: float) -> Any:
    missing = [max(32 - side, 0) for side in x.shape[1:3]]
    return net_a(layers.ZeroPadding2D([(gap // 2, gap - gap // 2) for gap in missing])(x), width)
