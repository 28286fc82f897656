"""Compare two ways of feeding a model, image by image."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto
from scipy.special import log_softmax
from scipy.stats import binom

from offramp.data.prepared import Split
from offramp.graphs.cuts import find_cuts
from offramp.graphs.edit import LOGITS, Builder, macs_to
from offramp.graphs.inference import Runner
from offramp.linear import fitted_layer

CLEARLY, BY_CHANCE = 0.02, 1e-3
TRIAL_MACS, TRIAL_IMAGES = 5e11, (48, 600)
"""Each trial gets about this much work, within these numbers of images."""
_FOLDS, _STANDARD_ERRORS, _LEAST_LOG = 4, 3, -7


@dataclass(frozen=True)
class Attempt:
    """What a model gave for some labelled images, when they were fed in one way."""

    logits: NDArray[np.float32]
    labels: NDArray[np.int64]

    @property
    def answers(self) -> NDArray[np.intp]:
        return self.logits.argmax(axis=1)

    @property
    def right(self) -> NDArray[np.bool_]:
        return self.answers == self.labels

    @property
    def accuracy(self) -> float:
        return float(self.right.mean())

    @property
    def log_likelihoods(self) -> NDArray[np.float32]:
        """They have a floor, so that a few mislabelled images decide nothing."""
        return log_softmax(self.logits, axis=1)[np.arange(len(self.labels)), self.labels].clip(_LEAST_LOG)

    def clearly_beats(self, other: Attempt) -> bool:
        gained, lost = int((self.right & ~other.right).sum()), int((~self.right & other.right).sum())
        return is_clear_gain(gained, lost, len(self.labels))

    def may_be_beaten(self, rival_on: Callable[[NDArray[np.intp]], Attempt]) -> bool:
        """A rival can gain only where this is wrong, so it is tried on just those rows."""
        wrong, count = np.flatnonzero(~self.right), len(self.labels)
        if not is_clear_gain(len(wrong), 0, count):
            return False
        return is_clear_gain(int(rival_on(wrong).right.sum()), 0, count)

    def fits_better_than(self, other: Attempt) -> bool:
        """A finer test, for which the probability of the right class must rise and accuracy must not fall."""
        gains = self.log_likelihoods - other.log_likelihoods
        rises = gains.mean() > max(_STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)), 0.01)
        return self.clearly_beats(other) or bool(rises and self.accuracy >= other.accuracy)


def is_clear_gain(gained: int, lost: int, images: int) -> bool:
    return gained - lost > CLEARLY * images and beyond_chance(gained, lost)


def beyond_chance(gained: int, lost: int, tries: int = 1) -> bool:
    """A sign test, for the best of `tries` comparisons."""
    return bool(binom.sf(gained - 1, gained + lost, 0.5) * tries < BY_CHANCE)


def trial_images(model: ModelProto) -> int:
    return int(np.clip(TRIAL_MACS / (macs_to(model, [LOGITS])[0] + 1), *TRIAL_IMAGES))


def attempt_of(model: ModelProto, images: Split, new_classes: int | None = None) -> Attempt:
    """With `new_classes`, each image is judged by a new last layer that was fitted to the others."""
    if not new_classes:
        return Attempt(Runner(model)(images.images)[0], images.labels)
    graph = Builder("trial/")
    graph.include(model, "", {})
    cuts = find_cuts(model)
    below = graph.add("Flatten", cuts[-1].tensor if cuts else LOGITS)
    features = Runner(graph.like(model, [below]))(images.images)[0]
    logits, folds = np.zeros((len(images), new_classes), np.float32), np.empty(len(images), int)
    folds[np.argsort(images.labels, kind="stable")] = np.arange(len(images)) % _FOLDS
    for left_out in (folds == fold for fold in range(_FOLDS)):
        start = np.zeros_like(logits[~left_out])
        weights, bias = fitted_layer(features[~left_out], images.labels[~left_out], start)
        logits[left_out] = features[left_out] @ weights + bias
    return Attempt(logits, images.labels)
