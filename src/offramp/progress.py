"""Progress bars that do not flood a log file."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(title: str, unit: str, items: Iterable[Any] | None = None, **options: Any) -> tqdm:
    seconds = 1 if sys.stderr.isatty() else 60
    return tqdm(items, title, unit=unit, mininterval=seconds, miniters=1, **options)
