"""Train a network, from scratch or from trained weights, alone or together with heads at its exits."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from offramp.cascade.scores import UNLABELLED
from offramp.config.coarse import Joint
from offramp.config.dataset import Augmentation
from offramp.config.preprocess import Preprocess
from offramp.config.training import Training
from offramp.data.augment import augmented
from offramp.data.prepared import Prepared, Split
from offramp.errors import OfframpError
from offramp.framing.views import on_stored_images
from offramp.linear import MOST_IMAGES, fitted_layer
from offramp.models import backend
from offramp.models.feeding import preprocessed
from offramp.models.loop import Batch, fit
from offramp.models.origins import origin
from offramp.models.saving import build_for_training, in_float32
from offramp.models.taps import Taps
from offramp.training.batches import History, shuffled_batches, steps_per_epoch
from offramp.zoo import recipes

HEAD_LOSS_WEIGHT = 0.5
WATCHED_IMAGES = 512
Feed = Callable[[NDArray[np.uint8]], NDArray[np.float32]]


def trained_network(
    data: Prepared,
    name: str,
    training: Training,
    augment: Augmentation,
    seed: int,
    preprocess: Preprocess,
    joint: Joint | None,
    file: Path | None,
    scratch: Path,
) -> tuple[keras.Model, Preprocess, History]:
    """Also return all of the preprocessing that it needs. With no epochs, its history is empty."""
    backend.start(seed)
    build, preprocess = origin(training, file, preprocess, data.image_shape, len(data.classes))
    model, history = build_for_training(build), []
    if training.epochs != 0:
        feed = partial(
            preprocessed, how=on_stored_images(preprocess, data.framing), model_shape=input_shape(model)
        )
        if file or training.weights:
            _fit_last_layer(model, feed, data.train.spread(MOST_IMAGES))
        history = _trained(model, feed, data, training, joint, augment, seed, name, scratch)
    return in_float32(model, build), preprocess, history


def input_shape(model: keras.Model) -> tuple[int, ...]:
    """Free sides read as 0."""
    return tuple(side or 0 for side in model.inputs[0].shape[1:])


def _trained(
    model: keras.Model,
    feed: Feed,
    data: Prepared,
    training: Training,
    joint: Joint | None,
    augment: Augmentation,
    seed: int,
    name: str,
    scratch: Path,
) -> History:
    recipe, epochs, batch_size = training.schedule.values()
    classes, steps = len(data.classes), steps_per_epoch(len(data.train), batch_size)
    scores = _outputs(model, feed, data.train.spread(2))
    if scores.shape[1:] != (classes,):
        raise OfframpError(f"it gives scores of shape {scores.shape[1:]}, for {classes} classes.")
    gives_logits = scores.min() < 0 or not np.allclose(scores.sum(axis=1), 1, atol=1e-2)
    learner = build_for_training(partial(_with_heads, model, joint, classes)) if joint else model
    heads = len(learner.outputs) - 1
    loss = partial(keras.losses.CategoricalCrossentropy, label_smoothing=0 if recipe == "paper" else 0.05)
    learner.compile(
        _optimizer(recipe, epochs * steps, model, learner),
        [loss(from_logits=gives_logits), *(loss(from_logits=True) for _ in range(heads))],
        loss_weights=[1.0, *[HEAD_LOSS_WEIGHT] * heads],
    )

    def batches(rng: np.random.Generator) -> Iterator[Batch]:
        for rows in shuffled_batches(len(data.train), batch_size, rng):
            targets = keras.utils.to_categorical(data.train.labels[rows], classes)
            yield feed(augmented(data.train.images[rows], augment, rng)), [targets] * (heads + 1)

    # This only draws the curve. The last epoch is kept whatever it says, so validation stays unseen.
    labelled = np.flatnonzero(data.val.labels != UNLABELLED)
    watched = data.val.take(labelled[:: len(labelled) // WATCHED_IMAGES + 1])

    def evaluate() -> dict[str, float]:
        return {"val_top1": float((_outputs(model, feed, watched).argmax(axis=1) == watched.labels).mean())}

    title = f"Training {name}"
    return fit(
        learner,
        batches,
        epochs=epochs,
        steps=steps,
        seed=seed,
        title=title,
        scratch=scratch,
        evaluate=evaluate if len(watched) else dict,
    )


def _with_heads(model: keras.Model, joint: Joint, classes: int) -> keras.Model:
    taps = Taps(model)
    return keras.Model(taps.image, [taps.scores, *taps.heads(joint, classes)])


def _optimizer(recipe: str, steps: int, model: keras.Model, learner: keras.Model) -> keras.Optimizer:
    if recipe != "fine_tune":
        return recipes.fast_optimizer(steps) if recipe == "fast" else recipes.paper_optimizer()
    for layer in model._flatten_layers():
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.trainable = False
    old = set(map(id, model.weights))
    return recipes.FineTuning(steps, [weight for weight in learner.weights if id(weight) not in old])


def _fit_last_layer(model: keras.Model, feed: Feed, images: Split) -> None:
    """A random last layer would send large, meaningless gradients through the trained weights."""
    last = model.layers[-1]
    features = _outputs(keras.Model(model.input, last.input), feed, images)
    last.set_weights(fitted_layer(features, images.labels, np.zeros((len(images), last.units), np.float32)))


def _outputs(model: keras.Model, feed: Feed, split: Split) -> NDArray[Any]:
    parts = (split.images[start : start + 32] for start in range(0, len(split), 32))
    return np.concatenate([model.predict_on_batch(feed(part)).astype(np.float32) for part in parts])
