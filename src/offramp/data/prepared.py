"""The prepared format: memory-mapped uint8 images [N, H, W, C] and labels, for three splits."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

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

    def take(self, indices: NDArray[np.intp]) -> "Split":
        return Split(self.images[indices], self.labels[indices])

    def followed_by(self, other: "Split") -> "Split":
        return Split(np.concatenate([self.images, other.images]), np.concatenate([self.labels, other.labels]))

    def spread(self, count: int) -> "Split":
        """Return at most `count` images, evenly spaced, so that sorted data shows every class."""
        return self.take(np.linspace(0, len(self) - 1, min(count, len(self))).astype(np.intp))


@dataclass(frozen=True)
class Prepared:
    classes: list[str]
    train: Split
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

    @property
    def design(self) -> Split:
        return Split(self.val.images[: self.design_images], self.val.labels[: self.design_images])

    @property
    def proof(self) -> Split:
        return Split(self.val.images[self.design_images :], self.val.labels[self.design_images :])

    @property
    def examples(self) -> Split:
        """Images for checks and calibration, which use no labels."""
        return self.train if len(self.train) else self.design

    def to_choose_with(self, count: int) -> Split:
        """Return at most `count` images that may choose things."""
        design, train = choosing_rows(self.design_images, len(self.train), count)
        return self.design.take(design).followed_by(self.train.take(train))

    def to_learn_from(self, model: str) -> Split:
        if not len(self.train):
            raise OfframpError(
                f"models.{model}: its data set has no training images. Add some, or compare static models "
                "with exits: none."
            )
        return self.train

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
    )
