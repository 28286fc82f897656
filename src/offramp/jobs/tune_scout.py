"""Fine-tune one rung of a model's ladder of scouts."""

import logging
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from offramp.cascade.scores import UNLABELLED
from offramp.config.coarse import Effort
from offramp.config.dataset import Augmentation
from offramp.data.prepared import Split, open_prepared
from offramp.errors import Unsupported
from offramp.graphs.edit import work_of
from offramp.graphs.inference import CHECK_IMAGES
from offramp.graphs.shrinking import input_size, shrunk
from offramp.levels.budget import BATCH_SIZE, tuning_steps
from offramp.stored import read_json, write_json
from offramp.training.batch_norm import with_batch_norms
from offramp.training.empty_frames import empty_frame
from offramp.training.fine_tuning import Schedule, fine_tuned
from offramp.training.photo_views import photo_views

MOST_REPEATS, PHOTOS_PER_EMPTY_FRAME = 6, 16
PRETRAINED_RATE = 1.5e-3
"""These have more to learn than a copy has."""
log = logging.getLogger(__name__)


def tune_scout(
    out: Path,
    scratch: Path,
    data: Path,
    shortlist: Path,
    teacher: Path,
    name: str,
    rung: int,
    steps: int | None,
    augment: Augmentation,
    effort: Effort,
    seed: int,
) -> None:
    """Write `model.onnx`, which takes images at its own size, and `scout.json`. An empty rung has neither."""
    curves, rungs = {}, read_json(shortlist / "shortlist.json")["rungs"]
    if rung <= len(rungs):
        about, model, train = (
            rungs[rung - 1],
            onnx.load(shortlist / f"rung{rung}.onnx"),
            open_prepared(data).all_train,
        )
        level, size = f"{name}/{about['name']}", input_size(model)
        rate = PRETRAINED_RATE if about["net"] else Schedule.rate
        shown = _rows_of_an_epoch(train)
        # Empty frames follow the photos. They have no label, and the teacher is taken to favour no class.
        empty = len(shown) // PHOTOS_PER_EMPTY_FRAME
        labels = np.pad(train.labels[shown], (0, empty), constant_values=UNLABELLED)
        logits = np.pad(np.load(teacher / "logits.npy")[shown], ((0, empty), (0, 0)))

        def inputs(rows: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.float32]:
            photos = train.images[shown[rows[rows < len(shown)]]]
            frames = [empty_frame((*size, photos.shape[3]), rng) for _ in rows[len(photos) :]]
            return np.stack([*photo_views(photos, size, augment, rng), *frames], dtype=np.float32)

        try:
            model, curves[level] = fine_tuned(
                with_batch_norms(model, shrunk(train.spread(CHECK_IMAGES).images, size)),
                inputs,
                labels,
                logits,
                Schedule(steps or tuning_steps(work_of(model), len(train), effort), rate, BATCH_SIZE, seed),
                f"Training {level}",
                scratch,
            )
        except Unsupported as reason:
            log.warning("Only the last layer of %s is fitted to its size: %s.", level, reason)
        onnx.save(model, out / "model.onnx")
        write_json(out / "scout.json", {"level": level, "credit": about["credit"]})
    write_json(out / "history.json", {"curves": curves})


def _rows_of_an_epoch(train: Split) -> NDArray[np.intp]:
    """Labelled photos are repeated, so that many unlabelled ones do not take their training time."""
    labelled = len(train.labels[train.labels != UNLABELLED])
    repeats = min((len(train) - labelled) // max(labelled, 1), MOST_REPEATS)
    return np.append(np.arange(len(train)), np.tile(np.arange(labelled), repeats))
