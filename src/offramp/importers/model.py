"""Import an ONNX model, a user's or one exported from Keras."""

from functools import cache
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from scipy.special import softmax

from offramp.config.preprocess import Preprocess
from offramp.data.prepared import Prepared, open_prepared
from offramp.errors import OfframpError, about
from offramp.graphs.edit import LOGITS, macs_to
from offramp.graphs.inference import CHECK_IMAGES, REFUSALS, Runner, require_same
from offramp.importers.checks import check_preprocessing
from offramp.importers.last_layer import refitted
from offramp.importers.onnx_graph import Source, inspect, with_logits, wrapped
from offramp.stored import read_json

SANITY_MACS, SANITY_IMAGES = 4e11, (48, 400)
"""Each trial of a preprocessing gets about this much work, within these numbers of images."""


def import_model(
    out: Path,
    data: Path,
    name: str,
    preprocess: Preprocess | None,
    unseen: bool,
    file: Path | None = None,
    exported: Path | None = None,
    trained: Path | None = None,
    new_classifier: bool = False,
) -> None:
    """Take `file`, or the export rule's folder. The train rule's has the preprocessing of what it built."""
    prepared = open_prepared(data)
    if new_classifier:
        prepared.to_learn_from(name)
    with about(f"models.{name}"):
        if not (prepared.came_split or unseen):
            raise OfframpError(
                "its data set has no held-out images, and if the model has trained on these, every figure "
                "would be inflated. Give the data set val or test folders, or held_out: a folder of new "
                "images. If the model has seen none of them, say so with unseen_by_model: true."
            )
        how = Preprocess(**read_json(trained / "input.json")["preprocess"]) if trained else preprocess
        assert how
        source = inspect(_load(exported / "model.onnx" if exported else Path(str(file))))
        try:
            model = _imported(source, how, prepared, None if new_classifier else prepared.classes)
            if new_classifier:
                model = refitted(model, prepared.train, len(prepared.classes), keep=False)
            elif not (trained and read_json(trained / "history.json")["curves"]):
                _check_preprocessing(source, how, prepared, model)
        except REFUSALS as error:
            raise OfframpError(f"ONNX Runtime cannot run it on these images: {error}") from error
    onnx.save(model, out / "model.onnx")


def _load(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf")
        onnx.checker.check_model(model)
    except (DecodeError, OSError, ValueError, onnx.checker.ValidationError) as error:
        raise OfframpError(f"{path} is not a valid ONNX model of under 2 GB: {error}") from error
    return model


def _imported(source: Source, how: Preprocess, data: Prepared, classes: list[str] | None) -> onnx.ModelProto:
    sample = data.examples.spread(CHECK_IMAGES).images
    as_it_came = wrapped(source, how, data.image_shape)
    expected = Runner(as_it_came)(sample)[0].reshape(len(sample), -1)
    order = _class_order(how.classes, classes, expected.shape[1]) if classes else None
    imported = with_logits(as_it_came, order, sample)

    logits, expected = Runner(imported)(sample)[0], expected[:, order or slice(None)]
    if expected.min() >= 0 and expected.max() <= 1 and not np.allclose(logits, expected, atol=1e-3):
        sums_to_one = np.allclose(expected.sum(axis=1), 1, atol=1e-3)
        logits = softmax(logits, axis=1) if sums_to_one else 1 / (1 + np.exp(-logits))
    require_same("the simplified graph", logits, expected)
    return imported


def _check_preprocessing(source: Source, how: Preprocess, data: Prepared, model: onnx.ModelProto) -> None:
    images = data.examples.spread(
        int(np.clip(SANITY_MACS / (macs_to(model, [LOGITS])[0] + 1), *SANITY_IMAGES))
    )

    @cache
    def scores_with(other: str) -> NDArray[np.float32]:
        graph = wrapped(source, Preprocess.model_validate_json(other), data.image_shape)
        return Runner(graph)(images.images)[0].reshape(len(images), -1)

    def right_with(other: Preprocess) -> NDArray[np.bool_]:
        scores = scores_with(other.model_dump_json(exclude={"classes"}))
        order = _class_order(other.classes, data.classes, scores.shape[1])
        return scores[:, order or slice(None)].argmax(axis=1) == images.labels

    check_preprocessing(right_with, how, source.shape[2], data.classes)


def _class_order(listed: list[str] | None, classes: list[str], outputs: int) -> list[int] | None:
    """Return the model's output for each of the data set's classes, or None if they line up."""
    if outputs != len(listed or classes):
        where = "preprocess.classes" if listed else "the data set"
        raise OfframpError(
            f"it has {outputs} outputs, but {where} has {len(listed or classes)} classes. If it was trained "
            "for other classes, set new_classifier: true."
        )
    if not listed:
        return None
    if sorted(listed) != sorted(classes):
        odd = sorted(set(listed) ^ set(classes)) or listed
        raise OfframpError(f"preprocess.classes must name each class of the data set once: see {odd[0]!r}.")
    return [listed.index(name) for name in classes]
