"""One reader at a time for a meter on the host, which two boards may share."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from offramp.config.meter import Meter
from offramp.progress import note


@contextmanager
def meter_lock(meter: Meter | None, wait: bool = True) -> Iterator[None]:
    if not meter or not (meter.port or meter.host or meter.command):
        yield
        return
    identity = repr((meter.port and Path(meter.port).resolve(), meter.host, meter.tcp_port, meter.command))
    name = f"offramp-meter-{os.getuid()}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.lock"
    lock = FileLock(Path(tempfile.gettempdir(), name))
    try:
        held = lock.acquire(timeout=0)
    except Timeout:
        if not wait:
            raise
        note("Waiting for the meter: another job is reading it.")
        held = lock.acquire()
    with held:
        yield
