"""List labelled image files, from class folders or from a CSV of paths and labels."""

import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from offramp.data.walking import IMAGE_SUFFIXES, image_files
from offramp.errors import OfframpError
from offramp.tabular import read_table

MAX_TABLE_MIB = 256
TABLE_SUFFIXES = (".csv", ".tsv")
_SPLIT_WORDS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("val", "valid", "validation", "dev"), "val"
)
_SYNONYMS = dict.fromkeys(
    ("file", "filename", "filepath", "file_name", "image", "image_path"), "path"
) | dict.fromkeys(("class", "category", "target"), "label")


class Listed(NamedTuple):
    file: Path
    split: str
    label: str


def is_listable(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in TABLE_SUFFIXES


def listed(path: Path) -> list[Listed]:
    found = _in_folders(path) if path.is_dir() else _in_table(path)
    if not found:
        raise OfframpError(
            f"{path} holds no images. They end in {', '.join(IMAGE_SUFFIXES[:8])} or the like."
        )
    return [item._replace(label=unicodedata.normalize("NFC", item.label.strip())) for item in found]


def _in_folders(root: Path) -> list[Listed]:
    paths = [relative.split("/") for relative, _ in image_files(root)]
    # An unpacked archive often wraps everything in a folder or two.
    depth = 0
    while paths and all(len(parts) > depth + 2 and parts[depth] == paths[0][depth] for parts in paths):
        depth += 1
    has_splits = any(_SPLIT_WORDS.get(parts[depth].lower()) in ("val", "test") for parts in paths)
    found = []
    for parts in paths:
        file, below = root.joinpath(*parts), parts[depth:]
        split = _SPLIT_WORDS.get(below[0].lower()) if has_splits else "train"
        if not split or len(below) < 2 + has_splits:
            layout = "train/, val/ or test/, then " * has_splits
            raise OfframpError(
                f"{file} has no class. Keep every image in {layout}a folder named for its class."
            )
        found.append(Listed(file, split, below[has_splits]))
    return found


def _in_table(path: Path) -> list[Listed]:
    found = []
    try:
        for line, cells in read_table(path, ("path", "label"), MAX_TABLE_MIB, _SYNONYMS).lines:
            file, split = path.parent / cells["path"].replace("\\", "/"), cells.get("split", "train").lower()
            if not file.is_file():
                raise OfframpError(
                    f"line {line} names {file}, which is not a file. Paths start at the CSV's folder."
                )
            if not cells["label"] or split not in _SPLIT_WORDS:
                raise OfframpError(f"line {line} needs a label, and train, val or test in any split column.")
            # Spreadsheets and pandas write 3 as 3.0.
            found.append(Listed(file, _SPLIT_WORDS[split], re.sub(r"^(\d+)[.,]0+$", r"\1", cells["label"])))
    except OfframpError as error:
        raise OfframpError(f"{path}: {error}") from error
    return found
