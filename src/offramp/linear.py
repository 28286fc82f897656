"""Fit a classifier's last layer to the features below it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

MOST_IMAGES = 20_000
_PRIOR, _SMOOTHING, _ITERATIONS = 0.02, 0.02, 100


def fitted_layer(
    features: NDArray[Any], labels: NDArray[np.int64], start: NDArray[Any]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return the weights [feature, class] and bias whose logits, added to `start`, best give the labels."""
    x = features.reshape(len(labels), -1).astype(np.float32)
    mean, spread = x.mean(axis=0), np.sqrt(x.var(axis=0).mean()) + np.float32(1e-12)
    x = np.pad((x - mean) / spread, ((0, 0), (0, 1)), constant_values=1)
    classes = start.shape[1]
    targets = np.full(start.shape, _SMOOTHING / classes, np.float32)
    targets[np.arange(len(labels)), labels] += 1 - _SMOOTHING
    # Under this prior a logit has the same spread however many features there are.
    pull = _PRIOR * x.shape[1]

    def loss(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logs = log_softmax(start + x @ flat.reshape(-1, classes).astype(np.float32), axis=1)
        value = pull * flat @ flat / 2 - (targets * logs).sum(dtype=np.float64)
        return value, (x.T @ (np.exp(logs) - targets)).ravel() + pull * flat

    zeros = np.zeros(x.shape[1] * classes)
    layer = minimize(loss, zeros, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS}).x
    weights, bias = layer[:-classes].reshape(-1, classes) / spread, layer[-classes:]
    return weights.astype(np.float32), (bias - mean @ weights).astype(np.float32)
