"""Digest the user's own files. Snakemake would go by their dates, and miss new bytes under an old one."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from offramp.data.listing import in_table, is_table
from offramp.data.walking import data_files
from offramp.digests import file_digest
from offramp.hub import fetch
from offramp.tabular import MissingColumns

CACHE = Path(".snakemake/offramp/digests")


@cache
def outside_digests(path: Path) -> dict[str, str]:
    """Return the digest of a file or a folder of images, with the images and weights that it refers to."""
    fetch(path)
    entry = CACHE / hashlib.sha256(os.fsencode(path.absolute())).hexdigest()
    known: dict[str, Any] = {"files": {}, "beside": []}
    with suppress(OSError, ValueError):
        known = json.loads(entry.read_bytes())
    files = {}
    for name, file in _files_of(path):
        status = file.stat()
        # Every write changes ctime, and no tool can set it back.
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
        before = known["files"].get(name)
        files[name] = before if before and before[0] == stamp else [stamp, file_digest(Path(file))]
    if files != known["files"]:
        known = {"files": files, "beside": _external_weights(path)}
        CACHE.mkdir(parents=True, exist_ok=True)
        entry.write_text(json.dumps(known))
    content = json.dumps({name: digest for name, (_, digest) in files.items()})
    digests = {str(path): hashlib.sha256(content.encode()).hexdigest()}
    for other in (path.parent / name for name in known["beside"]):
        fetch(other)
        digests |= outside_digests(other) if other.is_file() and other != path else {}
    return digests


def _files_of(path: Path) -> Sequence[tuple[str, os.DirEntry[str] | Path]]:
    if (path / "saved_model.pb").is_file():
        return [(str(file.relative_to(path)), file) for file in sorted(path.rglob("*")) if file.is_file()]
    if path.is_dir():
        return data_files(path)
    files = [("", path)]
    # A labels file is a table of another kind. If this one is meant as a list, its job says what it lacks.
    with suppress(MissingColumns):
        files += [(str(item.file), item.file) for item in (in_table(path) if is_table(path) else [])]
    return files


def _external_weights(path: Path) -> list[str]:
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
