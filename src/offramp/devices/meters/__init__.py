"""Meters that the host reads. Each is a module, named for its kind, that is a `Driver`."""

import os
import re
import select
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from importlib import import_module
from typing import Protocol

from offramp.agent.sensors import SENSORS
from offramp.config.meter import Meter

Read = Callable[[], bytes]
"""Waits up to `WAIT_S` for more bytes."""
WAIT_S = 0.1


class MeterFault(Exception):
    """The readings can no longer be trusted."""


class Booting(MeterFault):
    """Harmless before the first sample."""


class Driver(Protocol):
    WHY_SILENT: str

    def covers(self, meter: Meter) -> str:
        """Say what the watts include."""

    def connect(self, meter: Meter) -> AbstractContextManager[Read]: ...

    def watts(self, line: bytes, meter: Meter) -> float | None:
        """Return None for a line that is not a whole sample."""


def driver_of(meter: Meter) -> Driver | None:
    """A meter in `agent/sensors/` has none: the agent reads it on the board."""
    return None if meter.kind in SENSORS else import_module(f"{__name__}.{meter.kind}")


def plain_watts(line: bytes) -> float | None:
    if line.startswith(b"fault: "):
        raise MeterFault(line.removeprefix(b"fault: ").decode(errors="replace"))
    return float(line) if re.fullmatch(rb"\s*\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?\s*", line) else None


def waiting_bytes(descriptor: int, when_closed: str) -> bytes:
    if not select.select([descriptor], [], [], WAIT_S)[0]:
        return b""
    with suppress(OSError):
        if data := os.read(descriptor, 4096):
            return data
    raise MeterFault(when_closed)
