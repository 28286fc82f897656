"""Framings: how a photo is resized and cropped for one model, and the one that a data set stores for all."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from offramp.config.preprocess import Preprocess
from offramp.stored import read_json

USUAL_SIDE = 224
FEW_PHOTOS = 0.02
TRIAL_FILE = "geometry.json"


@dataclass(frozen=True)
class Framing:
    resize: int | tuple[int, int]
    """The shorter side; or the height and width that a photo is stretched to."""
    crop: tuple[int, int]
    interpolation: str = "linear"
    antialias: bool = True

    @property
    def keeps_aspect(self) -> bool:
        return isinstance(self.resize, int)

    @property
    def scale(self) -> tuple[int, int]:
        return (self.resize, self.resize) if isinstance(self.resize, int) else self.resize

    def with_aspect(self, kept: bool) -> Framing:
        """Return the nearest framing that keeps a photo's aspect ratio, or that stretches it."""
        height, width = map(max, self.scale, self.crop, strict=True)
        resize = min(height, width) if kept else (height, width)
        return self if kept == self.keeps_aspect else replace(self, resize=resize)

    def __str__(self) -> str:
        """As keys of `preprocess`."""

        def written(size: tuple[int, int]) -> str:
            return str(size[0] if size[0] == size[1] else list(size))

        if self.resize == self.crop:
            return f"resize: {written(self.crop)}"
        resize = self.resize if isinstance(self.resize, int) else list(self.resize)
        return f"resize: {resize}, crop: {written(self.crop)}"


@dataclass(frozen=True)
class Wanted:
    """What the config says that a data set's models see."""

    stated: tuple[Framing, ...] = ()
    usual_size: bool = False
    """Whether a net is built for the stored size, which must then be no smaller than usual."""


@dataclass(frozen=True)
class Trial:
    """What came of trying a model under the usual framings."""

    framing: Framing
    needs_its_aspect: bool = False
    """Whether it is clearly worse if photos are stretched instead of cropped, or the other way round."""
    objection: str | None = None
    """Why a framing that the config states must be wrong."""


def framing_from(record: dict[str, Any]) -> Framing:
    resize = record["resize"] if isinstance(record["resize"], int) else tuple(record["resize"])
    return Framing(resize, tuple(record["crop"]), record["interpolation"], record["antialias"])


def read_trial(folder: Path) -> Trial:
    record = read_json(folder / TRIAL_FILE)
    return Trial(framing_from(record.pop("framing")), **record)


def stated_framing(how: Preprocess) -> Framing | None:
    if not (how.resize and how.final_size):
        return None
    resize = how.resize if how.crop else how.final_size
    return Framing(resize, how.final_size, how.interpolation, how.antialias is not False)


def with_framing(how: Preprocess, framing: Framing) -> Preprocess:
    return how.model_copy(update={"resize": framing.resize, "crop": framing.crop})


def whole_image(size: tuple[int, int], wanted: Wanted) -> Framing:
    """Return the framing of images whose stored size does not depend on the models."""
    kept = bool(wanted.stated) and all(view.keeps_aspect for view in wanted.stated)
    return Framing(size, size).with_aspect(kept)


def shared_view(wanted: Wanted, trials: list[Trial], sizes: Counter[tuple[int, int]]) -> Framing:
    """Return the widest view that any model has, at the finest resolution. `sizes` counts the photos'."""
    found = [trial.framing for trial in trials]
    views = [*wanted.stated, *found] or [Framing((USUAL_SIDE, USUAL_SIDE), (USUAL_SIDE, USUAL_SIDE))]
    deciding = [trial.framing for trial in trials if trial.needs_its_aspect] or wanted.stated or views
    kept = any(view.keeps_aspect for view in deciding)
    views = [view.with_aspect(kept) for view in views]
    finest = max(views, key=lambda view: math.prod(view.scale))
    scale = [max(view.scale[axis] for view in views) for axis in (0, 1)]

    def crop_at(scale: list[int]) -> tuple[int, int]:
        height, width = (max(-(-v.crop[at] * scale[at] // v.scale[at]) for v in views) for at in (0, 1))
        return height, width

    if wanted.usual_size and (side := max(crop_at(scale))) < USUAL_SIDE:
        scale = [each * USUAL_SIDE // side for each in scale]
    crop = crop_at(scale)
    if sizes[crop] > FEW_PHOTOS * sizes.total():
        # A photo of the stored size counts as fitted already, so these would miss their crop.
        crop = max(crop[0], scale[0]), max(crop[1], scale[1])
    return replace(finest, resize=scale[0] if kept else (scale[0], scale[1]), crop=crop)


def on_stored_images(how: Preprocess, stored: Framing | None) -> Preprocess:
    """Return what is left of a model's resize and crop, for photos that were stored under a framing."""
    if not (stored and (view := stated_framing(how))):
        return how
    view = view.with_aspect(stored.keeps_aspect)
    height, width = (
        max(round(stored.crop[at] * view.scale[at] / stored.scale[at]), view.crop[at]) for at in (0, 1)
    )
    antialias = how.antialias and (height, width) != stored.crop
    return how.model_copy(update={"resize": (height, width), "crop": view.crop, "antialias": antialias})
