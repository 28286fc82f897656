"""Simulate the proof from the design images, to see which plans are likely to pass it together."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from offramp.config.promise import Promise
from offramp.search.frontier import Candidate

TRIALS = 400


class Forecast:
    """Each trial weighs the design images anew, and draws their labels from `beliefs`, [image, class]."""

    def __init__(
        self,
        plans: Sequence[Candidate],
        beliefs: NDArray[np.float32],
        reference: NDArray[np.intp],
        promise: Promise,
    ) -> None:
        self._promise, self._design_images, rng = promise, len(reference), np.random.default_rng(0)
        answers = np.array([plan.answers for plan in plans]).reshape(len(plans), len(reference))
        rows = np.flatnonzero((answers != reference).any(axis=0))
        answers, reference, differs = answers[:, rows], reference[rows], answers[:, rows] != reference[rows]
        drawn = np.empty((len(rows), TRIALS), np.intp)
        for at, totals in enumerate(beliefs[rows].cumsum(axis=1)):
            drawn[at] = np.searchsorted(totals, rng.random(TRIALS))
        weights = rng.standard_exponential(drawn.shape) / self._design_images
        gained = [
            weights[own].T * (its[own] == drawn[own].T) for its, own in zip(answers, differs, strict=True)
        ]
        self._changed = differs @ weights
        self._lost = differs @ (weights * (drawn == reference[:, None]))
        self._gained = np.reshape([part.sum(axis=1) for part in gained], self._lost.shape)

    def passes(self, images: float, labelled_share: float | NDArray[np.float64] = 1) -> NDArray[np.bool_]:
        """Return [plan, trial] for a proof with this many independent images.

        `labelled_share` is that of the images where a plan differs from the reference, or one for each plan.
        """
        share, promise = np.reshape(labelled_share, (-1, 1)), self._promise
        lost, gained = share * self._lost + (1 - share) * self._changed, share * self._gained
        passed = self._bound(lost - gained, lost + gained, images) <= promise.max_accuracy_drop
        if promise.max_changed_answers is not None:
            passed &= self._bound(self._changed, self._changed, images) <= promise.max_changed_answers
        return passed

    def _bound(
        self, loss: NDArray[np.float64], differing: NDArray[np.float64], images: float
    ) -> NDArray[np.float64]:
        # The trials vary as the design images do. The proof images add a variance of their own.
        mean = loss.mean(axis=1, keepdims=True)
        loss = mean + (loss - mean) * np.sqrt(1 + self._design_images / images)
        return (
            loss
            + ndtri(self._promise.bound_confidence) * np.sqrt((differing + 1 / images) / images)
            + 1 / images
        )


def expected_saving(passes: NDArray[np.bool_], costs: NDArray[np.float64], start_cost: float) -> float:
    """Return the mean logarithm of the gain, if these plans are tested in order until one fails."""
    steps = -np.diff(np.log(np.append(start_cost, costs)))
    return float(steps @ np.logical_and.accumulate(passes).mean(axis=1))
