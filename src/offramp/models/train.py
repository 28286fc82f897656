"""Train a built-in architecture."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import keras
import numpy as np

from offramp.config.dataset import Augmentation
from offramp.config.training import Training
from offramp.data.augment import augmented
from offramp.data.prepared import Split, open_prepared
from offramp.models import architectures, backend, recipes
from offramp.models.loop import Batch, fit, shuffled_batches, steps_per_epoch
from offramp.models.saving import build_for_training, in_float32, save
from offramp.stored import write_json


def train(
    out: Path, scratch: Path, data: Path, name: str, training: Training, augment: Augmentation, seed: int
) -> None:
    backend.start(seed)
    prepared = open_prepared(data)
    images, classes = prepared.train, len(prepared.classes)
    epochs = training.epochs or recipes.DEFAULT_EPOCHS[training.recipe]
    steps = steps_per_epoch(len(images), training.batch_size)
    build = partial(
        architectures.build, str(training.architecture), training.width, prepared.image_shape, classes
    )
    model = build_for_training(build)
    fast = training.recipe == "fast"
    model.compile(
        recipes.fast_optimizer(epochs * steps) if fast else recipes.paper_optimizer(),
        keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.05 if fast else 0),
    )

    def batches(rng: np.random.Generator) -> Iterator[Batch]:
        for indices in shuffled_batches(len(images), training.batch_size, rng):
            x = augmented(images.images[indices], augment, rng).astype(np.float32)
            yield x, keras.utils.to_categorical(images.labels[indices], classes)

    # This only draws the curve. The last epoch is kept whatever it says, so validation stays unseen.
    watched = prepared.val.spread(512)
    history = fit(
        model,
        batches,
        epochs=epochs,
        steps=steps,
        seed=seed,
        title=f"Training {name}",
        scratch=scratch,
        evaluate=lambda: {"val_top1": _top1(model, watched, training.batch_size)},
    )
    save(in_float32(model, build), out / "model")
    write_json(out / "history.json", {"curves": {name: history}})


def _top1(model: keras.Model, split: Split, batch_size: int) -> float:
    parts = np.array_split(split.images.astype(np.float32), steps_per_epoch(len(split), batch_size))
    logits = np.concatenate([model.predict_on_batch(part) for part in parts])
    return float((logits.argmax(axis=1) == split.labels).mean())
