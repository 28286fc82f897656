"""Fine-tune every layer of an imported ONNX model on its data set."""

from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from offramp.config.dataset import Augmentation
from offramp.data.augment import augmented
from offramp.data.photos import are_photos
from offramp.data.prepared import open_prepared
from offramp.errors import about
from offramp.graphs.inference import CHECK_IMAGES
from offramp.graphs.shrinking import input_size
from offramp.stored import write_json
from offramp.training.batch_norm import with_batch_norms
from offramp.training.batches import steps_per_epoch
from offramp.training.loop import Examples, trained
from offramp.training.photo_views import photo_views
from offramp.training.recipes import fine_tuning


def fine_tune(
    out: Path,
    scratch: Path,
    data: Path,
    model: Path,
    name: str,
    epochs: int,
    batch_size: int,
    augment: Augmentation,
    seed: int,
) -> None:
    prepared, start = open_prepared(data), onnx.load(model / "model.onnx")
    train = prepared.to_learn_from(name)

    def views(rows: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.uint8]:
        if are_photos(prepared):
            return photo_views(train.images[rows], input_size(start), augment, rng)
        return augmented(train.images[rows], augment, rng)

    recipe = fine_tuning(epochs * steps_per_epoch(len(train), batch_size), batch_size)
    with about(f"models.{name}.epochs"):
        start = with_batch_norms(start, train.spread(CHECK_IMAGES).images)
        tuned, history = trained(
            start, Examples(views, train.labels), recipe, seed, f"Training {name}", scratch
        )
    onnx.save(tuned, out / "model.onnx")
    write_json(out / "history.json", {"curves": {name: history}})
