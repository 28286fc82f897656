"""Read the tables and text files that give images their labels."""

import csv
import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from offramp.data.labels.folders import plain_split
from offramp.data.walking import IMAGE_SUFFIXES
from offramp.errors import OfframpError
from offramp.tabular import MissingColumns, Table, plain_heading, read_table, read_text

if TYPE_CHECKING:
    import pandas as pd

MAX_TABLE_MIB = 256
_NOTE = r"( ?[(\[].*)?"
_HEADINGS = {
    "path": (
        "path",
        rf"(path|(file|image|img)[ -]?path|file([ -]?name)?|image){_NOTE}",
        r"(image|img|photo|picture)[ -]?(file)?[ -]?(name)?s?|file ?(name|path)s|fname",
        r"(image|img|photo|file)[ -]?id|id[ -]?code",
        "id",
    ),
    "label": ("label", rf"(labels?|class([ -]?name)?|category|target){_NOTE}"),
    "split": (f"split{_NOTE}",),
}
_ONE_HOT = {"1": True, "true": True, "0": False, "false": False, "": False}
_NO_LABEL = re.compile(r"(?s)nan|NaN|NA|[nN]/[aA]|<NA>|NULL|#N/A|#[A-Z/0]+[!?]|.*[\x00-\x1f].*")
_SPACED = re.compile(rf"(?i)([^\t;,]+?(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})) +([^\t;, ].*)")


class Row(NamedTuple):
    line: int
    name: str
    label: str
    split: str = ""
    group: str = ""
    fault: str = ""
    """Why the label is unclear. It matters only if the row names an image, and is not a title or a note."""


def _table(path: Path) -> Table:
    return read_table(path, _HEADINGS, ["path"], MAX_TABLE_MIB)


def is_label_table(path: Path) -> bool:
    """Whether a table among the images may label them. A contest's sample submission has made-up labels."""
    try:
        return "submission" not in path.name.lower() and len(_table(path).header) > 1
    except MissingColumns:
        return False
    except OfframpError:
        # It may be a faulty one.
        return True


def label_of(row: Row) -> str:
    """Return the label of a row that names an image."""
    if row.fault:
        raise OfframpError(row.fault)
    if _NO_LABEL.fullmatch(row.label):
        raise OfframpError(
            f"line {row.line} has the label {row.label!r}, which is a missing value or has a control "
            "character. Write the image's class there, under another name if it is this one."
        )
    return " ".join(row.label.split())


def file_named(table: Path, name: str) -> Path | None:
    name = name.replace("\\", "/")
    # macOS and other systems store accents differently.
    forms = dict.fromkeys([name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))])
    for suffix in ("", *IMAGE_SUFFIXES, *map(str.upper, IMAGE_SUFFIXES)):
        for form in forms:
            with suppress(OSError):
                if (file := table.parent / (form + suffix)).is_file():
                    return file
    return None


def names_in(path: Path) -> list[str]:
    """Return the name of each row's image."""
    table = _table(path)
    return table.cells[table.columns["path"]].tolist()


def table_rows(path: Path, group: str | None) -> list[Row]:
    try:
        table = _table(path)
    except MissingColumns as error:
        raise MissingColumns(
            "no header line has path. Save it as CSV, with the columns path and label."
        ) from error
    cells, columns, plain = table.cells, dict(table.columns), list(map(plain_heading, table.header))
    if (heading := plain_heading(group or "group")) in plain:
        columns["group"] = plain.index(heading)
    for at in cells.columns.difference(list(columns.values())):
        # A column of nothing but train, val and test is the split, whatever its heading.
        if len(values := cells[at].unique()) < 10 and all(named := set(map(plain_split, values))):
            columns = ({"split": at} if len(named) > 1 else {}) | columns
    labels = _labels(table, cells, columns)
    names, splits, groups = (
        cells[columns[key]] if key in columns else [""] * len(cells) for key in ("path", "split", "group")
    )
    split_of = {text: plain_split(text) for text in set(splits)}
    rows = []
    for line, name, label, split, member in zip(cells.index, names, labels, splits, groups, strict=True):
        if "split" in columns and not split_of[split]:
            raise OfframpError(f"line {line} has the split {split!r}. Write train, val or test.")
        rows.append(Row(line, name, label, split_of[split], member.casefold()))
    return rows


