"""From a bundle's windows to its figures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

QUIET_SHARE = 0.25


@dataclass(frozen=True)
class Figures:
    """Each is one quantile over windows. A `_ci` is half of a 95% interval, from their scatter."""

    latency_s: float
    latency_ci_s: float
    p50_s: float
    p95_s: float
    worst_s: float
    """The 99.5th percentile of the slowest step that any image reached, in its slowest window."""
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
    anchor_s: float | None = None
    """The anchor's time in the same turns. A meter's long windows need none: they outlast other work."""

    def scaled(self, factor: float) -> Figures:
        """Return the figures on a device that takes `factor` times as long, at the same power."""
        changed: dict[str, Any] = {
            name: value * factor
            for name, value in vars(self).items()
            if name.endswith(("_s", "_j")) and isinstance(value, float)
        }
        changed["exit_latency_s"] = [seconds and seconds * factor for seconds in self.exit_latency_s]
        return replace(self, **changed, edp=self.edp * factor**2, edp_ci=self.edp_ci * factor**2)


def _centre(values: ArrayLike, quantile: float) -> tuple[float, float]:
    array = np.asarray(values)
    half = stdtrit(len(array) - 1, 0.975) * array.std(ddof=1) / np.sqrt(len(array))
    return float(np.quantile(array, quantile)), float(half)


def _weights(window: dict[str, Any], shares: Sequence[float]) -> NDArray[np.float64]:
    return np.array([shares[int(step)] for step in window["exits"]]) + 1e-12


def mean_seconds(window: dict[str, Any], shares: Sequence[float]) -> float:
    means = [exit["mean_s"] for exit in window["exits"].values()]
    return float(np.average(means, weights=_weights(window, shares)))


def figures_of(
    windows: Sequence[dict[str, Any]], shares: Sequence[float], idle_w: float, quantile: float
) -> Figures:
    """`shares` are the fractions of all test images that each step answers.

    A window sees only some of those images. Weighting its steps by `shares` takes out the luck of that draw.
    """
    means, squares, quantiles, weights = [], [], [], []
    for window in windows:
        exits, weight = list(window["exits"].values()), _weights(window, shares)
        means.append(mean_seconds(window, shares))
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
        float(max(quantiles)),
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


def paired_figures(
    windows: Sequence[Sequence[dict[str, Any]]],
    shares: Sequence[Sequence[float]],
    idle_w: float,
    quiet_share: float = QUIET_SHARE,
) -> list[Figures]:
    """Return figures whose ratios hold while other work comes and goes. `windows` is [subject][round].

    Only the quietest rounds count, the same for all subjects. Within each, a subject's time is taken relative
    to the round's, so that what slowed the whole round cancels.
    """
    seconds = np.array(
        [[mean_seconds(w, share) for w in own] for own, share in zip(windows, shares, strict=True)]
    )
    rounds_s = np.exp(np.log(seconds).mean(axis=0))
    slowdowns = seconds / seconds.min(axis=1, keepdims=True)
    # A round in which other work started or stopped misleads more than one that was slow throughout.
    disturbance = slowdowns.max(axis=0) ** 2 / slowdowns.min(axis=0)
    quiet = np.argsort(disturbance)[: max(round(quiet_share * len(rounds_s)), 2)]
    latencies = np.median(seconds[:, quiet] / rounds_s[quiet], axis=1) * np.median(rounds_s[quiet])
    kept = [
        figures_of([own[at] for at in quiet], share, idle_w, 0.5)
        for own, share in zip(windows, shares, strict=True)
    ]
    return [own.scaled(float(s) / own.latency_s) for own, s in zip(kept, latencies, strict=True)]
