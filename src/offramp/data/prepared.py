"""The prepared format: memory-mapped uint8 images [N, H, W, C] and labels, for three splits."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from offramp.cascade.scores import UNLABELLED
from offramp.data.splits import choosing_rows
from offramp.errors import OfframpError
from offramp.framing.views import Framing, framing_from
from offramp.stored import read_json

SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Split:
    images: NDArray[np.uint8]
    labels: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def labelled(self) -> Split:
        """For training, design or proof images, each of which start with their labelled ones."""
        count = np.count_nonzero(self.labels != UNLABELLED)
        return Split(self.images[:count], self.labels[:count])

    def take(self, indices: NDArray[np.intp]) -> Split:
        return Split(self.images[indices], self.labels[indices])

    def followed_by(self, other: Split) -> Split:
        return Split(np.concatenate([self.images, other.images]), np.concatenate([self.labels, other.labels]))

    def spread(self, count: int) -> Split:
        """Return at most `count` images, evenly spaced, so that sorted data shows every class."""
        return self.take(np.linspace(0, len(self) - 1, min(count, len(self))).astype(np.intp))


class _Joined:
    """Two arrays of images as one, of which only the rows that are asked for are read."""

    def __init__(self, first: NDArray[np.uint8], second: NDArray[np.uint8]) -> None:
        self._first, self._second = first, second
        self.shape = (len(first) + len(second), *first.shape[1:])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> NDArray[np.uint8]:
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        images, later = np.empty((len(rows), *self.shape[1:]), np.uint8), rows >= len(self._first)
        images[~later], images[later] = (
            self._first[rows[~later]],
            self._second[rows[later] - len(self._first)],
        )
        return images


@dataclass(frozen=True)
class Prepared:
    classes: list[str]
    train: Split
    """The labelled training images."""
    val: Split
    test: Split
    came_split: bool
    """False if offramp chose the held-out images, which an imported model may then have seen."""
    design_images: int
    """Validation starts with this many design images, which may choose things. The rest are proof images."""
    val_groups: NDArray[np.intp] | None = None
    """Validation images with the same number belong to one burst or video."""
    largest_group: int = 1
    """The most images that any group has, in any split."""
    framing: Framing | None = None
    """The part of each photo that was stored for the models. None if images were stored whole."""
    frame_fitting: dict[str, Any] | None = None
    """How a bundle brings a frame to `image_shape`: the manifest's `input.framing`."""
    unlabelled: NDArray[np.uint8] | None = None
    """The unlabelled training images. Held-out ones are in `val`, with the label UNLABELLED."""

    @property
    def has_labels(self) -> bool:
        """Without any, the test images are unlabelled too."""
        return bool(self.test.labels[0] != UNLABELLED)

    @property
    def all_train(self) -> Split:
        if self.unlabelled is None:
            return self.train
        labels = np.append(self.train.labels, np.full(len(self.unlabelled), UNLABELLED))
        return Split(cast(NDArray[np.uint8], _Joined(self.train.images, self.unlabelled)), labels)

    @property
    def design(self) -> Split:
        return Split(self.val.images[: self.design_images], self.val.labels[: self.design_images])

    @property
    def proof(self) -> Split:
        return Split(self.val.images[self.design_images :], self.val.labels[self.design_images :])

    @property
    def examples(self) -> Split:
        """Images for checks and calibration, which use no labels."""
        return self.all_train if len(self.all_train) else self.design

    def to_choose_with(self, count: int) -> Split:
        """Return at most `count` labelled images that may choose things."""
        design, train = choosing_rows(len(self.design.labelled), len(self.train), count)
        return self.design.take(design).followed_by(self.train.take(train))

    def to_learn_from(self, model: str) -> Split:
        if not len(self.train):
            raise OfframpError(f"models.{model}: its data set has no labelled training images. Add some.")
        return self.train

    def to_distil_from(self, model: str) -> Split:
        if not len(self.all_train):
            raise OfframpError(
                f"models.{model}: its data set has no training images. Add some, with or without labels, or "
                "compare static models with exits: none."
            )
        return self.all_train

    @property
    def image_shape(self) -> tuple[int, ...]:
        return self.test.images.shape[1:]


def open_prepared(folder: Path) -> Prepared:
    about = read_json(folder / "dataset.json")
    train, val, test = (
        Split(np.load(folder / f"{name}.images.npy", mmap_mode="r"), np.load(folder / f"{name}.labels.npy"))
        for name in SPLITS
    )
    groups = np.load(folder / "val.groups.npy") if about.get("grouped") else None
    return Prepared(
        about["classes"],
        train,
        val,
        test,
        about["came_split"],
        about["design_images"],
        groups,
        about.get("largest_group", 1),
        framing_from(about["framing"]) if about["framed_for_models"] else None,
        about["framing"],
        np.load(folder / "unlabelled.images.npy", mmap_mode="r") if "unlabelled" in about["images"] else None,
    )
