"""Decide whether a job that is due can keep its earlier product."""

import hashlib
import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from offramp.progress import note
from offramp.workflow.publishing import RECORD, is_intact, read_record, rebuild_mark

Record = dict[str, Any]
Folders = Mapping[str, list[Path]]


def digest_of(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def rebuild_command(folder: Path) -> str:
    return f"offramp run --forcerun {shlex.quote(str(folder / RECORD))}"


@dataclass(frozen=True)
class Reuse:
    """A product is kept while its settings, the user's files, its inputs' content and its code are the same.

    One with a `revision` is costly, and is also kept when only offramp or its libraries have changed.
    Raise that number with any change that makes earlier products wrong or unreadable.
    """

    revision: int | None = None

    def comparable(self, settings: Record) -> Record:
        """Return settings in one form for all versions of offramp that read the same config."""
        return settings

    def basis(self, inputs: Folders) -> Any:
        """Sum up what the job reads from its inputs."""
        return digest_of(
            {str(path): read_record(path)["outputs"] for paths in inputs.values() for path in paths}
        )

    def carried_over(self, folder: Path, earlier: Record, basis: Any) -> Record | None:
        """Return what the new record takes from the earlier one, or None if the inputs have changed."""
        return {"warnings": earlier["warnings"]} if earlier["basis"] == basis else None

    def kept(self, folder: Path, earlier: Record, due: Record) -> Record | None:
        """Return the new record of the earlier product, or None if the job must make it again."""
        made_by = earlier.get("made_by") or _maker(earlier)
        same = ("settings", "files", "libraries", "revision")
        if "basis" not in earlier or any(earlier.get(key) != due.get(key) for key in same):
            return None
        if rebuild_mark(folder).exists() or (self.revision is None and made_by != _maker(due)):
            return None
        if not is_intact(folder, earlier["outputs"]):
            return None
        if (carried := self.carried_over(folder, earlier, due["basis"])) is None:
            return None
        record = due | {"outputs": earlier["outputs"]} | carried
        if made_by == _maker(due):
            return record
        note("Keeping %s from before the upgrade. To make it again: %s", folder, rebuild_command(folder))
        return record | {"made_by": made_by}


def _maker(record: Record) -> Record:
    return {key: record.get(key) for key in ("code", "versions")}
