"""Train a coarse model on the labels and on the whole model's logits."""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from offramp.cascade.scores import UNLABELLED
from offramp.models.loop import Batch, fit
from offramp.models.saving import build_for_training, in_float32
from offramp.training.batches import History, shuffled_batches, steps_per_epoch
from offramp.zoo.recipes import PEAK_RATE, fast_optimizer

BATCH_SIZE = 128
_TEACHER_SHARE = 0.7
_SOFTENED_TO = 0.85
_LONG_RUN = 12_000


def teacher_temperature(logits: NDArray[Any]) -> float:
    """Return the temperature that softens a teacher, which is sure of the images it trained on."""
    sample = logits[:: max(len(logits) // 2000, 1)].astype(np.float32)
    choices = 2 ** np.arange(0, 6, 0.25)
    return float(
        next((t for t in choices if softmax(sample / t, axis=1).max(axis=1).mean() <= _SOFTENED_TO), 1)
    )


def distil(
    build: Callable[[], keras.Model],
    inputs: Callable[[NDArray[np.intp], np.random.Generator], NDArray[Any]],
    teacher: NDArray[Any],
    labels: NDArray[np.int64],
    *,
    steps: int,
    seed: int,
    title: str,
    scratch: Path,
    independent: bool = False,
) -> tuple[keras.Model, History]:
    """`teacher` and `labels` have a row for each example; `inputs` gives the examples at some rows.

    With `independent`, each class has a score of its own, under a sigmoid.
    """
    epochs = math.ceil(steps / steps_per_epoch(len(labels), BATCH_SIZE))
    per_epoch = steps // epochs
    model = build_for_training(build)
    loss = keras.losses.BinaryCrossentropy if independent else keras.losses.CategoricalCrossentropy
    # A short run does better with longer steps.
    rate = PEAK_RATE * np.clip(_LONG_RUN / steps, 1, 8) ** (1 / 3)
    model.compile(fast_optimizer(epochs * per_epoch, float(rate)), loss(from_logits=True))
    temperature = teacher_temperature(teacher)

    def batches(rng: np.random.Generator) -> Iterator[Batch]:
        for rows in islice(shuffled_batches(len(labels), BATCH_SIZE, rng), per_epoch):
            targets = softmax(teacher[rows].astype(np.float32) / temperature, axis=1)
            known = np.flatnonzero(labels[rows] != UNLABELLED)
            targets[known] *= _TEACHER_SHARE
            targets[known, labels[rows][known]] += 1 - _TEACHER_SHARE
            yield np.asarray(inputs(rows, rng), np.float32), targets

    history = fit(model, batches, epochs=epochs, steps=per_epoch, seed=seed, title=title, scratch=scratch)
    return in_float32(model, build), history
