"""Versioned JSON: how every stored format is written and opened."""

import json
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from offramp.errors import OfframpError

FORMAT_VERSION = 1


def write_json(path: Path, content: dict[str, Any]) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **content}, indent=1, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8")


def read_json(path: Path) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(path.read_bytes())
    version = content.pop("format_version")
    if version > FORMAT_VERSION:
        raise OfframpError(
            f"{path} has format version {version}, and this offramp reads up to {FORMAT_VERSION}. "
            "Upgrade offramp."
        )
    return content


def read_as[Kind](kind: type[Kind], path: Path) -> Kind:
    """Open a dataclass that was written with `asdict`."""
    return TypeAdapter(kind).validate_python(read_json(path))
