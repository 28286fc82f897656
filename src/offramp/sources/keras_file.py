"""A Keras file or a SavedModel's folder."""

from typing import Any

import numpy as np
from onnx import ModelProto

from offramp.framing.views import USUAL_SIDE
from offramp.models.export import to_onnx
from offramp.models.files import load_keras
from offramp.models.saved_model import load_saved_model
from offramp.sources.convert import Converted, Origin


def convert(origin: Origin) -> Converted:
    if origin.file.is_dir():
        model, shape = load_saved_model(origin.file)
    else:
        model = load_keras(origin.file)
        shape = model.inputs[0].shape
    return Converted(keras_to_onnx(model, shape, origin.size))


def keras_to_onnx(model: Any, shape: Any, size: tuple[int, int] | None) -> ModelProto:
    """`size` fills the sides that the input's `shape` leaves open."""
    free = (*(size or (USUAL_SIDE, USUAL_SIDE)), 3)
    sides = [side or usual for side, usual in zip(shape[1:], free, strict=True)]
    # The export that ships is checked on real images.
    return to_onnx(model, np.random.default_rng(0).integers(0, 256, (4, *sides), np.uint8), "it")
