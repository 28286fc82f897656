"""Where a data set comes from and how it is split and augmented."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from offramp.config.section import ANY_CASE, DISTINCT, ONE_OR_MORE, File, Section, Size

PublicName = Literal["mnist", "fashion_mnist", "cifar10", "cifar100"]


class Source(Section):
    path: File | None = None
    """A folder of class folders, with or without `train`, `val` and `test` above them; a CSV with `path` and
    `label`; an `.npz` file; IDX, CIFAR or Tiny ImageNet files; or an archive of any of these."""
    held_out: File | None = None
    """A second folder, CSV or archive, with images that no model has trained on. Without `path`, it makes a
    data set for comparing static models."""
    labels: File | None = None
    """For images that are in no class folder: a text file with a file's name and its label on each line."""
    unlabelled: Annotated[list[File], ONE_OR_MORE, DISTINCT] = Field([])
    """Images without labels: a folder, an archive or a video file, or a list of them. Scouts and heads learn
    from some, and the others help to prove the promise. They may be the only images."""
    group: str | None = None
    """What keeps bursts and video frames in one split: `folder`, a column of the CSV, or a regular
    expression that finds the group's name in a file's path. Default: the CSV's `group` column, if any."""
    source_size: Size | None = None
    """The side, or `[height, width]`, at which image files are stored and bundles take them. Default:
    their own if they share one of up to 256, else what the models see of them."""
    bit_depth: int | None = Field(None, ge=8, le=16)
    """How many bits of 16-bit image files are in use. Default: the fewest of 8, 10, 12, 14 and 16 that hold
    the brightest pixel."""
    name: Annotated[PublicName, ANY_CASE] | None = None
    """A public data set to download, instead of `path`. Default: the data set's own key, if it is one."""
    mirror: str | None = None
    """A URL of a folder that holds the public data set's files. Checksums still apply."""
    split: Annotated[Literal["test_half", "paper", "unlabelled"], ANY_CASE] = "test_half"
    """Where validation images come from if the data has none: half of the test images; a fifth of
    the training images, which gives the C2F paper's 4:1:1 split on CIFAR; or only the unlabelled images, for
    a model that has trained on every labelled one."""

    @property
    def outside_files(self) -> list[Path]:
        return [file for file in (self.path, self.held_out, self.labels, *self.unlabelled) if file]

    @property
    def has_labels(self) -> bool:
        return bool(self.path or self.held_out or self.name)

    @property
    def holds_out_labels(self) -> bool:
        return self.has_labels and self.split != "unlabelled"

    @property
    def has_image_files(self) -> bool:
        return not self.name and not (self.path and self.path.suffix.lower() == ".npz")


class Augmentation(Section):
    flip: bool = True
    """Mirror half of the training images. Turn it off for text and digits; it is off for `mnist`."""
    shift: float = Field(0.0625, ge=0, le=0.5)
    """The largest random shift, as a fraction of the image's side."""


class Dataset(Source):
    augment: Augmentation = Augmentation()
    """How training images are varied, for base models, heads and scouts."""
    answers: File | None = None
    """A CSV with `path` and `label`, for those of the unlabelled images that you have labelled. It need not
    exist yet. The page in `results/to_label` saves it."""
    unseen_by_model: bool = False
    """Declares that no imported model has trained on any image of unsplit data."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.name and (self.path or self.held_out)) or not (self.has_labels or self.unlabelled):
            raise ValueError("give either path (a folder, a CSV or an .npz file) or name (a public data set)")
        if self.answers and not self.unlabelled:
            raise ValueError("answers are for unlabelled images, so name those as unlabelled")
        if self.split == "unlabelled" and not self.unlabelled:
            raise ValueError("split: unlabelled holds out only unlabelled images, so name some as unlabelled")
        if self.labels and not self.has_labels:
            raise ValueError("labels are for the images of path. Give those of unlabelled images as answers")
        if (self.held_out or self.source_size or self.labels or self.group) and not self.has_image_files:
            raise ValueError("held_out, source_size, labels and group are for image files")
        return self
