"""Read a CSV file as spreadsheets save it: any usual separator and encoding, a title, empty rows."""

import csv
import io
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from charset_normalizer import from_bytes

from offramp.errors import OfframpError

HEADER_WITHIN_LINES = 100


@dataclass(frozen=True)
class Table:
    lines: list[tuple[int, dict[str, str]]]
    """Each line's number, and its cells by column."""
    header: dict[str, str]
    """Each column's heading as it was typed."""
    separator: str


class MissingColumns(OfframpError):
    """The file is some other table."""


def read_text(path: Path, max_mib: int) -> str:
    if path.stat().st_size > max_mib * 2**20:
        raise OfframpError(f"it is over the limit of {max_mib} MiB.")
    return str(
        from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best() or ""
    )


def read_table(
    path: Path, columns: Sequence[str], max_mib: int, synonyms: Mapping[str, str] | None = None
) -> Table:
    try:
        return _table(read_text(path, max_mib), columns, synonyms or {})
    except csv.Error as error:
        raise OfframpError(f"it is not CSV: {error}.") from error


def _table(text: str, columns: Sequence[str], synonyms: Mapping[str, str]) -> Table:
    nearest: set[str] = set()
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        for _, header in zip(range(HEADER_WITHIN_LINES), reader, strict=False):
            # A unit may follow in brackets.
            names = [
                re.split(r"[(\[%]", unicodedata.normalize("NFKC", c))[0].strip(" \t\ufeff").lower()
                for c in header
            ]
            names = [name if synonyms.get(name) in names else synonyms.get(name, name) for name in names]
            nearest = max(nearest, set(names) & set(columns), key=len)
            if not set(columns) <= set(names):
                continue
            if twice := [name for name in columns if names.count(name) > 1]:
                raise OfframpError(f"it has two columns that mean {twice[0]}. Keep one.")
            lines = []
            for cells in (row for row in reader if row != header and "".join(row).strip()):
                if "".join(cells[len(header) :]).strip():
                    raise OfframpError(
                        f"line {reader.line_num} has more cells than the header. Quote any with "
                        f"{separator!r}."
                    )
                lines.append(
                    (
                        reader.line_num,
                        dict.fromkeys(names, "") | dict(zip(names, map(str.strip, cells), strict=False)),
                    )
                )
            return Table(lines, dict(zip(names, header, strict=True)), separator)
    missing = ", ".join(name for name in columns if name not in nearest)
    raise MissingColumns(
        f"no header line has {missing}. Save it as CSV, with the columns {', '.join(columns)}."
    )
