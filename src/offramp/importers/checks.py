"""Stop an imported model whose preprocessing is wrong, or which has seen the validation images."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom, fisher_exact

from offramp.config.preprocess import Preprocess
from offramp.errors import OfframpError

_PLAIN = {"mean": [0.0], "std": [1.0], "channels": "rgb"}
_ANY_IMAGES: list[dict[str, Any]] = [
    {"divide": 255},
    {"divide": 1},
    {"divide": 255, "mean": [0.5], "std": [0.5]},
]
_COLOUR_IMAGES: list[dict[str, Any]] = [
    {"divide": 255, "mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]},
    {"divide": 1, "mean": [103.939, 116.779, 123.68], "channels": "bgr"},
]
CLEARLY = 0.02
_BY_CHANCE = 1e-3


def check_preprocessing(
    right_with: Callable[[Preprocess], NDArray[np.bool_]], given: Preprocess, channels: int, names: list[str]
) -> None:
    """`right_with` says which of some validation images the model gets right under a preprocessing."""
    right, classes = right_with(given), len(names)
    options = [_PLAIN | option for option in _ANY_IMAGES + (_COLOUR_IMAGES if channels == 3 else [])]
    if channels == 3:
        swapped = "bgr" if given.channels == "rgb" else "rgb"
        options.append(given.model_dump(include={"divide", "mean", "std"}) | {"channels": swapped})
    if not given.classes and names != sorted(names):
        # Training tools number class folders in this order, where 10 comes before 2.
        options.append(
            given.model_dump(include={"divide", "mean", "std", "channels"}) | {"classes": sorted(names)}
        )
    results = [right_with(given.model_copy(update=option)) for option in options]
    best = int(np.argmax([result.mean() for result in results]))
    gained, lost = int((results[best] & ~right).sum()), int((~results[best] & right).sum())
    if gained - lost > CLEARLY * len(right) and binom.sf(gained - 1, gained + lost, 0.5) < _BY_CHANCE:
        text = ", ".join(
            f"{key}: {value}" for key, value in options[best].items() if _PLAIN.get(key) != value
        )
        raise OfframpError(
            f"it scores {right.mean():.1%} with its preprocess, but {results[best].mean():.1%} with "
            f"preprocess: {{{text}}}. That is probably how it was trained."
        )
    if right.mean() < 1 / classes + 0.05 and binom.sf(right.sum() - 1, len(right), 1 / classes) > _BY_CHANCE:
        raise OfframpError(
            f"it scores {right.mean():.1%}, which is near chance, and no common preprocessing does better. "
            "If its outputs are in another order than the data set's classes, list them in "
            "preprocess.classes."
        )


def check_unseen(model: str, val_wrong: NDArray[np.bool_], test_wrong: NDArray[np.bool_]) -> None:
    counts = [[wrong.sum(), (~wrong).sum()] for wrong in (val_wrong, test_wrong)]
    far_better = val_wrong.mean() < min(test_wrong.mean() / 2, test_wrong.mean() - CLEARLY)
    if far_better and fisher_exact(counts, alternative="less").pvalue < _BY_CHANCE:
        raise OfframpError(
            f"models.{model}: it scores {1 - val_wrong.mean():.1%} on validation but "
            f"{1 - test_wrong.mean():.1%} on test, so it has probably seen the validation images. Remove "
            "x_val and y_val, and half of the test images will serve instead."
        )
