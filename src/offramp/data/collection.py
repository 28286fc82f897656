"""What every reader gives: labelled images, read one at a time."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offramp.framing.scan import ImageFiles

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Collection:
    classes: list[str]
    labels: NDArray[np.int64]
    splits: dict[str, Rows]
    """The rows of whichever of `train`, `val` and `test` the source names. Unsplit data is all `train`."""
    image: Callable[[int], NDArray[np.uint8]]
    """[H, W, C]. Arrays have one shape, and each image file has its own."""
    identity: Callable[[int], Hashable]
    """Equal for copies of one image."""
    name: Callable[[int], str]
    groups: NDArray[np.str_] | None = None
    """Images of one group stay in one split."""
    files: ImageFiles | None = None
