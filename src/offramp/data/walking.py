"""List the files of a data set's folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from offramp.errors import OfframpError

MAX_FILES = 2_000_000
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".avif"),
    *(".ppm", ".pgm", ".pbm", ".jp2", ".heic", ".heif"),
)
VIDEO_SUFFIXES = (
    ".mp4",
    ".mov",
    ".avi",
    ".mkv",
    ".webm",
    ".m4v",
    ".mpg",
    ".mpeg",
    ".h264",
    ".mjpeg",
    ".mjpg",
)
IDX_FILE = re.compile(r".*?(train|t10k|test)[-_](images|labels)[-.]idx\d[-.]ubyte(?:\.gz)?")
CIFAR_FILE = re.compile(
    r"(data_batch_\d|test_batch|train|test|meta|batches\.meta|fine_label_names)(\.bin|\.txt)?"
)
TABLE_SUFFIXES = (".csv", ".tsv")
TINY_IMAGENET_LABELS = "val_annotations.txt"


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def is_video(name: str) -> bool:
    return name.lower().endswith(VIDEO_SUFFIXES)


def is_table(name: str) -> bool:
    return name.lower().endswith(TABLE_SUFFIXES)


def _is_data(name: str) -> bool:
    return (
        bool(is_image(name) or is_table(name) or IDX_FILE.fullmatch(name) or CIFAR_FILE.fullmatch(name))
        or is_video(name)
        or name == TINY_IMAGENET_LABELS
    )


def data_files(root: Path) -> list[tuple[str, os.DirEntry[str]]]:
    """Return the images, videos, tables and files of known layouts in a folder, sorted by relative path."""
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
            if entry.is_symlink() and not (link := Path(entry)).exists():
                raise OfframpError(
                    f"{link} is a link to {link.readlink()}, which is not there. Restore that, or "
                    "remove the link."
                )
            if entry.is_dir():
                yield from _walk(Path(entry.path), f"{prefix}{entry.name}/", above | {real})
            elif _is_data(entry.name):
                yield prefix + entry.name, entry
