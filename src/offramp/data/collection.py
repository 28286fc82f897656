"""What every reader gives: labelled images, read one at a time."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Collection:
    classes: list[str]
    labels: NDArray[np.int64]
    splits: dict[str, Rows]
    """The rows of whichever of `train`, `val` and `test` the source names. Unsplit data is all `train`."""
    image: Callable[[int], NDArray[np.uint8]]
    """All images have one shape, [H, W, C]."""
    identity: Callable[[int], Hashable]
    """Equal for copies of one image."""
    name: Callable[[int], str]
    groups: NDArray[np.str_] | None = None
    """Images of one group stay in one split."""
