"""List the files of an image folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from offramp.errors import OfframpError

MAX_FILES = 2_000_000
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".avif"),
    *(".ppm", ".pgm", ".pbm", ".jp2", ".heic", ".heif"),
)


def image_files(root: Path) -> list[tuple[str, os.DirEntry[str]]]:
    """Return each image below a folder with its relative path, sorted, without what file managers leave."""
    found = []
    for item in _walk(root, "", frozenset()):
        found.append(item)
        if len(found) > MAX_FILES:
            raise OfframpError(f"{root} has over {MAX_FILES:,} images, which is the limit.")
    return sorted(found, key=lambda item: item[0])


def _walk(folder: Path, prefix: str, above: frozenset[Path]) -> Iterator[tuple[str, os.DirEntry[str]]]:
    if (real := folder.resolve()) in above:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name in ("__MACOSX", "@eaDir"):
                continue
            if entry.is_dir():
                yield from _walk(Path(entry.path), f"{prefix}{entry.name}/", above | {real})
            elif entry.name.lower().endswith(IMAGE_SUFFIXES):
                yield prefix + entry.name, entry
