"""How a model wants its pixels."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, TypeAdapter, WrapValidator

from offramp.config.section import ANY_CASE, ONE_OR_MORE, Section, Side, Size
from offramp.errors import OfframpError

GEOMETRY = {"resize", "interpolation", "antialias", "crop"}
_SIDE, _SIZE = TypeAdapter[int](Side), TypeAdapter[tuple[int, int]](Size)
_LUMA = [0.299, 0.587, 0.114]


def _side_or_size(value: Any, _: Any) -> Any:
    """Check only the form that was written, so that a fault is reported once."""
    return (
        value
        if value is None
        else (_SIZE if isinstance(value, list | tuple) else _SIDE).validate_python(value)
    )


class Preprocess(Section):
    resize: Annotated[Side | Size | None, WrapValidator(_side_or_size)] = None
    """With `crop`, one number is the shorter side, as in torchvision. Otherwise the image is stretched to
    this side, or to `[height, width]`. Default: the usual way that suits an imported model best."""
    interpolation: Annotated[Literal["linear", "cubic", "nearest"], ANY_CASE] = "linear"
    """How pixels are resized."""
    antialias: bool | None = None
    """Smooth when shrinking, as Pillow does. Default: on for photos, and off for a resize inside the graph,
    where OpenCV cannot run it."""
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

    @property
    def final_size(self) -> tuple[int, int] | None:
        return self.crop or ((self.resize, self.resize) if isinstance(self.resize, int) else self.resize)

    def sizes(
        self, image_shape: tuple[int, ...], model_shape: tuple[int, ...]
    ) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Return an image's size after the resize, and after the crop.

        Both shapes are [H, W, C]. A model that takes any size has 0 for its sides.
        """
        size, channels = image_shape[:2], model_shape[2]
        fixed = model_shape[:2] if all(model_shape) else None
        if not self.crop:
            resized = self.final_size or fixed or size
        elif isinstance(self.resize, int):
            resized = tuple(self.resize * side // min(size) for side in size)
        else:
            resized = self.resize or size
        final = self.crop or resized
        if fixed and final != fixed:
            raise OfframpError(f"preprocess gives {final} pixels, but the model takes {fixed}.")
        if final[0] > resized[0] or final[1] > resized[1]:
            raise OfframpError(f"preprocess.crop {final} is larger than the image, {resized}. Set resize.")
        if not {len(self.mean), len(self.std)} <= {1, channels}:
            raise OfframpError(f"preprocess.mean and std need 1 or {channels} numbers for this model.")
        return resized, final

    def channel_mix(self, given: int, wanted: int) -> list[list[float]] | None:
        """Return the matrix [wanted, given] from an image's channels to the model's, if they differ."""
        if given != wanted:
            return [_LUMA] if wanted == 1 else [[1]] * 3
        return [[0, 0, 1], [0, 1, 0], [1, 0, 0]] if self.channels == "bgr" and wanted == 3 else None

    @property
    def scale(self) -> list[float]:
        return [1 / (self.divide * std) for std in self.std]

    @property
    def offset(self) -> list[float]:
        count = max(len(self.mean), len(self.std))
        return [-self.mean[at % len(self.mean)] / self.std[at % len(self.std)] for at in range(count)]
