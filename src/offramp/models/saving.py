"""Train in the fastest precision, and keep the result in float32."""

import json
from collections.abc import Callable
from pathlib import Path

import keras

from offramp.models.backend import training_dtype
from offramp.models.fused_norm import fuse_normalisation
from offramp.models.small_maps import pad_small_maps

WEIGHTS = "model.weights.h5"


def build_for_training(build: Callable[[], keras.Model]) -> keras.Model:
    keras.config.set_dtype_policy(training_dtype())
    try:
        model = build()
    finally:
        keras.config.set_dtype_policy("float32")
    pad_small_maps(model)
    fuse_normalisation(model)
    return model


def in_float32(trained: keras.Model, build: Callable[[], keras.Model]) -> keras.Model:
    model = build()
    model.set_weights(trained.get_weights())
    return model


def save(model: keras.Model, folder: Path, weights_only: bool) -> None:
    """Write Keras' unzipped format, which `keras.saving.load_model` opens, without its date and ids."""
    if weights_only:
        folder.mkdir()
        model.save_weights(folder / WEIGHTS)
        return
    keras.saving.save_model(model, folder, zipped=False)
    for name in ("config.json", "metadata.json"):
        content = json.loads(
            (folder / name).read_bytes(),
            object_hook=lambda d: {k: v for k, v in d.items() if k not in ("date_saved", "shared_object_id")},
        )
        (folder / name).write_text(json.dumps(content))
