"""Keep Snakemake's own state from costing a rebuild, or hiding the need for one."""

import fcntl
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

RUN_LOCK = Path(".snakemake/offramp/run.lock")
METADATA = Path(".snakemake/metadata")


def keep_metadata_with_results() -> None:
    """Without its metadata Snakemake misses every changed setting, so that goes wherever `results` goes."""
    kept = Path("results/.metadata")
    kept.mkdir(parents=True, exist_ok=True)
    METADATA.parent.mkdir(exist_ok=True)
    with suppress(FileExistsError):
        METADATA.symlink_to(".." / kept)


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
