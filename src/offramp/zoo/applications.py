"""The nets of `keras.applications`, and the preprocessing that each expects."""

import sys
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers

from offramp.config.training import Training
from offramp.errors import OfframpError

MIN_SIDE = 32


def normalisation(name: str) -> dict[str, Any]:
    """Return the net's own `preprocess_input` as keys of `preprocess`, by seeing what it does to colours."""
    module = sys.modules[getattr(keras.applications, name).__module__]
    black, white, red = np.array(module.preprocess_input(np.array([[[[0.0] * 3, [1] * 3, [1, 0, 0]]]])))[0, 0]
    return {
        "divide": 1,
        "mean": (black / (black - white)).round(4).tolist(),
        "std": (1 / (white - black)).round(4).tolist(),
        "channels": "bgr" if red[0] == black[0] else "rgb",
    }


def _net(training: Training, **options: Any) -> keras.Model:
    name, weights = str(training.architecture), training.weights
    options |= {"alpha": training.width} if training.width != 1 else {}
    try:
        return getattr(keras.applications, name)(weights=weights and str(weights), **options)
    except Exception as error:  # A failed download raises a bare Exception.
        remedy = "Without a network, give the file's path as weights. " if weights == "imagenet" else ""
        if isinstance(weights, Path):
            remedy = "The weights file needs the net's top with epochs: 0, and no top otherwise. "
        raise OfframpError(f"Keras cannot build {name}. {remedy}It says: {str(error)[:400]}") from error


def as_published(training: Training) -> keras.Model:
    return _net(training)


def for_classes(training: Training, size: tuple[int, ...], classes: int) -> keras.Model:
    image = x = keras.Input((*size, 3), name="pixels")
    if min(size) < MIN_SIDE:
        x = layers.ZeroPadding2D([(0, max(MIN_SIDE - side, 0)) for side in size])(x)
    net = _net(training, include_top=False, input_shape=x.shape[1:], pooling="avg")
    for layer in net.layers:
        if isinstance(layer, layers.BatchNormalization):
            # The usual 0.99 would still hold its starting values after a short training.
            layer.momentum = 0.9
    return keras.Model(image, layers.Dense(classes, dtype="float32")(net(x)))
