"""What a job shows while it runs: notes, and progress bars that do not flood a log file."""

import logging
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

NOTES = "offramp.notes"


def note(message: str, *values: object) -> None:
    """Say something on the terminal and in the log. Unlike a warning, it is not kept with the product."""
    logging.getLogger(NOTES).warning(message, *values)


def progress(title: str, unit: str, items: Iterable[Any] | None = None, **options: Any) -> tqdm:
    seconds = 1 if sys.stderr.isatty() else 60
    return tqdm(items, title, unit=unit, mininterval=seconds, miniters=1, **options)
