"""Convert a finished model to ONNX before any data is prepared, so that framings can be tried."""

from pathlib import Path
from typing import Any

import onnx

from offramp.config.preprocess import Preprocess
from offramp.config.training import Training
from offramp.errors import about
from offramp.sources.convert import Origin, converted, overridden
from offramp.stored import write_json


def export_source(
    out: Path, name: str, stated: dict[str, Any], training: Training, file: Path | None, weights: Path | None
) -> None:
    """`stated` holds the keys of `preprocess` that the config gives."""
    size = Preprocess(**stated).final_size
    with about(f"models.{name}"):
        if file:
            source = converted(Origin(file, weights, size))
            model, preprocess = source.model, overridden(source.preprocess, stated)
        else:
            # Only these load TensorFlow.
            from offramp.sources.keras_file import keras_to_onnx
            from offramp.zoo import applications

            net = applications.as_published(training)
            model = keras_to_onnx(net, net.inputs[0].shape, size)
            preprocess = stated | applications.normalisation(str(training.architecture))
    onnx.save(model, out / "model.onnx")
    write_json(out / "input.json", {"preprocess": Preprocess(**preprocess).model_dump()})
