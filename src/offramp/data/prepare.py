"""From a data set's source to the prepared format."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offramp.config.dataset import Source
from offramp.data.arrays import as_images, as_labels
from offramp.data.npz import read_npz
from offramp.data.prepared import SPLITS, Prepared, Split, write_prepared
from offramp.data.public import read_public
from offramp.data.splits import stratified
from offramp.errors import OfframpError

MIN_HELD_OUT = 4
log = logging.getLogger(__name__)


def prepare(out: Path, name: str, source: Source, seed: int) -> None:
    try:
        arrays = read_npz(source.path) if source.path else read_public(str(source.name), source.mirror)
        splits, classes = _as_splits(arrays)
        write_prepared(out, _with_validation(_disjoint(splits), classes, source.split, seed))
    except OfframpError as error:
        raise OfframpError(f"datasets.{name} ({source.path or source.name}): {error}") from error


def _as_splits(arrays: dict[str, NDArray[Any]]) -> tuple[dict[str, Split], list[str]]:
    images = {s: as_images(f"x_{s}", arrays[f"x_{s}"]) for s in SPLITS if f"x_{s}" in arrays}
    labels, classes = as_labels({f"y_{s}": arrays[f"y_{s}"] for s in images}, arrays.get("classes"))
    if len(classes) < 2:
        raise OfframpError("it has only one class. A classifier needs two or more.")
    for split, x in images.items():
        if len(x) != len(labels[f"y_{split}"]):
            raise OfframpError(
                f"x_{split} has {len(x)} images, y_{split} {len(labels[f'y_{split}'])} labels."
            )
        if x.shape[1:] != images["train"].shape[1:]:
            raise OfframpError(
                f"x_{split} has images of {x.shape[1:]}, x_train of {images['train'].shape[1:]}. Use one "
                "size."
            )
    return {split: Split(x, labels[f"y_{split}"]) for split, x in images.items()}, classes


def _disjoint(splits: dict[str, Split]) -> dict[str, Split]:
    """Drop held-out images that repeat an earlier one: they would inflate accuracy and the bound."""
    first_seen = {hash(image.tobytes()): "train" for image in splits["train"].images}
    kept = {"train": splits["train"]}
    for name in [split for split in ("test", "val") if split in splits]:
        fresh, repeats = [], []
        for index, image in enumerate(splits[name].images):
            key = hash(image.tobytes())
            if key in first_seen:
                repeats.append(f"x_{name}[{index}] is also in x_{first_seen[key]}")
            else:
                first_seen[key] = name
                fresh.append(index)
        if len(repeats) > len(fresh):
            raise OfframpError(f"most of x_{name} repeats other images ({repeats[0]}). Hold out new ones.")
        if repeats:
            log.warning("Left out %d repeated images of x_%s: %s.", len(repeats), name, repeats[0])
        kept[name] = splits[name].take(np.array(fresh)) if repeats else splits[name]
    return kept


def _with_validation(splits: dict[str, Split], classes: list[str], method: str, seed: int) -> Prepared:
    if "val" not in splits:
        donor, share = ("train", 1 / 5) if method == "paper" else ("test", 1 / 2)
        taken, rest = stratified(splits[donor].labels, share, seed)
        splits = splits | {"val": splits[donor].take(taken), donor: splits[donor].take(rest)}
    present = np.unique(np.concatenate([split.labels for split in splits.values()]))
    for name, split in splits.items():
        if len(split) < MIN_HELD_OUT:
            raise OfframpError(f"the {name} split has {len(split)} images. It needs {MIN_HELD_OUT} or more.")
        if missing := [classes[label] for label in np.setdiff1d(present, split.labels)]:
            log.warning("The %s split lacks %d classes: %s.", name, len(missing), ", ".join(missing[:10]))
    return Prepared(classes, **splits)
