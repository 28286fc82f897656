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
from offramp.levels.empty_frames import unsure_of_empty_frames
from offramp.levels.records import Shortlist
from offramp.stored import read_as, write_json
from offramp.training.batch_norm import with_batch_norms
from offramp.training.loop import Examples, trained
from offramp.training.photo_views import photo_views
from offramp.training.recipes import fine_tuning

MOST_REPEATS, PLAIN_IMAGES, KEPT_VIEWS = 6, 192, 1200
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
    curves, rungs = {}, read_as(Shortlist, shortlist / "shortlist.json").rungs
    if rung <= len(rungs):
        about, model, train = (
            rungs[rung - 1],
            onnx.load(shortlist / f"rung{rung}.onnx"),
            open_prepared(data).all_train,
        )
        level, size = f"{name}/{about.name}", input_size(model)
        shown = _rows_of_an_epoch(train)
        examples = Examples(
            lambda rows, rng: photo_views(train.images[shown[rows]], size, augment, rng),
            train.labels[shown],
            np.load(teacher / "logits.npy")[shown],
            shrunk(train.spread(PLAIN_IMAGES).images, size),
        )
        try:
            model, curves[level] = trained(
                with_batch_norms(model, shrunk(train.spread(CHECK_IMAGES).images, size)),
                examples,
                fine_tuning(steps or tuning_steps(work_of(model), len(train), effort), BATCH_SIZE),
                seed,
                f"Training {level}",
                scratch,
            )
        except Unsupported as reason:
            log.warning("Only the last layer of %s is fitted to its size: %s.", level, reason)
        rng = np.random.default_rng(seed)
        views = photo_views(train.spread(KEPT_VIEWS).images, size, augment, rng)
        onnx.save(unsure_of_empty_frames(model, views, rng), out / "model.onnx")
        write_json(out / "scout.json", {"level": level, "credit": about.credit})
    write_json(out / "history.json", {"curves": curves})


def _rows_of_an_epoch(train: Split) -> NDArray[np.intp]:
    """Labelled photos are repeated, so that many unlabelled ones do not take their training time."""
    labelled = len(train.labels[train.labels != UNLABELLED])
    repeats = min((len(train) - labelled) // max(labelled, 1), MOST_REPEATS)
    return np.append(np.arange(len(train)), np.tile(np.arange(labelled), repeats))
