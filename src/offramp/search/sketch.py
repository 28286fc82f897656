"""A smaller stand-in for scores with many images or classes, for the steps that need not be exact."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offramp.cascade.scores import UNLABELLED, Scores

LIKELY_CLASSES, OTHER_CLASSES = 24, 12


@dataclass(frozen=True)
class Sketch:
    """Each image keeps its own likeliest classes and a sample of the others, in columns."""

    scores: Scores
    losses: NDArray[np.float32] | None = None
    log_counts: NDArray[np.float32] | float = 0
    """The logarithm of how many classes each column stands for. Add it to logits before a softmax.

    Where no class stands out, a column of many then comes first, so the lowest confidences read too high.
    """


def sketched(whole: Sketch, images: int) -> Sketch:
    """Keep at most this many images, evenly spaced."""
    rows = np.linspace(0, len(whole.scores) - 1, min(images, len(whole.scores))).astype(np.intp)
    scores, losses = whole.scores.take(rows), None if whole.losses is None else whole.losses[rows]
    others = next(iter(scores.logits.values())).shape[1] - LIKELY_CLASSES
    if others <= 2 * OTHER_CLASSES:
        return Sketch(scores, losses, whole.log_counts)
    behind = np.min([z.max(axis=1, keepdims=True) - z for z in scores.logits.values()], axis=0)
    labelled = scores.labels != UNLABELLED
    behind[labelled, scores.labels[labelled]] = -1
    sampled = LIKELY_CLASSES + (np.arange(OTHER_CLASSES) + 0.5) * others / OTHER_CLASSES
    columns = behind.argsort(axis=1)[:, [*range(LIKELY_CLASSES), *sampled.astype(int)]]
    logits = {name: np.take_along_axis(z, columns, 1) for name, z in scores.logits.items()}
    return Sketch(
        Scores(np.where(labelled, 0, UNLABELLED), logits),
        None if losses is None else np.take_along_axis(losses, columns, 1),
        np.log(np.repeat([1, others / OTHER_CLASSES], [LIKELY_CLASSES, OTHER_CLASSES]), dtype=np.float32),
    )
