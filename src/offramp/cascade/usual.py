"""What a bundle's usual images look like, so that others can be told from them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from offramp.agent.run import Answer, signals
from offramp.cascade.routing import Outcome

BINS = 20


def unknown_below(outcome: Outcome, share: float) -> float:
    """Return the confidence that a new image like these falls under with a chance of at most `share`."""
    ordered = np.sort(outcome.probabilities.max(axis=1))
    position = int(share * (len(ordered) + 1)) - 1
    # An answer that favours no class is unknown, however few the images are.
    no_preference = 1.001 / outcome.probabilities.shape[1] if share else 0
    return max(float(ordered[position]) if position >= 0 else 0, no_preference)


def usual_signals(images: NDArray[np.uint8], outcome: Outcome, steps: int) -> dict[str, Any]:
    """Return the manifest's `usual.signals`: a histogram of each of `signals` in run.py."""
    answers = map(Answer, outcome.probabilities, outcome.exits.tolist(), strict=True)
    rows, histograms = list(map(signals, images, answers, strict=True)), {}
    for name in rows[0]:
        values = np.array([row[name] for row in rows])
        edges = (
            np.arange(steps - 1) + 0.5 if name == "level" else np.quantile(values, np.arange(1, BINS) / BINS)
        )
        counts = np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1)
        histograms[name] = {"edges": edges.tolist(), "shares": (counts / len(values)).tolist()}
    return histograms
