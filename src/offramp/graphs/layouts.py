"""Plain strided stacks of convolutions, shaped to an operation count. Scouts and conv heads are made of them.

Widths are multiples of 16, which vector kernels run without padding.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Conv(NamedTuple):
    channels: int
    size: int = 3
    stride: int = 1


Layout = list[Conv]
CONV_DROPOUT, DENSE_DROPOUT = 0.1, 0.2
"""The share of features that each kind of head drops while it learns."""
_CONV_HEAD_SHARE = 0.07
_NARROW = 80


def macs_of(layout: Layout, shape: tuple[int, ...]) -> int:
    """`shape` is the input's [H, W, C]."""
    height, width, before = shape
    total = 0
    for channels, size, stride in layout:
        height, width = math.ceil(height / stride), math.ceil(width / stride)
        total, before = total + height * width * size**2 * before * channels, channels
    return total


def scout_layout(shape: tuple[int, ...], macs: float) -> Layout:
    """The strides take any image down to a grid of 4 to 7, with most of the work on the last three grids."""
    return _nearest(_scouts(max(math.ceil(math.log2(max(shape[:2]) / 7)), 1)), shape, macs)


def conv_head_layout(shape: tuple[int, ...], later_macs: float) -> Layout:
    """`later_macs` is what an answer at the exit saves. An early head has most to learn, and can afford it.

    Features that are no map, or a very small one, get no convolutions.
    """
    if len(shape) != 3 or (side := min(shape[:2])) < 4:
        return []
    layouts = (
        [Conv(first, stride=2)] * (side >= 12)
        + [Conv(first), Conv(last, stride=2)]
        + [Conv(last)] * (side >= 6)
        for last in range(16, 257, 16)
        for first in [_rounded(last / 1.7)]
    )
    return _nearest(layouts, shape, _CONV_HEAD_SHARE * later_macs)


def _scouts(halvings: int) -> Iterator[Layout]:
    for last in range(32, 513, 16):
        for repeats in ((0, 0, 0), (0, 1, 0), (1, 1, 0)) if last <= _NARROW else ((1, 1, 1),):
            layout: Layout = []
            for left in reversed(range(halvings)):
                channels = _rounded(last / 1.7**left)
                layout += [Conv(channels, stride=2)] + [Conv(channels)] * (left < 3 and repeats[left])
            # A narrow net gains more from a wide stem than from a second convolution on the stem's grid.
            stem = max(layout[0].channels, 32) if halvings <= 3 and repeats[0] else layout[0].channels
            yield [Conv(stem, 4, 2), *layout[1:]]


def _rounded(channels: float) -> int:
    return 16 * max(round(channels / 16), 1)


def _nearest(layouts: Iterable[Layout], shape: tuple[int, ...], macs: float) -> Layout:
    return min(layouts, key=lambda layout: abs(math.log(macs_of(layout, shape) / max(macs, 1))))
