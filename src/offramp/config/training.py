"""How a network is built and trained."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from offramp.config.section import ANY_CASE, HubFile, Section, suggest

BUILT_IN = (
    *("c2f_a", "c2f_b", "c2f_c", "c2f_d"),
    *("lenet5", "alexnet", "nin", "googlenet", "squeezenet", "simplenet"),
)
APPLICATIONS = (
    *("MobileNet", "MobileNetV2", "MobileNetV3Small", "MobileNetV3Large", "NASNetMobile", "NASNetLarge"),
    *(f"ResNet{depth}{version}" for depth in (50, 101, 152) for version in ("", "V2")),
    *(f"DenseNet{depth}" for depth in (121, 169, 201)),
    *(f"EfficientNetB{size}" for size in range(8)),
    *(f"EfficientNetV2{size}" for size in ("B0", "B1", "B2", "B3", "S", "M", "L")),
    *(f"ConvNeXt{size}" for size in ("Tiny", "Small", "Base", "Large", "XLarge")),
    *("InceptionV3", "InceptionResNetV2", "Xception", "VGG16", "VGG19"),
)
Recipe = Literal["fast", "paper", "fine_tune"]
_EPOCHS = {"fast": 20, "paper": 200, "fine_tune": 3}


def _architecture(text: str) -> str:
    if re.fullmatch(r".+\.py:\w+", text := text.strip()):
        return text
    names = {name.lower(): name for name in (*BUILT_IN, *APPLICATIONS)}
    if name := names.get(text.lower().removeprefix("tf.").removeprefix("keras.applications.")):
        return name
    raise ValueError(f"{text!r} is not known. {suggest(text, names.values())} Or give FILE.py:FUNCTION")


class Training(Section):
    architecture: Annotated[str, AfterValidator(_architecture)] | None = None
    """A network to train, instead of `file`: `c2f_a` to `c2f_d`, `lenet5`, `alexnet`, `nin`, `googlenet`,
    `squeezenet` or `simplenet`; a name in `keras.applications`, such as `MobileNet` or `ResNet50`; or your
    own `FILE.py:FUNCTION`."""
    weights: Annotated[Literal["imagenet"], ANY_CASE] | HubFile | None = Field(
        None, union_mode="left_to_right"
    )
    """What a `keras.applications` net starts from: `imagenet`, a weights file, or an `hf://` address. For a
    `timm:` name, the file of your own weights."""
    width: float = Field(1.0, gt=0, le=8)
    """Multiplies the channels of every layer. Of the `keras.applications` nets, only MobileNets have it."""
    recipe: Annotated[Recipe, ANY_CASE] | None = None
    """`fast`, the default: Muon, warm-up and linear decay, label smoothing. `paper`: RMSprop at 1e-4, decay
    1e-6. `fine_tune`, the default with `weights` or `file`: Adam at 1e-4, batch normalisation frozen."""
    epochs: int | None = Field(None, ge=0, le=10_000)
    """Passes over the training images. Default: 20; 200 with `paper`; 3 with `fine_tune`. With `file`, this
    turns fine-tuning on. 0 takes `weights`, or your function's model, as it is."""
    batch_size: int | None = Field(None, ge=2, le=8192)
    """Images in a training step. Default: 128, or 32 with `fine_tune`."""

    @property
    def function_file(self) -> Path | None:
        file, colon, _ = (self.architecture or "").rpartition(":")
        return Path(file).expanduser() if colon else None

    @property
    def weights_file(self) -> Path | None:
        return self.weights if isinstance(self.weights, Path) else None

    @property
    def schedule(self) -> dict[str, Any]:
        """The recipe, epochs and batch size, with their defaults."""
        recipe = self.recipe or ("fine_tune" if self.weights or not self.architecture else "fast")
        return {
            "recipe": recipe,
            "epochs": _EPOCHS[recipe] if self.epochs is None else self.epochs,
            "batch_size": self.batch_size or (32 if recipe == "fine_tune" else 128),
        }
