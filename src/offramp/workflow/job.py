"""Run one library function as a job.

A job's product is a folder. It appears whole, with `job.json` in it: a record of the settings, code, library
versions and inputs that made it, and of its warnings. That small file is what rules declare, so Snakemake
compares it by content.
"""

import argparse
import errno
import hashlib
import inspect
import json
import logging
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_origin

from filelock import FileLock
from pydantic import TypeAdapter

from offramp.digests import file_digest
from offramp.errors import ERROR_MARK, OfframpError
from offramp.progress import NOTES
from offramp.stored import write_json
from offramp.workflow.gathering import gathered

RECORD = "job.json"


def run(function: Callable[..., None], beside: Sequence[str] = ()) -> None:
    """Call `function` with the spec's settings and the input folders.

    It writes into `out`. If it takes `scratch`, that folder outlives a kill, until anything changes.
    The files named in `beside` are also put next to the folder.
    """
    parameters = inspect.signature(function).parameters
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("job_spec", type=json.loads)
    parser.add_argument("job_log", type=Path)
    parser.add_argument("job_record", type=Path)
    for name in [*parameters, "gathered"]:
        parser.add_argument(f"--{name}", nargs="*", type=Path, default=argparse.SUPPRESS)
    inputs = vars(parser.parse_args())
    spec, log, record = (inputs.pop(f"job_{name}") for name in ("spec", "log", "record"))

    arguments = {
        k: TypeAdapter(parameters[k].annotation).validate_python(v) for k, v in spec["settings"].items()
    }
    folders = {name: [path.parent for path in records] for name, records in inputs.items()}
    folders |= gathered(folders.get("gathered", []))
    for name in folders.keys() & parameters.keys():
        takes_many = get_origin(parameters[name].annotation) is list
        arguments[name] = folders[name] if takes_many else next(iter(folders[name]), None)
    spec["inputs"] = {str(path.parent): file_digest(path) for records in inputs.values() for path in records}

    _start_logging(log)
    threading.Thread(target=_end_with_parent, args=[int(os.environ["OFFRAMP_PARENT"])], daemon=True).start()
    try:
        _build(function, arguments, spec, record.parent)
        for name in beside:
            Path(shutil.copy(record.with_name(name), record.with_name("partial"))).replace(
                record.parents[1] / name
            )
    except OfframpError as error:
        _fail(str(error))
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        _fail(f"The disk is full, writing {record.parent}. Free some space and run again.")
    except KeyboardInterrupt:
        sys.exit(130)


def _build(
    function: Callable[..., None], arguments: dict[str, Any], spec: dict[str, Any], folder: Path
) -> None:
    work = folder.with_name(f".{folder.name}.work")
    out, scratch = work / "out", work / hashlib.sha256(json.dumps(spec, sort_keys=True).encode()).hexdigest()
    work.mkdir(parents=True, exist_ok=True)
    with FileLock(work / "lock"):
        for stale in (path for path in work.iterdir() if path.is_dir() and path != scratch):
            shutil.rmtree(stale)
        out.mkdir()
        if "scratch" in inspect.signature(function).parameters:
            scratch.mkdir(exist_ok=True)
            arguments["scratch"] = scratch
        try:
            with _kept_warnings() as warnings:
                function(out=out, **arguments)
            files = sorted(path for path in out.rglob("*") if path.is_file())
            outputs = {str(path.relative_to(out)): file_digest(path) for path in files}
            write_json(out / RECORD, spec | {"outputs": outputs, "warnings": warnings})
        except BaseException:
            shutil.rmtree(out)
            raise
        if folder.exists():
            folder.rename(work / "old")
        out.rename(folder)
    shutil.rmtree(work)


@contextmanager
def _kept_warnings() -> Iterator[list[str]]:
    """Collect the texts of offramp's own warnings, each once. Notes are left out."""
    texts: list[str] = []

    class Keeper(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.name != NOTES and record.getMessage() not in texts:
                texts.append(record.getMessage())

    keeper = Keeper(logging.WARNING)
    logging.getLogger("offramp").addHandler(keeper)
    try:
        yield texts
    finally:
        logging.getLogger("offramp").removeHandler(keeper)


def _start_logging(log: Path) -> None:
    """offramp's warnings and notes reach the terminal. The rest, and what libraries say, go to the log."""
    logging.basicConfig(
        filename=log, filemode="w", encoding="utf-8", format="%(asctime)s %(message)s", force=True
    )
    logging.captureWarnings(True)
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.WARNING)
    logging.getLogger("offramp").addHandler(terminal)
    logging.getLogger("offramp").setLevel(logging.INFO)
    sys.excepthook = lambda *fault: logging.getLogger("offramp").error("Unexpected fault", exc_info=fault)


def _fail(message: str) -> None:
    print(f"\nError: {message}\n", file=sys.stderr)
    logging.getLogger("offramp").info("%s%s", ERROR_MARK, message)
    sys.exit(1)


def _end_with_parent(parent: int) -> None:
    """Snakemake cannot stop its jobs when it is killed outright.

    The shell names the parent, which may be gone by the time that TensorFlow has been imported.
    """
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
