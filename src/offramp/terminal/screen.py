"""One status line, with messages above it.

A terminal gets the line redrawn in place. A pipe or a file gets a new line now and then, and dots in between.
"""

import logging
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TextIO

from offramp.progress import EVENTS

TICK_S, DOT_S, LINE_S = 0.5, 10, 60
MOST_LINES = 15
"""In a long run, a pipe's lines come further apart, so that there are about this many."""
_BAR_WIDTH = 20


@dataclass(frozen=True)
class Status:
    stage: str
    done: float | None = None
    """From 0 to 1."""
    left_s: float | None = None
    scope: str = ""
    """What `left_s` counts, if not the whole run."""


def duration(seconds: float) -> str:
    """Round it to about the precision of an estimate."""
    if seconds < 60:
        return f"{max(round(seconds), 1)} s"
    if seconds < 295:
        minutes, rest = divmod(10 * round(seconds / 10), 60)
        return f"{minutes} min {rest} s" if rest else f"{minutes} min"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


class Screen:
    def __init__(self, stream: TextIO, clock: Callable[[], float] = time.monotonic) -> None:
        self._stream, self._clock, self._lock = stream, clock, threading.RLock()
        self._redraws = stream.isatty() and os.environ.get("TERM") != "dumb"
        self._started = self._line_at = self._written_at = clock()
        self._is_open, self._shown = False, Status("")

    def say(self, text: str) -> None:
        with self._lock:
            self.close_line()
            self._write(f"{text}\n")

    def close_line(self) -> None:
        with self._lock:
            if self._is_open:
                self._is_open = False
                self._write("\r\x1b[K" if self._redraws else "\n")

    def show(self, status: Status) -> None:
        with self._lock:
            now = self._clock()
            if self._redraws:
                self._is_open = True
                self._write(f"\r{self._text(status)[: shutil.get_terminal_size().columns - 1]}\x1b[K")
            elif self._needs_a_line(status, now):
                self.close_line()
                self._is_open, self._shown, self._line_at = True, status, now
                self._write(f"{self._text(status)} ")
            elif now - self._written_at >= DOT_S:
                self._write(".")

    def _needs_a_line(self, status: Status, now: float) -> bool:
        is_news = status.stage != self._shown.stage or (status.left_s is None) != (self._shown.left_s is None)
        spacing = max(LINE_S, (now - self._started + (status.left_s or 0)) / MOST_LINES)
        is_silent = not self._is_open and now - self._written_at >= DOT_S
        return is_silent or now - self._line_at >= (DOT_S * bool(self._shown.stage) if is_news else spacing)

    def _text(self, status: Status) -> str:
        minutes, seconds = divmod(int(self._clock() - self._started), 60)
        parts = [f"{minutes:2}:{seconds:02}"]
        if status.done is not None:
            parts.append(f"[{'#' * int(status.done * _BAR_WIDTH):-<{_BAR_WIDTH}}]")
        left = "" if status.left_s is None else f", about {duration(status.left_s)} left{status.scope}"
        return " ".join([*parts, status.stage + left])

    def _write(self, text: str) -> None:
        self._written_at = self._clock()
        # The work goes on if nobody reads.
        with suppress(OSError):
            self._stream.write(text)
            self._stream.flush()


class _Sayer(logging.Handler):
    def __init__(self, screen: Screen) -> None:
        super().__init__(logging.WARNING)
        self._screen = screen

    def emit(self, record: logging.LogRecord) -> None:
        self._screen.say(record.getMessage())


@contextmanager
def ticking(screen: Screen, status: Callable[[], Status]) -> Iterator[None]:
    """Keep the status fresh, and put this process's own warnings above it."""
    stop, sayer = threading.Event(), _Sayer(screen)

    def tick() -> None:
        while not stop.wait(TICK_S):
            screen.show(status())

    (thread := threading.Thread(target=tick, daemon=True)).start()
    logging.getLogger("offramp").addHandler(sayer)
    try:
        yield
    finally:
        stop.set()
        thread.join()
        logging.getLogger("offramp").removeHandler(sayer)
        screen.close_line()


@contextmanager
def working() -> Iterator[Callable[[str], None]]:
    """For work in this process. It gives a function that names the stage."""
    os.environ.update({EVENTS: os.devnull, "TF_CPP_MIN_LOG_LEVEL": "3"})
    os.environ.setdefault("OMP_NUM_THREADS", str(len(os.sched_getaffinity(0))))
    stages = ["Starting"]
    with ticking(Screen(sys.stderr), lambda: Status(stages[-1])):
        yield stages.append
