"""Where the coarse models go, and how hard they are trained."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from offramp.config.section import ANY_CASE, Section

Effort = Annotated[Literal["quick", "full"], ANY_CASE]
HeadKind = Literal["dense", "conv", "linear"]
EXIT_WORDS = ("auto", "blocks", "none")


def _exits(value: Any) -> Any:
    if value is None or value is False or value == []:
        return "none"
    if isinstance(value, str):
        return value.lower() if value.lower() in EXIT_WORDS else [value]
    return value


Exits = Annotated[Literal["auto", "blocks", "none"] | list[str], BeforeValidator(_exits)]


class Heads(Section):
    kind: Annotated[HeadKind, ANY_CASE] | None = None
    """`dense`: pooling and two dense layers, as in the C2F paper; the default for its nets. `conv`: two
    small convolutions first; the default for all others. `linear`: pooling and one dense layer."""
    hidden: int = Field(128, ge=8, le=4096)
    """Units in a dense head's hidden layer."""
    steps: int | None = Field(None, ge=1)
    """Training steps for each head. Default: set by `effort`."""


class Scouts(Section):
    sizes: list[Annotated[float, Field(gt=0, lt=1)]] = Field([0.03, 0.12], max_length=6)
    """A scout for each entry, with that fraction of the model's operations."""
    steps: int | None = Field(None, ge=1)
    """Training steps for each scout. Default: set by `effort`."""
