"""Write figures, and a table's column of them, as text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

MOST_DECIMALS = 6


@dataclass(frozen=True)
class Estimate:
    """A fraction that was counted on test images, and its 95% interval. Tables give it in percent."""

    value: float
    low: float
    high: float

    @property
    def interval(self) -> str:
        return f"{100 * self.low:z.1f} to {100 * self.high:z.1f}"

    @property
    def in_words(self) -> str:
        return f"{self}% ({self.interval})"

    def __str__(self) -> str:
        return f"{100 * self.value:z.2f}"


def points(fraction: float) -> str:
    return f"{100 * fraction:.2f} points"


def duration(seconds: float) -> str:
    return f"{1e3 * seconds:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def column_texts(rows: Sequence[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(rows, dtype=object).apply(_texts)


def _texts(column: pd.Series) -> pd.Series:
    """All numbers get the same decimals: three digits for the typical one, and two for the smallest."""
    is_float = column.map(lambda value: isinstance(value, float))
    sizes = column[is_float].astype(float).abs()
    sizes = sizes[sizes.between(0, math.inf, inclusive="neither")]
    decimals = 4 if column.name == "threshold" else 2
    if len(sizes) and "%" not in column.name and column.name != "threshold":
        wanted = [
            digits - math.floor(math.log10(size)) for digits, size in ((2, sizes.median()), (1, sizes.min()))
        ]
        decimals = min(max(*wanted, 0), MOST_DECIMALS)
    return column.fillna("").map(lambda v: f"{v:,.{decimals}f}" if isinstance(v, float) else str(v))
