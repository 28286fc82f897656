"""Levels: the pieces that a plan is made of."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from offramp.stored import read_json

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


def read_levels(folders: Iterable[Path]) -> dict[str, Level]:
    records = (record for folder in folders for record in read_json(folder / "levels.json")["levels"])
    return {record["name"]: Level(**record) for record in records}
