"""The bound for groups of unequal size, such as videos, where a few long ones may hold all of the loss."""

import numpy as np
from numpy.typing import NDArray

FEWEST_DRAWS, DRAWS_ABOVE_BOUND = 4000, 20
HEADROOM = 2


def largest_to_expect(sizes: NDArray[np.intp]) -> float:
    """Return the size of a group that new data may hold, though this sample does not.

    The more the largest group stands out from the group of an average image, the more it may be exceeded.
    """
    typical = np.average(sizes, weights=sizes)
    return float(sizes.max() + HEADROOM * (sizes.max() - typical))


def group_loss_bound(
    net_lost: NDArray[np.float64], sizes: NDArray[np.intp], largest: float, confidence: float
) -> float:
    """Return an upper bound on the share of images lost, from each group's images lost less those gained.

    This is a Bayesian bootstrap over whole groups, with one more group of size `largest` that is wholly lost.
    For single images that can only be lost, it is the Clopper-Pearson bound.
    """
    groups = np.column_stack([np.append(net_lost, largest), np.append(sizes, largest)])
    draws, rng = max(FEWEST_DRAWS, round(DRAWS_ABOVE_BOUND / (1 - confidence))), np.random.default_rng(0)
    totals = np.zeros((2, draws))
    for group, count in zip(*np.unique(groups, axis=0, return_counts=True), strict=True):
        # Each group has an exponential weight, and the sum of those of identical groups is a gamma variable.
        totals += np.outer(group, rng.standard_gamma(count, draws))
    return float(np.quantile(totals[0] / totals[1], confidence))
