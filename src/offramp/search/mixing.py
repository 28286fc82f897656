"""Weigh several levels' logits so that their sum is calibrated."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from offramp.cascade.scores import Scores
from offramp.search.sketch import Sketch, sketched

MAX_WEIGHT = 20.0
MIN_OWN_WEIGHT = 0.02
FITTED_CELLS, MIN_FITTED_IMAGES = 20_000, 1000


def to_fit_on(scores: Scores) -> Sketch:
    classes = next(iter(scores.logits.values())).shape[1]
    return sketched(Sketch(scores.labelled), max(FITTED_CELLS // classes, MIN_FITTED_IMAGES))


def fit_weights(
    logits: Sequence[NDArray[np.float32]],
    labels: NDArray[np.int64],
    log_counts: NDArray[np.float32] | float = 0,
) -> list[float]:
    """Return the weights whose sum of `logits` makes the labels most likely. The first is never zero."""
    # With the images last, sums over a few classes are several times as fast.
    stack = np.ascontiguousarray(np.transpose(logits, (0, 2, 1)), np.float32)
    at_labels = stack[:, labels, np.arange(len(labels))].mean(axis=1, dtype=np.float64)
    flat, alone = stack.reshape(len(stack), -1), np.eye(len(stack))[0]
    offsets = np.reshape(log_counts, (-1, 1)).astype(np.float32)
    # A few images can often be separated outright. This pull keeps their weights near the plain level.
    pull = 1 / len(labels)

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        summed = (weights.astype(np.float32) @ flat).reshape(stack.shape[1:]) + offsets
        top = summed.max(axis=0)
        odds = np.exp(summed - top)
        total = odds.sum(axis=0)
        value = (np.log(total) + top).mean(dtype=np.float64) - weights @ at_labels
        value += pull * np.square(weights - alone).sum() / 2
        return value, flat @ (odds / total).ravel() / len(labels) - at_labels + pull * (weights - alone)

    bounds = [(MIN_OWN_WEIGHT, MAX_WEIGHT)] + [(0, MAX_WEIGHT)] * (len(stack) - 1)
    start = np.full(len(stack), 1 / len(stack))
    fitted = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-5})
    return [round(float(weight), 3) for weight in fitted.x]
