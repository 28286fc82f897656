"""Run one library function as a job.

A job's product is a folder. It appears whole, with `job.json` in it: a record of the settings, code, library
versions and inputs that made it, and of its warnings. That small file is what rules declare, so Snakemake
compares it by content.
"""

import argparse
import errno
import inspect
import json
import logging
import os
import re
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, get_origin

from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from offramp.digests import file_digest
from offramp.errors import ERROR_MARK, OfframpError
from offramp.progress import JOB, NOTES, Reporter, is_quiet, report
from offramp.workflow.gathering import gathered
from offramp.workflow.publishing import publish, read_record, work_folder, write_record
from offramp.workflow.reuse import Record, Reuse, digest_of

_FINISHING = threading.Event()


def run(
    function: Callable[..., None],
    reuse: Reuse | None = Reuse(),
    before: Callable[[Path], None] = lambda folder: None,
) -> None:
    """Call `function` with the spec's settings and the input folders, unless `reuse` keeps the product.

    It writes into `out`. If it takes `scratch`, that folder outlives a kill, until anything changes.
    `before` gets the product's folder while the earlier product is still in it.
    """
    parameters = inspect.signature(function).parameters
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("job_spec", type=json.loads)
    parser.add_argument("job_log", type=Path)
    parser.add_argument("job_outputs", type=Path, nargs="+")
    for name in [*parameters, "gathered"]:
        parser.add_argument(f"--{name}", nargs="*", type=Path, default=argparse.SUPPRESS)
    inputs = vars(parser.parse_args())
    due, log, declared = (inputs.pop(f"job_{name}") for name in ("spec", "log", "outputs"))

    arguments, folder = _typed(due["settings"], parameters), declared[0].parent
    folders = {name: [path.parent for path in records] for name, records in inputs.items()}
    folders |= gathered(folders.get("gathered", []))
    for name in folders.keys() & parameters.keys():
        takes_many = get_origin(parameters[name].annotation) is list
        arguments[name] = folders[name] if takes_many else next(iter(folders[name]), None)
    due["inputs"] = {str(path.parent): file_digest(path) for records in inputs.values() for path in records}

    _start_logging(log)
    threading.Thread(target=_end_with_parent, args=[int(os.environ["OFFRAMP_PARENT"])], daemon=True).start()
    try:
        with _working_on(folder):
            before(folder)
            if reuse:
                due |= {"revision": reuse.revision, "basis": reuse.basis(folders)}
            if reuse and (kept := reuse.kept(folder, _earlier(folder, due, parameters, reuse), due)):
                write_record(folder, kept)
                for path in declared:
                    path.touch()
            else:
                _build(function, arguments, due, folder, [p for p in declared if p.parent == folder.parent])
    except OfframpError as error:
        _fail(str(error))
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        _fail(f"The disk is full, writing {folder}. Free some space and run again.")
    except KeyboardInterrupt:
        sys.exit(130)


def _typed(settings: Record, parameters: Mapping[str, inspect.Parameter]) -> dict[str, Any]:
    return {
        name: TypeAdapter(parameters[name].annotation).validate_python(settings[name]) for name in settings
    }


def _earlier(folder: Path, due: Record, parameters: Mapping[str, inspect.Parameter], reuse: Reuse) -> Record:
    """Return the product's record. Settings that an upgrade added, dropped or respelt count as unchanged."""
    earlier = read_record(folder)
    shared = earlier.get("settings", {}).keys() & due["settings"].keys()
    with suppress(ValidationError):
        old, new = (
            _typed(reuse.comparable({name: one["settings"][name] for name in shared}), parameters)
            for one in (earlier, due)
        )
        if earlier and earlier["code"] != due["code"] and old == new:
            return earlier | {"settings": due["settings"]}
    return earlier


@contextmanager
def _working_on(folder: Path) -> Iterator[None]:
    work = work_folder(folder)
    work.mkdir(parents=True, exist_ok=True)
    with FileLock(work / "lock"):
        yield
        _clear(work)
        (work / "lock").unlink()
    with suppress(OSError):
        work.rmdir()


def _clear(work: Path, but: Path | None = None) -> None:
    for path in work.iterdir():
        if path != but and re.fullmatch("out|[0-9a-f]{64}", path.name):
            shutil.rmtree(path)


def _build(
    function: Callable[..., None], arguments: dict[str, Any], due: Record, folder: Path, beside: list[Path]
) -> None:
    work = work_folder(folder)
    out, scratch = work / "out", work / digest_of(due)
    _clear(work, but=scratch)
    out.mkdir()
    if "scratch" in inspect.signature(function).parameters:
        scratch.mkdir(exist_ok=True)
        arguments["scratch"] = scratch
    try:
        with _kept_warnings() as warnings:
            function(out=out, **arguments)
        files = sorted(path for path in out.rglob("*") if path.is_file())
        outputs = {str(path.relative_to(out)): file_digest(path) for path in files}
        publish(out, folder, due | {"outputs": outputs, "warnings": warnings}, beside, _finish_undisturbed)
    finally:
        shutil.rmtree(out)


def _finish_undisturbed() -> None:
    """Stopping between two renames would leave a bundle half old and half new."""
    _FINISHING.set()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)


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
    file = logging.FileHandler(log, "w", "utf-8", errors="backslashreplace")
    logging.basicConfig(handlers=[file], format="%(asctime)s %(message)s", force=True)
    logging.captureWarnings(True)
    os.environ[JOB] = str(log)
    if is_quiet() and file.stream:
        # Libraries in C write their banners straight to this.
        os.dup2(file.stream.fileno(), sys.stderr.fileno())
    terminal = Reporter() if is_quiet() else logging.StreamHandler()
    terminal.setLevel(logging.WARNING)
    logging.getLogger("offramp").addHandler(terminal)
    logging.getLogger("offramp").setLevel(logging.INFO)
    sys.excepthook = lambda *fault: logging.getLogger("offramp").error("Unexpected fault", exc_info=fault)


def _fail(message: str) -> None:
    if is_quiet():
        report(text=f"Error: {message}", failed=True)
    else:
        print(f"\nError: {message}\n", file=sys.stderr)
    logging.getLogger("offramp").info("%s%s", ERROR_MARK, message)
    sys.exit(1)


def _end_with_parent(parent: int) -> None:
    """Snakemake cannot stop its jobs when it is killed outright.

    The shell names the parent, which may be gone by the time that TensorFlow has been imported.
    """
    while os.getppid() == parent:
        time.sleep(0.2)
    if not _FINISHING.is_set():
        os._exit(1)
