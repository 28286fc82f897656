"""Export a finished Keras or TensorFlow model before any data is prepared, so that framings can be tried."""

from pathlib import Path

import numpy as np
import onnx

from offramp.config.preprocess import Preprocess
from offramp.config.training import Training
from offramp.errors import about
from offramp.framing.views import USUAL_SIDE
from offramp.models import applications
from offramp.models.export import to_onnx
from offramp.models.files import load_keras, load_saved_model
from offramp.stored import write_json


def export_source(
    out: Path, name: str, preprocess: Preprocess, training: Training, file: Path | None
) -> None:
    with about(f"models.{name}"):
        if file and file.is_dir():
            model, (_, *shape) = load_saved_model(file)
        else:
            model = load_keras(file) if file else applications.as_published(training)
            shape = model.inputs[0].shape[1:]
        if not file:
            preprocess = preprocess.model_copy(update=applications.normalisation(str(training.architecture)))
        free = (*(preprocess.final_size or (USUAL_SIDE, USUAL_SIDE)), 3)
        sides = [side or usual for side, usual in zip(shape, free, strict=True)]
        # The export that ships is checked on real images.
        noise = np.random.default_rng(0).integers(0, 256, (4, *sides), np.uint8)
        onnx.save(to_onnx(model, noise, "it"), out / "model.onnx")
    write_json(out / "input.json", {"preprocess": preprocess.model_dump()})
