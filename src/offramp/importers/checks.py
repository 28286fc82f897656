"""Stop a model whose accuracy cannot be right: near chance, unlike its published one, or from seen images."""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom, fisher_exact

from offramp.errors import OfframpError
from offramp.importers.evidence import BY_CHANCE, CLEARLY, Attempt

_CONTRADICTION = 0.005


def is_near_chance(attempt: Attempt) -> bool:
    """Chance is what the same answers would score if shuffled, so one answer for all images is chance too."""
    count, classes = attempt.logits.shape
    labels, answers = (np.bincount(x, minlength=classes) / count for x in (attempt.labels, attempt.answers))
    chance = float(labels @ answers)
    if labels.max() == 1:
        return attempt.accuracy < 1 / classes
    gain = (attempt.accuracy - chance) / (1 - chance)
    may_be_luck = binom.sf(attempt.right.sum() - 1, count, chance) > BY_CHANCE
    return bool((gain < 0.1 and attempt.accuracy < 3 * chance) or (gain < 0.2 and may_be_luck))


def check_published(accuracy: float, published: float, independent_images: int) -> None:
    right, rate = round(accuracy * independent_images), np.clip(published, 0.01, 0.99)
    tail = min(binom.cdf(right, independent_images, rate), binom.sf(right - 1, independent_images, rate))
    if abs(accuracy - published) > CLEARLY and tail < _CONTRADICTION:
        cause = "Check its preprocess" if accuracy < published else "It may have trained on these images"
        raise OfframpError(
            f"it scores {accuracy:.1%} on design images, but published_top1 is {published:.1%}. {cause}. "
            "If that figure is for other images, remove published_top1."
        )


def check_unseen(model: str, val_wrong: NDArray[np.bool_], test_wrong: NDArray[np.bool_]) -> None:
    counts = [[wrong.sum(), (~wrong).sum()] for wrong in (val_wrong, test_wrong)]
    far_better = val_wrong.mean() < min(test_wrong.mean() / 2, test_wrong.mean() - CLEARLY)
    if far_better and fisher_exact(counts, alternative="less").pvalue < BY_CHANCE:
        raise OfframpError(
            f"models.{model}: it scores {1 - val_wrong.mean():.1%} on validation but "
            f"{1 - test_wrong.mean():.1%} on test, so it has probably seen the validation images. Remove "
            "x_val and y_val, and half of the test images will serve instead."
        )
