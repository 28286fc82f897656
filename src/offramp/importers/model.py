"""Import an ONNX model, a user's or one exported from Keras."""

from functools import cache
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from offramp.config.preprocess import Preprocess
from offramp.data.prepared import Prepared, open_prepared
from offramp.errors import OfframpError, about
from offramp.graphs.edit import LOGITS, macs_to
from offramp.graphs.inference import CHECK_IMAGES, REFUSALS
from offramp.importers.checks import check_preprocessing
from offramp.importers.last_layer import refitted
from offramp.importers.onnx_file import imported, load_onnx, source_scores
from offramp.importers.onnx_graph import Source, inspect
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
        given = load_onnx(exported / "model.onnx" if exported else Path(str(file)))
        source = inspect(given, None if new_classifier else len(prepared.classes))
        try:
            sample = prepared.examples.spread(CHECK_IMAGES).images
            outputs = source_scores(source, how, sample[:1]).shape[1]
            order = None if new_classifier else _class_order(how.classes, prepared.classes, outputs)
            model = imported(source, how, sample, order)
            if new_classifier:
                model = refitted(model, prepared.train, len(prepared.classes), keep=False)
            elif not (trained and read_json(trained / "history.json")["curves"]):
                _check_preprocessing(source, how, prepared, model)
        except REFUSALS as error:
            raise OfframpError(f"ONNX Runtime cannot run it on these images: {error}") from error
    onnx.save(model, out / "model.onnx")


def _check_preprocessing(source: Source, how: Preprocess, data: Prepared, model: onnx.ModelProto) -> None:
    images = data.examples.spread(
        int(np.clip(SANITY_MACS / (macs_to(model, [LOGITS])[0] + 1), *SANITY_IMAGES))
    )

    @cache
    def scores_with(other: str) -> NDArray[np.float32]:
        return source_scores(source, Preprocess.model_validate_json(other), images.images)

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
