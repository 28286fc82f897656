"""Random flips and shifts."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from offramp.config.dataset import Augmentation


def augmented(images: NDArray[np.uint8], how: Augmentation, rng: np.random.Generator) -> NDArray[np.uint8]:
    count, height, width, _ = images.shape
    down, across = round(how.shift * height), round(how.shift * width)
    padded = np.pad(images, ((0, 0), (down, down), (across, across), (0, 0)), mode="edge")
    windows = sliding_window_view(padded, images.shape[1:], axis=(1, 2, 3))
    rows, columns = (rng.integers(0, 2 * reach + 1, count) for reach in (down, across))
    shifted: NDArray[np.uint8] = windows[np.arange(count), rows, columns, 0]
    if how.flip:
        mirrored = rng.random(count) < 0.5
        shifted[mirrored] = shifted[mirrored, :, ::-1]
    return shifted
