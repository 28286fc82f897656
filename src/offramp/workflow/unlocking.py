"""Recover from a run that was killed outright, which leaves Snakemake's locks behind."""

import fcntl
import os
from functools import cache
from pathlib import Path

RUN_LOCK = Path(".snakemake/offramp/run.lock")


@cache
def clear_dead_locks() -> None:
    """Join the live runs of this folder, and first remove Snakemake's locks if there are none.

    Every run holds a shared lock, which the kernel drops however the run ends.
    """
    RUN_LOCK.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(RUN_LOCK, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        for lock in Path(".snakemake/locks").glob("*.lock"):
            lock.unlink()
    except BlockingIOError:
        pass
    except OSError:
        # This file system has no locks, so nobody can tell. Snakemake's own stay.
        return
    fcntl.flock(descriptor, fcntl.LOCK_SH)
