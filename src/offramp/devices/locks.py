"""One reader at a time for a meter on the host, which two boards may share."""

import hashlib
import os
import tempfile
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock

from offramp.config.meter import Meter


def meter_lock(meter: Meter | None, timeout_s: float = -1) -> AbstractContextManager[Any]:
    if not meter or not (meter.port or meter.host or meter.command):
        return nullcontext()
    identity = repr((meter.port and Path(meter.port).resolve(), meter.host, meter.tcp_port, meter.command))
    name = f"offramp-meter-{os.getuid()}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.lock"
    return FileLock(Path(tempfile.gettempdir(), name), timeout_s)
