"""Export a Keras model or a SavedModel to ONNX."""

from pathlib import Path

import numpy as np
import onnx

from offramp.data.prepared import open_prepared
from offramp.errors import about
from offramp.graphs.inference import CHECK_IMAGES
from offramp.models.export import to_onnx
from offramp.models.files import load_keras
from offramp.models.origins import from_function
from offramp.models.saved_model import load_saved_model
from offramp.models.saving import WEIGHTS
from offramp.stored import read_json


def export_keras(
    out: Path,
    data: Path,
    name: str,
    file: Path | None = None,
    trained: Path | None = None,
    function: str | None = None,
) -> None:
    """Take the user's `file`, or the train rule's folder. A `function`'s model may have layers of its own."""
    prepared = open_prepared(data)
    with about(f"models.{name}"):
        if file and file.is_dir():
            model, (_, *shape) = load_saved_model(file)
        elif trained and function:
            shape = read_json(trained / "input.json")["shape"]
            model = from_function(function, tuple(shape), len(prepared.classes))
            model.load_weights(trained / "model" / WEIGHTS)
        else:
            model = load_keras(trained / "model" if trained else Path(str(file)))
            shape = model.inputs[0].shape[1:]
        images = prepared.examples.spread(CHECK_IMAGES).images
        # Real images at the model's size; their exact preprocessing does not matter to this check.
        rows, columns, channels = (
            np.arange(want or have) * have // (want or have)
            for want, have in zip(shape, images.shape[1:], strict=True)
        )
        sample = images[:, rows][:, :, columns][..., channels]
        onnx.save(to_onnx(model, sample, "it", len(prepared.classes)), out / "model.onnx")
