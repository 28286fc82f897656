"""Uploaded files, named by their content."""

from __future__ import annotations

import base64
import re
import shutil
import time
from pathlib import Path

KEEP_S = 14 * 24 * 3600
SPARE_BYTES = 32 * 2**20
UPLOADED = re.compile(r"[0-9a-f]{64}(\.\w+)?(\.partial)?")
"""Any other file in the folder is the user's."""


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self._in_use: set[str] = set()

    def missing(self, sizes: dict[str, int]) -> list[str]:
        """Return the files to upload, and make room for them by dropping the least recently used."""
        self._in_use.update(sizes)
        absent = [name for name in sizes if not (self.folder / name).exists()]
        for name in set(sizes).difference(absent):
            (self.folder / name).touch()
        needed = sum(sizes[name] for name in absent) + SPARE_BYTES
        uploads = [path for path in self.folder.iterdir() if UPLOADED.fullmatch(path.name) and path.is_file()]
        for used, path in sorted((path.stat().st_mtime, path) for path in uploads):
            cramped = shutil.disk_usage(self.folder).free < needed
            if path.name not in self._in_use and (cramped or time.time() - used > KEEP_S):
                path.unlink()
        return absent

    def put(self, name: str, offset: int, data: str, last: bool) -> None:
        partial = self.folder / f"{name}.partial"
        with partial.open("ab" if offset else "wb") as file:
            file.write(base64.b64decode(data))
        if last:
            partial.replace(self.folder / name)
