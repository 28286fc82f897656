"""List labelled image files, from a folder or from a CSV of paths and labels."""

import logging
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from offramp.data.labels.folders import UNLABELLED, Place, places, plain_split
from offramp.data.labels.matching import Matcher
from offramp.data.labels.tables import Row, file_named, is_label_table, label_of, labels_file_rows, table_rows
from offramp.data.walking import IMAGE_SUFFIXES, TINY_IMAGENET_LABELS, data_files, is_image, is_table
from offramp.errors import OfframpError, about
from offramp.tabular import MissingColumns

log = logging.getLogger(__name__)


class Listed(NamedTuple):
    file: Path
    split: str
    label: str
    group: str = ""


def listed(
    path: Path,
    labels: Path | None = None,
    group: str | None = None,
    held_out: bool = False,
    apart: Sequence[Path] = (),
) -> list[Listed]:
    """Images of no split count as train. With `held_out`, all count as test but those marked as train.

    What lies in one of the paths `apart` is passed over, if that path is inside the folder.
    """
    found = _in_folder(path, labels, group, apart) if path.is_dir() else _in_table(path, group)
    if not found:
        raise OfframpError(
            f"{path} holds no images. They end in {', '.join(IMAGE_SUFFIXES[:8])} or the like."
        )
    _check_classes(path, {item.label for item in found})
    if held_out:
        found = _without_training_images(path, found)
    if group and not any(item.group for item in found):
        found = _grouped(found, path if path.is_dir() else path.parent, group)
    return [
        item._replace(
            split="test" if held_out else item.split or "train",
            label=unicodedata.normalize("NFC", item.label.strip()),
        )
        for item in found
    ]


def _check_classes(path: Path, classes: set[str]) -> None:
    splits = set(map(plain_split, classes))
    if (all(splits) and len(splits) > 1) or all(map(is_image, classes)):
        raise OfframpError(
            f"the classes of {path} would be {', '.join(sorted(classes)[:3])}, which name splits or files. "
            "Give its table a header, with label above the classes."
        )
    spellings: dict[str, str] = {}
    for name in sorted({unicodedata.normalize("NFC", name.strip()) for name in classes}):
        plain = re.sub(r"(?<=\w)\.$", "", unicodedata.normalize("NFKC", name))
        if (other := spellings.setdefault(plain, name)) != name:
            raise OfframpError(
                f"the classes {other!r} and {name!r} of {path} look alike. Give them one name."
            )


def _without_training_images(path: Path, found: list[Listed]) -> list[Listed]:
    kept = [item for item in found if item.split != "train"]
    if not kept:
        raise OfframpError(
            f"held_out: all of {path} is in a train split. Name images that no model has seen."
        )
    if len(kept) < len(found):
        log.warning(
            "held_out: left out the %d images in the train split of %s.", len(found) - len(kept), path
        )
    return kept


def group_finder(group: str) -> Callable[[str], str]:
    """Return what gives the name of the group in a relative path, or nothing."""
    try:
        pattern = re.compile(".*(?=/)" if group.strip().lower() == "folder" else group)
    except re.error as error:
        raise OfframpError(f"group is not a regular expression: {error}.") from error
    return lambda path: ("/".join(match.groups("")) or match[0]) if (match := pattern.search(path)) else ""


def _grouped(found: list[Listed], root: Path, group: str) -> list[Listed]:
    group_of = group_finder(group)
    found = [item._replace(group=group_of(os.path.relpath(item.file, root))) for item in found]
    if not any(item.group for item in found):
        raise OfframpError(f"group {group} is no column, and is not found in a path such as {found[0].file}.")
    return found


def _in_table(path: Path, group: str | None) -> list[Listed]:
    found, first = [], dict[Path, Row]()
    with about(str(path)):
        for row in table_rows(path, group):
            if not (file := file_named(path, row.name)):
                raise OfframpError(
                    f"line {row.line} names {path.parent / row.name}, which is not a file. Paths start at "
                    "the CSV's folder. For images in another, name that as path, and the CSV as labels."
                )
            if not row.label:
                raise OfframpError(f"line {row.line} needs a label.")
            if first.setdefault(file, row).label != row.label:
                raise OfframpError(
                    f"lines {first[file].line} and {row.line} give {row.name} two labels. Keep one."
                )
            found.append(Listed(file, row.split, label_of(row), row.group))
    return found


