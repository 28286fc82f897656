"""List labelled image files, from class folders or from a CSV of paths and labels."""

import csv
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from offramp.data.walking import IMAGE_SUFFIXES, TINY_IMAGENET_LABELS, data_files, is_image
from offramp.errors import OfframpError, about
from offramp.tabular import MissingColumns, read_table, read_text

MAX_TABLE_MIB = 256
TABLE_SUFFIXES = (".csv", ".tsv")
_SPLIT_WORDS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("val", "valid", "validation", "dev"), "val"
)
_SYNONYMS = dict.fromkeys(
    ("file", "filename", "filepath", "file_name", "image", "image_path"), "path"
) | dict.fromkeys(("class", "category", "target"), "label")
_SPACED = re.compile(rf"(?i)([^\t;,]+?(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})) +([^\t;, ].*)")


class Listed(NamedTuple):
    file: Path
    split: str
    label: str
    group: str = ""


def is_table(path: Path) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES and path.is_file()


def listed(path: Path, labels: Path | None = None, group: str | None = None) -> list[Listed]:
    found = in_table(path, group) if is_table(path) else _in_folders(path, labels)
    if not found:
        raise OfframpError(
            f"{path} holds no images. They end in {', '.join(IMAGE_SUFFIXES[:8])} or the like."
        )
    if group and not any(item.group for item in found):
        found = _grouped(found, path.parent if is_table(path) else path, group)
    return [item._replace(label=unicodedata.normalize("NFC", item.label.strip())) for item in found]


def _grouped(found: list[Listed], root: Path, group: str) -> list[Listed]:
    try:
        pattern = re.compile(".*(?=/)" if group.strip().lower() == "folder" else group)
    except re.error as error:
        raise OfframpError(f"group is not a regular expression: {error}.") from error
    matches = [pattern.search(os.path.relpath(item.file, root)) for item in found]
    if not any(matches):
        raise OfframpError(f"group {group} is no column, and is not found in a path such as {found[0].file}.")
    return [
        item._replace(group="/".join(match.groups("")) or match[0]) if match else item
        for item, match in zip(found, matches, strict=True)
    ]


def _labels_by_stem(path: Path, stems: set[str]) -> dict[str, str]:
    """Return the label of each image that the file names. ImageNet's lists have boxes after the label."""
    labels: dict[str, str] = {}
    with about(str(path)):
        for name, text in _names_and_labels(path):
            label = _whole(re.sub(r"^(n\d{8})\s.*", r"\1", text))
            if (stem := _stem(name)) in stems and labels.setdefault(stem, label) != label:
                raise OfframpError(f"it gives {stem} two labels. Use a CSV of paths and labels as path.")
        if not any(labels.values()):
            raise OfframpError("no line has an image's name and then its label.")
    return labels


def _names_and_labels(path: Path) -> Iterator[tuple[str, str]]:
    with suppress(MissingColumns):
        table = read_table(path, ("path", "label"), MAX_TABLE_MIB, _SYNONYMS)
        yield from ((cells["path"], cells["label"]) for _, cells in table.lines)
        return
    for line in read_text(path, MAX_TABLE_MIB).splitlines():
        line = line.strip(" \t\ufeff")
        # With only spaces between them, the name ends at its suffix and the label may have several words.
        if spaced := _SPACED.fullmatch(line):
            cells = list(spaced.groups())
        elif separator := next((mark for mark in "\t;," if mark in line), None):
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator)) if cell.strip()]
        else:
            cells = line.split(maxsplit=1)
        has_box = len(cells) == 6 and not cells[1].isdecimal() and "".join(cells[2:]).isdecimal()
        if len(cells) > 2 and is_image(cells[0]) and not has_box:
            raise OfframpError(f"{line!r} has several values. Add a header that names path and label.")
        if len(cells) > 1:
            yield cells[0], cells[1]


def _stem(name: str) -> str:
    name = unicodedata.normalize("NFC", re.split(r"[/\\]", name)[-1]).lower()
    return name.rpartition(".")[0] if is_image(name) else name


def _whole(label: str) -> str:
    """Spreadsheets and pandas write 3 as 3.0."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", label)


def _in_folders(root: Path, labels: Path | None) -> list[Listed]:
    names = [relative for relative, _ in data_files(root)]
    if tiny := next((name for name in names if name.endswith(TINY_IMAGENET_LABELS)), None):
        # Tiny ImageNet's test images have no labels.
        unlabelled, labels = re.sub(r"val/[^/]*$", "test/images/", tiny), labels or root / tiny
        names = [name for name in names if not name.startswith(unlabelled)]
    paths = [name.split("/") for name in names if is_image(name)]
    given = _labels_by_stem(labels, {_stem(parts[-1]) for parts in paths}) if labels else {}
    # An unpacked archive often wraps everything in a folder or two.
    depth = 0
    while paths and all(len(parts) > depth + 2 and parts[depth] == paths[0][depth] for parts in paths):
        if paths[0][depth].lower() in _SPLIT_WORDS and not any(
            p[depth + 1].lower() in _SPLIT_WORDS for p in paths
        ):
            break
        depth += 1
    has_splits = any(_SPLIT_WORDS.get(parts[depth].lower()) in ("val", "test") for parts in paths) or all(
        parts[depth].lower() in _SPLIT_WORDS and len(parts) > depth + 2 for parts in paths
    )
    found = []
    for parts in paths:
        file, below = root.joinpath(*parts), parts[depth:]
        split = _SPLIT_WORDS.get(below[0].lower()) if has_splits else "train"
        label = given.get(_stem(file.name)) if given else None
        if not label and len(below) >= 2 + has_splits and ((split == "train" and has_splits) or not given):
            label = below[has_splits]
        if not split or not label:
            layout = "train/, val/ or test/, then " * has_splits
            raise OfframpError(
                f"{file} has no class. Keep every image in {layout}a folder named for its class, or name it "
                f"in {labels or 'a labels file'}."
            )
        found.append(Listed(file, split, label))
    return found


def in_table(path: Path, group: str | None = None) -> list[Listed]:
    found, column = [], (group or "group").strip().lower()
    with about(str(path)):
        for line, cells in read_table(path, ("path", "label"), MAX_TABLE_MIB, _SYNONYMS).lines:
            name, split = cells["path"].replace("\\", "/"), cells.get("split", "train").lower()
            # macOS and other systems store accents differently.
            forms = (name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name))
            if not (file := next((f for form in forms if (f := path.parent / form).is_file()), None)):
                raise OfframpError(
                    f"line {line} names {path.parent / name}, which is not a file. "
                    "Paths start at the CSV's folder."
                )
            if not cells["label"] or split not in _SPLIT_WORDS:
                raise OfframpError(f"line {line} needs a label, and train, val or test in any split column.")
            found.append(
                Listed(file, _SPLIT_WORDS[split], _whole(cells["label"]), cells.get(column, "").casefold())
            )
    return found
