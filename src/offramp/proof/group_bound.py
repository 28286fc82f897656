"""The bound for groups of unequal size, such as videos, where a few long ones may hold all of the loss."""

import numpy as np
from numpy.typing import NDArray
from scipy.signal import correlate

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
    For single images that can only be lost, it is the Clopper-Pearson bound. The weights do not depend on
    `net_lost`, so losing more never lowers the bound.
    """
    draws, rng = max(FEWEST_DRAWS, round(DRAWS_ABOVE_BOUND / (1 - confidence))), np.random.default_rng(0)
    # Each draw takes its weights one step further along the same random numbers, so that one correlation
    # gives every draw's sum. Shuffling the groups keeps neighbouring draws unlike.
    order, weights = rng.permutation(len(sizes) + 1), rng.standard_exponential(len(sizes) + draws)
    lost, images = (correlate(weights, np.append(x, largest)[order], "valid") for x in (net_lost, sizes))
    return float(np.quantile(lost / images, confidence))
