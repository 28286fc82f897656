"""Train a scout from scratch: a small net of its own, which answers easy images before the model is asked."""

from pathlib import Path

import numpy as np
import onnx

from offramp.config.coarse import Effort
from offramp.config.dataset import Augmentation
from offramp.data.augment import augmented
from offramp.data.photos import are_few_photos
from offramp.data.prepared import open_prepared
from offramp.levels.budget import scout_steps
from offramp.levels.new_nets import new_scout
from offramp.stored import read_json, write_json
from offramp.training.loop import Examples, trained
from offramp.training.recipes import from_scratch


def train_scout(
    out: Path,
    scratch: Path,
    data: Path,
    teacher: Path,
    name: str,
    size: float,
    steps: int | None,
    augment: Augmentation,
    effort: Effort,
    seed: int,
    unless_few_photos: bool = False,
) -> None:
    prepared, curves = open_prepared(data), {}
    if not (unless_few_photos and are_few_photos(prepared)):
        train, title = prepared.all_train, f"{name}'s {size:.0%} scout"
        macs = size * read_json(teacher / "teacher.json")["macs"]
        examples = Examples(
            lambda rows, rng: augmented(train.images[rows], augment, rng),
            train.labels,
            np.load(teacher / "logits.npy", mmap_mode="r"),
        )
        start = new_scout(prepared.image_shape, len(prepared.classes), macs, seed)
        recipe = from_scratch(steps or scout_steps(len(train), effort))
        scout, curves[title] = trained(start, examples, recipe, seed, f"Training {title}", scratch)
        onnx.save(scout, out / "model.onnx")
    write_json(out / "history.json", {"curves": curves})
