"""Read the labels that a user gives to unlabelled images."""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from offramp.config.section import suggest
from offramp.data.labels.tables import Row, label_of, labels_file_rows
from offramp.errors import OfframpError, about
from offramp.tabular import unguarded

NO_CLASS, OTHER_CLASS = "(none)", -2
"""The label of an image that shows none of the classes, as the file has it and as a number."""
log = logging.getLogger(__name__)


def answer_rows(file: Path) -> list[Row]:
    """A row may leave its label empty, and is then passed over."""
    with about(str(file)):
        rows = [row for row in labels_file_rows(file, None) if row.label]
    return [row._replace(name=unguarded(row.name), label=unguarded(row.label)) for row in rows]


def read_answers(file: Path, names: Sequence[str], classes: Sequence[str]) -> dict[str, int]:
    """Return the class of each image among `names` that has one."""
    rows = answer_rows(file)
    with about(str(file)):
        image_of, found, strangers = _finder(names), dict[str, tuple[int, int]](), []
        for row in rows:
            if not (name := image_of(row)):
                strangers.append(row)
                continue
            label = _class_of(row, classes)
            line, first_label = found.setdefault(name, (row.line, label))
            if label != first_label:
                raise OfframpError(f"lines {line} and {row.line} give {name} two labels. Keep one.")
        if strangers and not found:
            raise OfframpError(
                f"no line names an unlabelled image: line {strangers[0].line} has {strangers[0].name}, and "
                f"they have paths such as {names[0]}."
            )
    if strangers:
        log.warning(
            "%d lines of %s name no unlabelled image, such as line %d: %s.",
            *(len(strangers), file, strangers[0].line, strangers[0].name),
        )
    return {name: label for name, (_, label) in found.items()}


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def _steps(path: str) -> tuple[str, ...]:
    return tuple(step for step in re.split(r"[/\\]", _plain(path)) if step not in ("", ".", ".."))


def _finder(names: Sequence[str]) -> Callable[[Row], str | None]:
    """A row's path may lack the first folders of the image's, or have more. The rest must be the same."""
    exact, by_file = set(names), defaultdict(list)
    for name in names:
        by_file[_steps(name)[-1]].append((name, _steps(name)))

    def image_of(row: Row) -> str | None:
        if row.name in exact:
            return row.name
        given = _steps(row.name)
        fitting = [
            name
            for name, steps in by_file.get(given[-1] if given else "", ())
            if steps[-len(given) :] == given[-len(steps) :]
        ]
        if len(fitting) > 1:
            raise OfframpError(
                f"{row.name} on line {row.line} could be {fitting[0]} or {fitting[1]}. Give its whole path."
            )
        return fitting[0] if fitting else None

    return image_of


def _class_of(row: Row, classes: Sequence[str]) -> int:
    if row.label in classes:
        return classes.index(row.label)
    label, plain = _plain(label_of(row)), list(map(_plain, classes))
    if plain.count(label) == 1:
        return plain.index(label)
    if label == NO_CLASS:
        return OTHER_CLASS
    hint = suggest(row.label, classes) if len(classes) < 200 else ""
    raise OfframpError(
        f"line {row.line} has the label {row.label!r}, which is no class. {hint} For an image of no class, "
        f"write {NO_CLASS}."
    )
