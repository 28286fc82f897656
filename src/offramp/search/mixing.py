"""Weigh several levels' logits so that their sum is calibrated."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

MAX_WEIGHT = 20.0
MIN_OWN_WEIGHT = 0.02


def fit_weights(logits: Sequence[NDArray[np.float32]], labels: NDArray[np.int64]) -> list[float]:
    """Return the weights whose sum of `logits` makes the labels most likely. The first is never zero."""
    stack = np.stack(logits).astype(np.float64)
    at_labels = stack[:, np.arange(len(labels)), labels].mean(axis=1)
    flat, alone = stack.reshape(len(stack), -1), np.eye(len(stack))[0]
    # A few images can often be separated outright. This pull keeps their weights near the plain level.
    pull = 1 / len(labels)

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        summed = (weights @ flat).reshape(stack.shape[1:])
        top = summed.max(axis=1, keepdims=True)
        odds = np.exp(summed - top)
        total = odds.sum(axis=1, keepdims=True)
        value = (
            (np.log(total) + top).mean() - weights @ at_labels + pull * np.square(weights - alone).sum() / 2
        )
        return value, flat @ (odds / total).ravel() / len(labels) - at_labels + pull * (weights - alone)

    bounds = [(MIN_OWN_WEIGHT, MAX_WEIGHT)] + [(0, MAX_WEIGHT)] * (len(stack) - 1)
    start = np.full(len(stack), 1 / len(stack))
    fitted = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6})
    return [round(float(weight), 3) for weight in fitted.x]
