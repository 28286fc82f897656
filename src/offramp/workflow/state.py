"""Keep Snakemake's own state from costing a rebuild, or hiding the need for one."""

import fcntl
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from snakemake.dag import DAG

RUN_LOCK = Path(".snakemake/offramp/run.lock")
METADATA = Path(".snakemake/metadata")


@cache
def rebuild_missing_products() -> None:
    """Snakemake passes over a missing product if those after it exist, as they do when its rebuild failed.

    They would then stay stale for good. It has no setting for this, so such jobs are made targets.
    """
    decide = DAG.update_needrun

    async def with_missing_as_targets(dag: DAG, *arguments: Any, **options: Any) -> None:
        ours = (job for job in dag.jobs if job.output and job.output[0].endswith("/job.json"))
        dag.targetjobs.update(job for job in ours if not Path(job.output[0]).exists())
        await decide(dag, *arguments, **options)

    DAG.update_needrun = with_missing_as_targets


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
