"""How a built-in architecture is trained."""

from typing import Annotated, Literal

from pydantic import Field

from offramp.config.section import ANY_CASE, Section

Architecture = Literal[
    "c2f_a",
    "c2f_b",
    "c2f_c",
    "c2f_d",
    "lenet5",
    "alexnet",
    "nin",
    "googlenet",
    "squeezenet",
    "simplenet",
    "resnet50",
    "mobilenet",
]


class Training(Section):
    architecture: Annotated[Architecture, ANY_CASE] | None = None
    """A built-in network to train, instead of `file`."""
    width: float = Field(1.0, gt=0, le=8)
    """Multiplies the channels of every layer."""
    recipe: Annotated[Literal["fast", "paper"], ANY_CASE] = "fast"
    """`fast`: Muon, warm-up and linear decay, label smoothing. `paper`: RMSprop at 1e-4, decay 1e-6."""
    epochs: int | None = Field(None, ge=1, le=10_000)
    """Passes over the training images. Default: 20, or 200 with the paper's recipe."""
    batch_size: int = Field(128, ge=2, le=8192)
    """Images in a training step."""
