"""Record a meter's lines against the host's clock, and vouch for the samples of a window."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import TextIO

from offramp.config.meter import Meter
from offramp.devices.meters import Booting, MeterFault, Read, driver_of, plain_watts

MIN_SAMPLES = 10
MAX_LINE_BYTES = 4096
Sample = tuple[float, float]
"""Seconds on the host's monotonic clock, and watts."""


class Recording:
    def __init__(self, meter: Meter, log: TextIO) -> None:
        self.meter, self.log, self._driver = meter, log, driver_of(meter)
        self.covers = self._driver.covers(meter) if self._driver else ""
        """What the watts include. For a sensor on the board, the agent says."""
        self.samples: list[Sample] = []
        self.rejected = 0
        self._fault: str | None = None
        self._lines, self._booted = 0, 0.0

    def add(self, arrival: float, line: bytes) -> None:
        self.log.write(f"{arrival:.4f}\t{line.decode('latin-1').encode('unicode_escape').decode()}\n")
        self._lines += 1
        try:
            watts = self._driver.watts(line, self.meter) if self._driver else plain_watts(line)
        except MeterFault as fault:
            if isinstance(fault, Booting) and not self.samples:
                self._booted = arrival
            else:
                self._fault = str(fault)
            return
        if watts is None:
            self.rejected += 1
        # The first line may have lost its start.
        elif self._lines > 1:
            self.samples.append((arrival, watts))

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Read a meter that is attached to the host, in the background."""
        assert self._driver
        done = threading.Event()

        def follow(read: Read) -> None:
            pending = b""
            try:
                while not done.is_set():
                    *lines, pending = re.split(rb"[\r\n]", pending[-MAX_LINE_BYTES:] + read())
                    for line in filter(None, lines):
                        self.add(time.monotonic(), line)
            except MeterFault as fault:
                self._fault = str(fault)
            except OSError as error:
                self._fault = f"reading failed ({error}). Check that the meter is still plugged in"

        with self._driver.connect(self.meter) as read:
            thread = threading.Thread(target=follow, args=[read], daemon=True)
            thread.start()
            try:
                yield
            finally:
                done.set()
                thread.join()

    def wait_for(self, count: int, seconds: float = 0) -> tuple[float, float]:
        """Wait for `count` more samples and at least `seconds`. Return when that began and ended."""
        start, first = time.monotonic(), len(self.samples)
        while len(self.samples) < first + count or time.monotonic() < start + seconds:
            time.sleep(0.02)
            latest = self.samples[-1][0] if self.samples[first:] else max(start, self._booted)
            self.check([(latest, 1), *self.samples[first:][-1:]], latest, time.monotonic())
        return start, time.monotonic()

    def window(self, start: float, stop: float) -> tuple[list[Sample], list[Sample]]:
        """Return a window's samples, and those of them that count: the ones clear of its edges."""
        whole = [sample for sample in self.samples if start <= sample[0] <= stop]
        self.check(whole, start, stop)
        kept = [
            sample for sample in whole if start + self.meter.trim_s <= sample[0] <= stop - self.meter.trim_s
        ]
        if len(kept) < MIN_SAMPLES:
            raise MeterFault(
                f"only {len(kept)} samples in {stop - start:.1f} s, and {MIN_SAMPLES} are needed; "
                f"{self.rejected} lines were unreadable. Check the cable, or raise samples"
            )
        return whole, kept

    def check(self, samples: list[Sample], start: float, stop: float) -> None:
        if self._fault:
            raise MeterFault(self._fault)
        times = [start, *(arrival for arrival, _ in samples), stop]
        if max(later - earlier for earlier, later in pairwise(times)) > self.meter.silence_s:
            why = self._driver.WHY_SILENT if self._driver else "The sensor has stopped"
            raise MeterFault(
                f"no samples for {self.meter.silence_s:g} s ({self.rejected} lines unreadable). {why}"
            )
        if any(watts == 0 for _, watts in samples):
            raise MeterFault(
                "it reads 0 W. Its output is off or over its range, or the board is fed from elsewhere"
            )
