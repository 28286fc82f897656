"""The images that a device gets."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from offramp.data.prepared import Split

POOL_IMAGES, CHECKED_IMAGES = 512, 64
FILE_BYTES = 16 * 2**20


def images_in_a_file(split: Split) -> int:
    return max(FILE_BYTES // math.prod(split.images.shape[1:]), 1)


def drawn(split: Split, count: int) -> NDArray[np.intp]:
    """Return the same random rows every time, so that a board need not be sent them again."""
    return np.random.default_rng(0).permutation(len(split))[: min(count, images_in_a_file(split))]


def saved(path: Path, split: Split, rows: NDArray[np.intp]) -> Path:
    np.save(path, split.images[rows])
    return path


def all_saved(folder: Path, name: str, split: Split) -> list[Path]:
    """Save a whole split, in files that a small board can hold in memory."""
    rows, count = np.arange(len(split)), images_in_a_file(split)
    return [
        saved(folder / f"{name}{start}.npy", split, rows[start : start + count]) for start in rows[::count]
    ]