def _in_folder(root: Path, labels: Path | None, group: str | None, apart: Sequence[Path]) -> list[Listed]:
    inside = tuple(f"{Path(os.path.relpath(path, root)).as_posix()}/" for path in apart)
    names = [relative for relative, _ in data_files(root) if not f"{relative}/".startswith(inside)]
    if tiny := next((name for name in names if name.endswith(TINY_IMAGENET_LABELS)), None):
        # Tiny ImageNet's test images have no labels.
        unlabelled, labels = re.sub(r"val/[^/]*$", "test/images/", tiny), labels or root / tiny
        names = [name for name in names if not name.startswith(unlabelled)]
    images = _placed(root, filter(is_image, names))
    tables = [] if labels else [root / n for n in names if is_table(n) and is_label_table(root / n)]
    if labels:
        with about(str(labels)):
            rows = Matcher(root, images).match(labels, labels_file_rows(labels, group))
            if images and not rows:
                raise OfframpError("no line has an image's name and then its label.")
    elif all(place.label for place in images.values()) and len({p.label for p in images.values()}) > 1:
        _check_class_folders(root, images, tables)
        rows = {}
    else:
        rows = _from_tables(root, images, tables, group)
    found, classes = [], {row.label for row in rows.values()}
    labels_training_images = any(images[name].split == "train" for name in rows)
    for name, place in images.items():
        # Class folders under train/ count even beside a table, as in ImageNet.
        by_folder = place.split == "train" and (place.label in classes or not labels_training_images)
        row = rows.get(name) or Row(0, name, place.label if by_folder or not rows else "")
        if not row.label:
            raise OfframpError(
                f"{root / name} has no class. Keep it in a folder named for its class, or name it in "
                f"{labels or 'a labels file, or in a CSV beside it with the columns path and label'}."
            )
        found.append(Listed(root / name, row.split or place.split, row.label, row.group))
    return found


def _placed(root: Path, images: Iterable[str]) -> dict[str, Place]:
    folders = {name: tuple(name.split("/")[:-1]) for name in images}
    with about(str(root)):
        found = places(folders.values())
    if unlabelled := [name for name, folder in folders.items() if found[folder].split == UNLABELLED]:
        log.warning(
            "Left out %d images that are in no split, such as %s.", len(unlabelled), root / unlabelled[0]
        )
    return {name: found[folder] for name, folder in folders.items() if found[folder].split != UNLABELLED}


def _from_tables(
    root: Path, images: dict[str, Place], tables: list[Path], group: str | None
) -> dict[str, Row]:
    """Return each image's row in the tables among them. A table such as test.csv also gives the split."""
    if not tables:
        return {}
    found, source, matcher = dict[str, Row](), dict[str, Path](), Matcher(root, images)
    for table in tables:
        with about(str(table)), suppress(MissingColumns):
            for name, row in matcher.match(table, table_rows(table, group)).items():
                split = row.split or plain_split(table.stem) or images[name].split
                before = found.get(name, row)
                if before.label != row.label or before.split not in ("", split or before.split):
                    raise OfframpError(f"it and {source[name]} disagree about {name}. Name one as labels.")
                found[name], source[name] = row._replace(split=split or before.split), table
    return found


def _check_class_folders(root: Path, images: dict[str, Place], tables: list[Path]) -> None:
    """Say if the folders that were taken as classes may be something else."""
    inside = defaultdict[str, set[str]](set)
    for place in set(images.values()):
        inside[place.label].update(place.deeper[:1])
    first, *others = inside.values()
    if len(first) > 1 and all(other == first for other in others):
        log.warning(
            "The classes of %s are %s, and each has the folders %s. If those are the classes, name the "
            "folders above them train and test.",
            *(root, ", ".join(sorted(inside)[:5]), ", ".join(sorted(first)[:5])),
        )
    with suppress(OfframpError):
        rows = _from_tables(root, images, tables, None)
        pairs = {(images[name].label, row.label) for name, row in rows.items()}
        splits = {row.split for row in rows.values()} - {place.split for place in images.values()}
        if len(pairs) > len(dict(pairs)) or splits - {"train"}:
            log.warning(
                "The folders of %s give its classes and splits, but %s gives others. To use that, name it "
                "as labels.",
                *(root, " or ".join(table.name for table in tables[:3])),
            )
