"""Put a finished product in its place, and remove only what offramp wrote there.

A file is offramp's while it has the digest that was recorded for it. The user's files stay where they are,
unless a new file needs the name.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from offramp.digests import file_digest
from offramp.progress import note
from offramp.stored import write_json

RECORD = "job.json"
WRITTEN = Path(".snakemake/offramp/written")
"""The digests of each product's files, for when its record is deleted or a kill comes before it."""


def work_folder(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.work")


def rebuild_mark(folder: Path) -> Path:
    """While this file exists, the product is out of date whatever its record says."""
    return work_folder(folder) / "rebuild"


def read_record(folder: Path) -> dict[str, Any]:
    """Return a product's record, or nothing if there is none or the file is not one."""
    with suppress(OSError, ValueError):
        record = json.loads((folder / RECORD).read_bytes())
        if isinstance(record, dict) and {"settings", "code", "inputs", "outputs"} <= record.keys():
            return {key: value for key, value in record.items() if key != "format_version"}
    return {}


def write_record(folder: Path, record: dict[str, Any]) -> None:
    write_json(_staged(folder / RECORD), record)
    _staged(folder / RECORD).replace(folder / RECORD)


def is_intact(folder: Path, outputs: Mapping[str, str]) -> bool:
    return all((folder / name).is_file() and file_digest(folder / name) == outputs[name] for name in outputs)


def publish(
    out: Path,
    folder: Path,
    record: dict[str, Any],
    beside: Sequence[Path],
    before_changes: Callable[[], None],
) -> None:
    """Move the record's outputs from `out` into `folder`. `beside` are copies of some, next to the folder.

    All that is slow comes before `before_changes` is called. After it, files are only renamed and removed.
    """

    def places(outputs: Mapping[str, str]) -> set[tuple[str, str]]:
        copies = {(str(path), outputs[path.name]) for path in beside if path.name in outputs}
        return copies | {(str(folder / name), digest) for name, digest in outputs.items()}

    earlier, new = read_record(folder), places(record["outputs"])
    ledger = WRITTEN / hashlib.sha256(os.fsencode(folder)).hexdigest()
    written = new | places(earlier.get("outputs", {}))
    with suppress(OSError, ValueError):
        written |= set(map(tuple, json.loads(ledger.read_bytes())))
    ours = {
        path
        for path in {Path(name) for name, _ in written}
        if path.is_file()
        and not any(step.is_symlink() for step in (path, *_folders_above(path, folder)))
        and (str(path), file_digest(path)) in written
    }
    WRITTEN.mkdir(parents=True, exist_ok=True)
    ledger.write_text(json.dumps(sorted(written)))
    for path in beside:
        shutil.copyfile(out / path.name, _staged(path))
    sources = {folder / name: out / name for name in record["outputs"]}
    sources |= {path: _staged(path) for path in beside}

    before_changes()
    rebuild_mark(folder).touch()
    folder.mkdir(exist_ok=True)
    for path in ours - sources.keys():
        path.unlink()
        for parent in _folders_above(path, folder):
            with suppress(OSError):
                parent.rmdir()
    for path, source in sources.items():
        for parent in reversed(_folders_above(path, folder)):
            if parent.is_symlink() or not parent.is_dir():
                _set_aside(parent)
                parent.mkdir()
        # The folder may be a link to another disk, to which this copies.
        shutil.move(source, _staged(path))
    for path in sources:
        if path not in ours:
            _set_aside(path)
        _staged(path).replace(path)
    if not earlier:
        _set_aside(folder / RECORD)
    write_record(folder, record)
    rebuild_mark(folder).unlink()
    ledger.write_text(json.dumps(sorted(new)))


def _staged(path: Path) -> Path:
    return path.with_name(f".{path.name}.offramp-new")


def _folders_above(path: Path, top: Path) -> list[Path]:
    return [parent for parent in path.parents if top in parent.parents]


def _set_aside(path: Path) -> None:
    if os.path.lexists(path):
        names = (path.with_name(f"{path.stem}.kept-{number}{path.suffix}") for number in count(1))
        kept = path.rename(next(name for name in names if not os.path.lexists(name)))
        note("%s is not as offramp wrote it, so it is kept as %s.", path, kept.name)
