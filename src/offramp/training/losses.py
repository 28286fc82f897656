"""How far a student is from the labels, and from its teacher."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax
from torch import Tensor
from torch.nn import functional

from offramp.cascade.scores import UNLABELLED
from offramp.training.recipes import Recipe

_SOFTENED_TO = 0.85


class Loss:
    """`labels` and `teacher` have a row for each example. One with no label learns from the teacher alone."""

    def __init__(self, labels: NDArray[np.int64], teacher: NDArray[Any] | None, recipe: Recipe) -> None:
        self._labels, self._teacher, self._recipe = labels, teacher, recipe
        self._softening = 1 if teacher is None else recipe.temperature or teacher_temperature(teacher)

    def __call__(self, logits: Tensor, rows: NDArray[np.intp]) -> Tensor:
        recipe, labels, classes = self._recipe, torch.tensor(self._labels[rows]), logits.shape[1]
        targets = (1 - recipe.smoothing) * functional.one_hot(labels.clamp(0), classes)
        on_labels = (labels != UNLABELLED) * self._cross_entropy(logits, targets + recipe.smoothing / classes)
        if self._teacher is None:
            return on_labels.mean()
        softened = (torch.tensor(self._teacher[rows]).float() / self._softening).softmax(1)
        temperature = recipe.temperature or 1
        on_teacher = temperature**2 * self._cross_entropy(logits / temperature, softened)
        return torch.lerp(on_labels, on_teacher, recipe.teacher_share).mean()

    def _cross_entropy(self, logits: Tensor, targets: Tensor) -> Tensor:
        if self._recipe.independent:
            return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none").mean(1)
        return functional.cross_entropy(logits, targets, reduction="none")


def teacher_temperature(logits: NDArray[Any]) -> float:
    """Return the temperature that softens a teacher, which is sure of the images it trained on."""
    sample = logits[:: max(len(logits) // 2000, 1)].astype(np.float32)
    choices = 2 ** np.arange(0, 6, 0.25)
    return float(
        next((t for t in choices if softmax(sample / t, axis=1).max(axis=1).mean() <= _SOFTENED_TO), 1)
    )
