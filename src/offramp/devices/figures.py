"""From a bundle's windows to its figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit


@dataclass(frozen=True)
class Figures:
    """Each is one quantile over windows. A `_ci` is half of a 95% interval, from their scatter."""

    latency_s: float
    latency_ci_s: float
    p50_s: float
    p95_s: float
    spread: float
    """The slowest window's mean less the fastest's, over the median."""
    exit_latency_s: list[float | None]
    power_w: float
    power_ci_w: float
    power_min_w: float
    power_max_w: float
    idle_w: float
    energy_j: float
    energy_ci_j: float
    above_idle_j: float
    above_idle_ci_j: float
    edp: float
    """The mean over images of power times latency squared, in joule seconds."""
    edp_ci: float


def _centre(values: ArrayLike, quantile: float) -> tuple[float, float]:
    array = np.asarray(values)
    half = stdtrit(len(array) - 1, 0.975) * array.std(ddof=1) / np.sqrt(len(array))
    return float(np.quantile(array, quantile)), float(half)


def figures_of(
    windows: Sequence[dict[str, Any]], shares: Sequence[float], idle_w: float, quantile: float
) -> Figures:
    """`shares` are the fractions of all test images that each step answers.

    A window sees only some of those images. Weighting its steps by `shares` takes out the luck of that draw.
    """
    means, squares, quantiles, weights = [], [], [], []
    for window in windows:
        exits = list(window["exits"].values())
        weight = np.array([shares[int(step)] for step in window["exits"]]) + 1e-12
        means.append(np.average([exit["mean_s"] for exit in exits], weights=weight))
        squares.append(np.average([exit["mean_square_s2"] for exit in exits], weights=weight))
        for exit, share in zip(exits, weight, strict=True):
            quantiles += exit["quantiles_s"]
            weights += [share] * len(exit["quantiles_s"])
    p50, p95 = np.quantile(quantiles, [0.5, 0.95], weights=weights, method="inverted_cdf")
    by_step = [
        [w["exits"][str(i)]["mean_s"] for w in windows if str(i) in w["exits"]] for i in range(len(shares))
    ]
    power = np.array([np.mean(window["watts"]) for window in windows])
    watts = [value for window in windows for value in window["watts"]]
    return Figures(
        *_centre(means, quantile),
        float(p50),
        float(p95),
        float(np.ptp(means) / np.median(means)),
        [float(np.quantile(step, quantile)) if step else None for step in by_step],
        *_centre(power, quantile),
        min(watts),
        max(watts),
        idle_w,
        *_centre(power * means, quantile),
        *_centre((power - idle_w) * means, quantile),
        *_centre(power * squares, quantile),
    )
