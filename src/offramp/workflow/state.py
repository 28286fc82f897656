"""Keep Snakemake's own state from costing a product or a rebuild, or hiding the need for one."""

import fcntl
import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from snakemake.dag import DAG
from snakemake.jobs import Job

from offramp.digests import file_digest
from offramp.workflow.publishing import read_record, rebuild_mark

RUN_LOCK = Path(".snakemake/offramp/run.lock")
METADATA = Path(".snakemake/metadata")


@cache
def protect_products() -> None:
    """Have products stay until their jobs replace them, and be out of date when their records say so.

    Snakemake has no setting for either. It deletes a job's outputs before it starts and when it fails, and
    takes any that are left as finished. It also passes over a missing product if those after it exist.
    """
    find_incomplete, decide = DAG.check_incomplete, DAG.update_needrun
    remove_outputs, clean_up = Job.remove_existing_output, Job.cleanup
    forced: set[Job] = set()

    async def note_forced(dag: DAG) -> None:
        # After this call, jobs that a kill cut short count as forced too.
        if dag.workflow.is_main_process:
            forced.update(j for j in dag.jobs if j.rule in dag.forcerules or dag.forcefiles & set(j.output))
        await find_incomplete(dag)

    async def decide_by_records(dag: DAG, *arguments: Any, **options: Any) -> None:
        ours = list(filter(_is_ours, dag.jobs))
        dag.targetjobs.update(job for job in ours if not Path(job.output[0]).exists())
        await decide(dag, *arguments, **options)
        passed = (job for job in ours if not dag.needrun(job) and not dag.finished(job))
        if dag.workflow.is_main_process and (stale := [job for job in passed if not _is_current(job)]):
            dag.forcefiles.update(job.output[0] for job in stale)
            await decide(dag)

    async def remove_only_logs(job: Job) -> None:
        if not _is_ours(job):
            return await remove_outputs(job)
        for log in job.log:
            Path(log).unlink(missing_ok=True)
        if job in forced:
            mark = rebuild_mark(Path(job.output[0]).parent)
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
        return None

    async def clean_up_others(job: Job, *arguments: Any) -> None:
        if not _is_ours(job):
            await clean_up(job, *arguments)

    DAG.check_incomplete, DAG.update_needrun = note_forced, decide_by_records
    Job.remove_existing_output, Job.cleanup = remove_only_logs, clean_up_others


def _is_ours(job: Job) -> bool:
    return "OFFRAMP_SCRIPTS" in (job.rule.shellcmd or "")


def _is_current(job: Job) -> bool:
    folder = Path(job.output[0]).parent
    inputs = {str(path.parent): file_digest(path) for path in map(Path, job.input) if path.exists()}
    due = json.loads(job.params.spec) | {"inputs": inputs}
    return due.items() <= read_record(folder).items() and not rebuild_mark(folder).exists()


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
