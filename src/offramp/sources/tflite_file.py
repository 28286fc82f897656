"""A float LiteRT (TensorFlow Lite) file, converted by tf2onnx and checked against LiteRT's interpreter."""

import logging
import warnings
import zipfile
from pathlib import Path

import numpy as np
import onnx
import tensorflow as tf
import tf2onnx
from tf2onnx.tflite.Model import Model

from offramp.errors import OfframpError
from offramp.graphs.inference import Runner, require_same
from offramp.importers.class_names import names_on_lines
from offramp.sources import tf2onnx_fixes  # noqa: F401
from offramp.sources.convert import Converted, Origin

_MOST_LABEL_BYTES = 2**24
_OPSET = 15
"""tf2onnx writes HardSwish whatever the opset, and those before 14 lack it."""


def convert(origin: Origin) -> Converted:
    with warnings.catch_warnings(action="ignore"):
        return Converted(_to_onnx(origin.file), classes=_packed_labels(origin.file))


def _to_onnx(file: Path) -> onnx.ModelProto:
    interpreter = _interpreter(file)
    image, scores = interpreter.get_input_details()[0], interpreter.get_output_details()[0]
    if any(
        tensor["dtype"] in (np.int8, np.uint8) and len(tensor["quantization_parameters"]["scales"])
        for tensor in interpreter.get_tensor_details()
    ):
        raise OfframpError(
            "it is already quantised. Give the float model that it was made from; offramp makes the INT8 "
            "version itself."
        )
    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
    model, _ = tf2onnx.convert.from_tflite(str(file), opset=_OPSET)
    if unknown := sorted({node.op_type for node in model.graph.node if not onnx.defs.has(node.op_type)}):
        raise OfframpError(f"it uses {', '.join(unknown)}, which tf2onnx cannot convert to ONNX.")
    if len(model.graph.input) == 1 and image["dtype"] == np.float32 and image["shape"][0] == 1:
        noise = np.random.default_rng(0).random(image["shape"], np.float32)
        interpreter.allocate_tensors()
        interpreter.set_tensor(image["index"], noise)
        interpreter.invoke()
        require_same("its ONNX form", Runner(model)(noise)[0], interpreter.get_tensor(scores["index"]))
    return model


def _interpreter(file: Path) -> tf.lite.Interpreter:
    """Custom operators are refused first: TensorFlow's own are among them, and may call Python."""
    content = file.read_bytes()
    try:
        if not Model.ModelBufferHasIdentifier(content, 0):
            raise ValueError("it does not start as one does")
        model = Model.GetRootAsModel(content, 0)
        custom = [model.OperatorCodes(at).CustomCode() for at in range(model.OperatorCodesLength())]
        if names := ", ".join(name.decode(errors="replace") for name in custom if name):
            raise OfframpError(f"it uses {names}. Convert it with LiteRT's built-in operators only.")
        return tf.lite.Interpreter(model_content=content)
    except OfframpError:
        raise
    except Exception as error:  # A damaged FlatBuffer fails in many ways.
        raise OfframpError(f"{file} is not a valid .tflite file: {error}") from error


def _packed_labels(file: Path) -> list[str] | None:
    """A model with metadata is also a zip file, which holds its labels."""
    if not zipfile.is_zipfile(file):
        return None
    with zipfile.ZipFile(file) as archive:
        texts = [i for i in archive.infolist() if i.filename.endswith(".txt")]
        return next((names_on_lines(archive.read(i)) for i in texts if i.file_size < _MOST_LABEL_BYTES), None)