def _labels(table: Table, cells: pd.DataFrame, columns: dict[str, int]) -> pd.Series:
    """Return the label column or, if all other columns hold only 0 and 1, the heading of each row's 1."""
    label = columns.get("label")
    if label is not None and plain_heading(table.header[label]) == "label":
        return cells[label].map(whole)
    # A row number has no heading. A one-hot table may have a class that is called `target`.
    taken = [at for key, at in columns.items() if key != "label"]
    others = [
        at
        for at, heading in enumerate(map(plain_heading, table.header))
        if at not in taken and not re.fullmatch("|".join(["", "unnamed: 0", *_HEADINGS["path"]]), heading)
    ]
    hot = cells[others].apply(lambda c: c.map({text: _ONE_HOT.get(whole(text).lower()) for text in set(c)}))
    is_binary = len(others) > 1 and hot.notna().all(axis=None)
    counts = hot.eq(True).sum(axis=1)
    if is_binary and (counts == 1).all():
        return hot.eq(True).idxmax(axis=1).map(lambda at: table.header[at])
    if label is not None:
        return cells[label].map(whole)
    if is_binary:
        line = (counts != 1).idxmax()
        raise OfframpError(f"line {line} marks {counts[line]} classes. An image needs exactly one.")
    why = ""
    if len(others) > 1 and len(cells):
        line, at = hot.isna().stack().idxmax()
        why = f", and it is not one-hot: {table.header[at]} on line {line} is {cells.at[line, at]!r}"
    raise MissingColumns(f"no header line has label{why}. Write label above the column of classes.")


def labels_file_rows(path: Path, group: str | None) -> list[Row]:
    """Read a table or, if it has no known header, a name and a label from each line."""
    try:
        return [row._replace(label=_without_boxes(row.label)) for row in table_rows(path, group)]
    except MissingColumns as error:
        lack = str(error)
    rows, lines = [], [line.strip() for line in read_text(path, MAX_TABLE_MIB).split("\n")]
    marks = sorted("\t;,|", key=lambda mark: -sum(mark in line for line in lines))
    for number, line in enumerate(lines, 1):
        # With only spaces between them, the name ends at its suffix and the label may have several words.
        if spaced := _SPACED.fullmatch(line):
            cells = list(spaced.groups())
        elif separator := next((mark for mark in marks if mark in line), None):
            reader = csv.reader([line], delimiter=separator, skipinitialspace=True)
            cells = [cell.strip() for cell in next(reader) if cell.strip()]
        else:
            cells = line.split(maxsplit=1)
        if len(cells) > 1:
            label = whole(_without_boxes(cells[1]))
            has_box = len(cells) == 6 and not cells[1].isdecimal() and "".join(cells[2:]).isdecimal()
            several = (len(cells) > 2 and not has_box) or re.search(r"(^|\s)-?[\d.]+\s+-?[\d.]+(\s|$)", label)
            fault = f"line {number} has several values: {line!r}, but {lack}"
            rows.append(Row(number, cells[0], label, fault=fault if several else ""))
    return rows


def _without_boxes(label: str) -> str:
    """ImageNet's lists have boxes after the label."""
    return re.sub(r"^(n\d{8})\s.*", r"\1", label)


def whole(text: str) -> str:
    """Spreadsheets and pandas write 3 as 3.0, and NumPy as 3.0e+00. But 1,000 may be a thousand."""
    if re.fullmatch(r"\d(\.\d+)?[eE]\+0\d", text) and float(text).is_integer():
        return str(int(float(text)))
    return re.sub(r"^(\d+)[.,](00?|0{4,})$", r"\1", text)
