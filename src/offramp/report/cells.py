"""Write figures, and a table's column of them, as text."""

import math
from collections.abc import Sequence
from statistics import median
from typing import Any

MOST_DECIMALS = 6


def points(fraction: float) -> str:
    return f"{100 * fraction:.2f} points"


def duration(seconds: float) -> str:
    return f"{1e3 * seconds:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def column_texts(values: Sequence[Any], heading: str) -> list[str]:
    """All numbers get the same decimals: three digits for the typical one, and two for the smallest."""
    sizes = [abs(value) for value in values if isinstance(value, float) and value and math.isfinite(value)]
    decimals = 4 if heading == "threshold" else 2
    if sizes and "%" not in heading and heading != "threshold":
        wanted = [
            digits - math.floor(math.log10(size)) for digits, size in ((2, median(sizes)), (1, min(sizes)))
        ]
        decimals = min(max(*wanted, 0), MOST_DECIMALS)
    return [f"{v:,.{decimals}f}" if isinstance(v, float) else "" if v is None else str(v) for v in values]
