"""How an imported model wants its pixels."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from offramp.config.section import ANY_CASE, ONE_OR_MORE, Section, Size


class Preprocess(Section):
    resize: Size | None = None
    """A side, or `[height, width]`. Default: the model's own size, unless `crop` is set."""
    interpolation: Annotated[Literal["linear", "cubic", "nearest"], ANY_CASE] = "linear"
    """How pixels are resized."""
    antialias: bool = False
    """Smooth when shrinking, as Pillow does. OpenCV cannot run it."""
    crop: Size | None = None
    """A centre crop after the resize: a side, or `[height, width]`."""
    channels: Annotated[Literal["rgb", "bgr"], ANY_CASE] = "rgb"
    """The order that the model expects. `mean` and `std` are in this order."""
    divide: PositiveFloat = 255
    """The model gets `(pixel / divide - mean) / std`."""
    mean: Annotated[list[float], ONE_OR_MORE, Field(min_length=1, max_length=3)] = Field([0.0])
    """One number, or one for each channel."""
    std: Annotated[list[PositiveFloat], ONE_OR_MORE, Field(min_length=1, max_length=3)] = Field([1.0])
    """One number, or one for each channel."""
    classes: list[str] | None = None
    """Class names in the order of the model's outputs, if that differs from the data set's."""
