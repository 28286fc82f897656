"""Open an ONNX file, and convert its graph with a check that the scores stay the same."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from scipy.special import softmax

from offramp.config.preprocess import Preprocess
from offramp.errors import OfframpError
from offramp.framing.views import USUAL_SIDE
from offramp.graphs.inference import Runner, require_same
from offramp.importers.onnx_graph import Source, with_logits, wrapped


def load_onnx(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf")
        onnx.checker.check_model(model)
    except (DecodeError, OSError, ValueError, onnx.checker.ValidationError) as error:
        raise OfframpError(f"{path} is not a valid ONNX model of under 2 GB: {error}") from error
    return model


def source_scores(source: Source, how: Preprocess, images: NDArray[Any]) -> NDArray[np.float32]:
    """Return the graph's own scores, [image, output], for stored images."""
    return Runner(wrapped(source, how, images.shape[1:]))(images)[0].reshape(len(images), -1)


def output_count(source: Source) -> int:
    shape = [side or USUAL_SIDE for side in source.shape]
    return source_scores(source, Preprocess(), np.zeros((1, *shape), np.uint8)).shape[1]


def imported(
    source: Source, how: Preprocess, sample: NDArray[Any], order: list[int] | None
) -> onnx.ModelProto:
    """Return a graph from pixels like `sample` to logits. `order` gives the output for each class."""
    model = with_logits(wrapped(source, how, sample.shape[1:]), order, sample)
    logits, expected = Runner(model)(sample)[0], source_scores(source, how, sample)[:, order or slice(None)]
    if expected.min() >= 0 and expected.max() <= 1 and not np.allclose(logits, expected, atol=1e-3):
        sums_to_one = np.allclose(expected.sum(axis=1), 1, atol=1e-3)
        logits = softmax(logits, axis=1) if sums_to_one else 1 / (1 + np.exp(-logits))
    require_same("the simplified graph", logits, expected)
    return model
