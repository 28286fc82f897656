"""Digest the user's own files. Snakemake would go by their dates, and miss new bytes under an old one."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

from offramp.data.labels.tables import file_named, is_label_table, names_in
from offramp.data.walking import data_files, is_table
from offramp.digests import file_digest
from offramp.errors import OfframpError
from offramp.hub import fetch

CACHE = Path(".snakemake/offramp/digests")


@cache
def outside_digests(path: Path) -> dict[str, str]:
    """Return the digest of a file or a folder of images, with the images and weights that it refers to."""
    fetch(path)
    entry = CACHE / hashlib.sha256(os.fsencode(path.absolute())).hexdigest()
    known: dict[str, Any] = {"files": {}, "beside": []}
    with suppress(OSError, ValueError):
        known = json.loads(entry.read_bytes())
    files, names = {}, _names(path, known)
    for name, file in _files_of(path, names):
        stamp = _stamp(file)
        before = known["files"].get(name)
        files[name] = before if before and before[0] == stamp else [stamp, _digest(name, Path(file))]
    if files != known["files"] or names != known.get("names"):
        known = {"files": files, "names": names, "beside": external_weights(path)}
        CACHE.mkdir(parents=True, exist_ok=True)
        entry.write_text(json.dumps(known))
    content = json.dumps({name: digest for name, (_, digest) in files.items() if digest})
    digests = {str(path): hashlib.sha256(content.encode()).hexdigest()}
    for other in (path.parent / name for name in known["beside"]):
        fetch(other)
        digests |= outside_digests(other) if other.is_file() and other != path else {}
    return digests


def _stamp(file: os.DirEntry[str] | Path) -> str:
    status = file.stat()
    # Every write changes ctime, and no tool can set it back.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def _names(path: Path, known: dict[str, Any]) -> list[str]:
    """Return the names of the images in a table. It is parsed again only after a change."""
    if not (is_table(path.name) and path.is_file()):
        return []
    if "names" in known and known["files"].get("", [""])[0] == _stamp(path):
        return known["names"]
    try:
        return names_in(path)
    except OfframpError:
        # Its job says what is wrong with it.
        return []


def _digest(name: str, file: Path) -> str:
    """A table in a folder counts only if it may label images, so that an edit to notes reruns nothing."""
    return "" if is_table(name) and not is_label_table(file) else file_digest(file)


def _files_of(path: Path, names: list[str]) -> Sequence[tuple[str, os.DirEntry[str] | Path]]:
    if (path / "saved_model.pb").is_file():
        return [(str(file.relative_to(path)), file) for file in sorted(path.rglob("*")) if file.is_file()]
    if path.is_dir():
        return data_files(path)
    # A labels file names images that are elsewhere, so the search ends at the first that is missing.
    files = takewhile(bool, (file_named(path, name) for name in names))
    return [("", path), *((str(file), file) for file in files if file)]


def external_weights(path: Path) -> list[str]:
    if path.suffix.lower() != ".onnx" or path.is_dir():
        return []
    import onnx
    from google.protobuf.message import DecodeError

    try:
        graph = onnx.load(path, format="protobuf", load_external_data=False).graph
    except DecodeError:
        # The import job says what is wrong with it.
        return []
    tensors = [*graph.initializer, *(attribute.t for node in graph.node for attribute in node.attribute)]
    return sorted(
        {item.value for tensor in tensors for item in tensor.external_data if item.key == "location"}
    )
