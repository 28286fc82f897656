"""Where the coarse models go, and how hard they are trained."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from offramp.config.section import ANY_CASE, ONE_OR_MORE, File, Section

Effort = Annotated[Literal["quick", "full"], ANY_CASE]
HeadKind = Literal["dense", "conv", "linear"]
MOST_RUNGS = 4
EXIT_WORDS = ("auto", "blocks", "none")


def _exits(value: Any) -> Any:
    if value is None or value is False or value == []:
        return "none"
    if isinstance(value, str):
        return value.lower() if value.lower() in EXIT_WORDS else [value]
    return value


Exits = Annotated[Literal["auto", "blocks", "none"] | list[str], BeforeValidator(_exits)]


class Conditional(Section):
    threshold: float = Field(0.7, gt=0, lt=1)
    """A training image stops at a head if exactly one class score reaches this."""
    gain_test: bool = True
    """Keep only the heads that save more operations than they cost."""


def _switch(value: Any) -> Any:
    return {} if value is True else None if value is False else value


class Heads(Section):
    kind: Annotated[HeadKind, ANY_CASE] | None = None
    """`dense`: pooling and two dense layers, as in the C2F paper; the default for its nets. `conv`: two to
    four convolutions, with about 7% of the operations that the exit saves; the default for all others.
    `linear`: pooling and one dense layer."""
    hidden: int = Field(128, ge=8, le=4096)
    """Units in a dense head's hidden layer."""
    steps: int | None = Field(None, ge=1)
    """Training steps for each head. Default: set by `effort`."""
    conditional: Annotated[Conditional | None, BeforeValidator(_switch)] = None
    """`true`, or these keys, for Conditional Deep Learning: linear heads with an independent score for each
    class, each trained on the images that reach it. Use it with `confidence: one_class`."""


class Joint(Section):
    """The part of a model's settings that integrated training depends on."""

    exits: Exits
    kind: HeadKind
    hidden: int


Fractions = Annotated[
    list[Annotated[float, Field(gt=0, lt=1)]],
    ONE_OR_MORE,
    Field(max_length=6),
    AfterValidator(lambda values: sorted(set(values))),
]


class Scouts(Section):
    sizes: Fractions = Field([0.03, 0.12])
    """A small net for each entry, trained from scratch, with that fraction of the model's operations. On
    fewer than 20,000 photos, they are trained only if this key is given."""
    resolutions: Fractions = Field([0.4, 0.6, 0.7])
    """For photos: the fractions of its input's side at which copies of the model are tried."""
    pretrained: bool | File = Field(True, union_mode="left_to_right")
    """For photos: also try small ImageNet nets, which are downloaded once. Or a folder with their weights."""
    steps: int | None = Field(None, ge=1)
    """Training steps for each scout. Default: set by `effort`."""

    @property
    def fine_tuned(self) -> list[int]:
        """The rungs of the ladder of pretrained nets and copies. Some may stay empty."""
        return list(range(1, 1 + (MOST_RUNGS if self.pretrained else min(len(self.resolutions), MOST_RUNGS))))
