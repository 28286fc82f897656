"""Seeded, stratified splitting."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

ENOUGH_VALIDATION_IMAGES, FEWEST_TEST_IMAGES = 5000, 50
MIN_HELD_OUT = 4
DESIGN_SHARE, MOST_DESIGN_IMAGES = 0.2, 5000


def validation_share(held_out: int) -> float:
    """Return half of many images or groups, and up to three quarters of few, which the proof needs most."""
    most = min(0.75, 1 - FEWEST_TEST_IMAGES / held_out)
    return max(min(ENOUGH_VALIDATION_IMAGES / held_out, most), 0.5)


def design_and_proof(
    labels: NDArray[np.int64], seed: int, groups: NDArray[np.str_] | None = None
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Split validation images into those that may choose things and those that only test the choice."""
    design, proof = stratified(labels, min(DESIGN_SHARE, MOST_DESIGN_IMAGES / len(labels)), seed, groups)
    if len(design) and len(proof):
        return design, proof
    first = np.arange(len(labels)) == 0 if groups is None else groups == groups[0]
    return np.flatnonzero(first), np.flatnonzero(~first)


def choosing_rows(design: int, train: int, count: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Draw `count` images in all. Design images come first, since no model has seen them."""
    rng = np.random.default_rng(0)
    return rng.permutation(design)[:count], rng.permutation(train)[: max(count - design, 0)]


def stratified(
    labels: NDArray[np.int64], share: float, seed: int, groups: NDArray[Any] | None = None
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
