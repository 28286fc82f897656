"""Seeded, stratified splitting."""

import numpy as np
from numpy.typing import NDArray


def stratified(
    labels: NDArray[np.int64], share: float, seed: int, groups: NDArray[np.str_] | None = None
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the indices of `share` of every class, to within one image or group, and those of the rest."""
    _, first, numbers, sizes = np.unique(
        np.arange(len(labels)) if groups is None else groups, True, True, return_counts=True
    )
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    by_class = shuffled[np.argsort(labels[first[shuffled]], kind="stable")]
    taken, count = np.zeros(len(sizes), bool), 0
    for group, due in zip(by_class, sizes[by_class].cumsum() * share, strict=True):
        if count + sizes[group] / 2 <= due:
            taken[group], count = True, count + sizes[group]
    return np.flatnonzero(taken[numbers]), np.flatnonzero(~taken[numbers])
