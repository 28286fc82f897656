"""Digest the user's own files. Snakemake would go by their dates, and miss new bytes under an old one."""

import hashlib
import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from offramp.digests import file_digest

CACHE = Path(".snakemake/offramp/digests")


@cache
def outside_digests(path: Path) -> dict[str, str]:
    """Return the digest of a file, and of each file of weights that it refers to."""
    status = path.stat()
    # Every write changes ctime, and no tool can set it back.
    stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
    entry = CACHE / hashlib.sha256(os.fsencode(path.absolute())).hexdigest()
    known = {}
    with suppress(OSError, ValueError):
        known = json.loads(entry.read_bytes())
    if known.get("stamp") != stamp:
        known = {"stamp": stamp, "digest": file_digest(path), "beside": _external_weights(path)}
        CACHE.mkdir(parents=True, exist_ok=True)
        entry.write_text(json.dumps(known))
    digests = {str(path): known["digest"]}
    for other in (path.parent / name for name in known["beside"]):
        digests |= outside_digests(other) if other.is_file() and other != path else {}
    return digests


def _external_weights(path: Path) -> list[str]:
    if path.suffix.lower() != ".onnx":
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
