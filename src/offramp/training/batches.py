"""The rows that each training step takes."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

History = list[dict[str, float]]
"""Figures for each epoch."""


def steps_per_epoch(count: int, batch_size: int) -> int:
    return max(count // batch_size, 1)


def shuffled_batches(count: int, batch_size: int, rng: np.random.Generator) -> Iterator[NDArray[np.intp]]:
    """Yield one epoch of equal batches, each sorted for the sake of memory-mapped reads."""
    order = rng.permutation(count)
    for step in range(steps_per_epoch(count, batch_size)):
        yield np.sort(order[step * batch_size : (step + 1) * batch_size])
