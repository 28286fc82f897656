"""Seeded, stratified splitting."""

import numpy as np
from numpy.typing import NDArray


def stratified(
    labels: NDArray[np.int64], share: float, seed: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the indices of `share` of every class, to within one image, and those of the rest."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    taken = np.diff(np.floor(np.arange(len(labels) + 1) * share + 0.5)) > 0
    return np.sort(by_class[taken]), np.sort(by_class[~taken])
