"""Levels: the pieces that a plan is made of."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from offramp.stored import read_as

FLOAT_TWIN = "/fp32"
"""Ends the name of a level that stays in float among INT8 ones."""


@dataclass(frozen=True)
class Level:
    """`name` is the model's own for the whole model, else like `net/exit1` or `net/scout2`."""

    name: str
    model: str
    kind: Literal["exit", "scout", "whole"]
    trunk: str
    """Levels on one trunk share their layers, so a deeper one resumes where another stopped."""
    depth: int
    macs: int
    """Multiply-accumulates from the image to this level's logits."""
    head_macs: int = 0
    pooling: float = 1.0
    """How many features an exit has for each that its head takes."""


@dataclass(frozen=True)
class Quantisation:
    variant: str
    error: float
    """How far the logits are from the float ones, relative to their spread."""
    narrow_error: float | None = None
    """The same with 7-bit weights."""
    refused: str | None = None
    """Why it is never measured or deployed."""


@dataclass(frozen=True)
class LevelSet:
    """levels.json: one model's levels in one precision."""

    model: str
    precision: str
    classes: list[str]
    levels: list[Level]
    trunks: dict[str, str]
    """Each one's file. Its output `depth` gives the logits of the level at that depth."""
    narrow_trunks: dict[str, str] = field(default_factory=dict)
    """The same with 7-bit weights."""
    quantisation: dict[str, Quantisation] = field(default_factory=dict)
    credits: dict[str, str] = field(default_factory=dict)
    framing: dict[str, Any] | None = None
    """How a bundle fits a frame."""

    @property
    def refused(self) -> dict[str, str]:
        return {trunk: result.refused for trunk, result in self.quantisation.items() if result.refused}


def read_level_set(folder: Path) -> LevelSet:
    return read_as(LevelSet, folder / "levels.json")
