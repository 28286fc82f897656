"""What a job shows while it runs: notes, and progress bars that do not flood a log file.

In a quiet run the job shows nothing itself. It appends events to a file, which `offramp.terminal` follows.
"""

import io
import json
import logging
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tqdm import tqdm

NOTES = "offramp.notes"
EVENTS, JOB = "OFFRAMP_EVENTS", "OFFRAMP_JOB"
"""Environment variables: the file of events, and the path of the job's log, which names the job."""


def is_quiet() -> bool:
    return EVENTS in os.environ


def report(**event: object) -> None:
    if is_quiet():
        line = json.dumps({"job": os.environ.get(JOB), "at": time.time(), **event})
        with suppress(OSError), open(os.environ[EVENTS], "ab", buffering=0) as file:  # noqa: PTH123
            file.write(f"{line}\n".encode())


def note(message: str, *values: object) -> None:
    """Say something on the terminal and in the log. Unlike a warning, it is not kept with the product."""
    logging.getLogger(NOTES).warning(message, *values)


class Reporter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        report(text=self.format(record))


class _ReportedBar(tqdm):
    def display(self, *arguments: Any, **options: Any) -> None:
        report(done=self.n, total=self.total)


def progress(title: str, unit: str, items: Iterable[Any] | None = None, **options: Any) -> tqdm:
    if is_quiet():
        return _ReportedBar(items, mininterval=1, miniters=1, file=io.StringIO(), **options | {"delay": 0})
    seconds = 1 if sys.stderr.isatty() else 60
    return tqdm(items, title, unit=unit, mininterval=seconds, miniters=1, **options)


@contextmanager
def timed_work(work: float) -> Iterator[None]:
    """Report how long so much inference took, in the units of `work_of`. That gives this machine's pace."""
    start = time.perf_counter()
    yield
    report(work=work, seconds=time.perf_counter() - start)
