"""Read a CSV file as spreadsheets save it: any usual separator and encoding, a title, empty rows."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from charset_normalizer import from_bytes

from offramp.errors import OfframpError

if TYPE_CHECKING:
    import pandas as pd

HEADER_WITHIN_LINES = 100
Headings = Mapping[str, Sequence[str]]
"""For each column's name, regular expressions for the headings that mean it, the surest first."""


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: dict[int, list[str]]
    """By line number."""
    columns: dict[str, int]
    """The place of each column that was asked for and found."""
    separator: str

    def frame(self) -> "pd.DataFrame":
        """Return the cells as text, by line number and by the column's place."""
        # A run with nothing to do reads lists of images too, and must not wait for this import.
        import pandas as pd

        return pd.DataFrame(list(self.rows.values()), list(self.rows), range(len(self.header)), dtype=str)


class MissingColumns(OfframpError):
    """The file is some other table."""


def read_text(path: Path, max_mib: int) -> str:
    if path.stat().st_size > max_mib * 2**20:
        raise OfframpError(f"it is over the limit of {max_mib} MiB.")
    text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    # Joined files have byte-order marks inside, and pasted text has spaces of no width.
    return re.sub("[\ufeff\u200b]", "", str(text or ""))


def plain_heading(heading: str) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", heading)).strip().casefold()


def read_table(path: Path, headings: Headings, needed: Sequence[str], max_mib: int) -> Table:
    """The header is the first of the lines that have the most of `headings`."""
    text = read_text(path, max_mib)
    candidates = (
        (_places(cells, headings), separator, line, cells)
        for separator in ",;\t|"
        for line, cells in islice(_rows(text, separator), HEADER_WITHIN_LINES)
    )
    places, separator, start, header = max(candidates, key=lambda found: (len(found[0]), any(found[3][1:])))
    if missing := [name for name in needed if name not in places]:
        raise MissingColumns(
            f"no header line has {', '.join(missing)}. Save it as CSV, with the columns {', '.join(needed)}."
        )
    for name, (first, *others) in places.items():
        if others:
            raise OfframpError(
                f"its columns {header[first]} and {header[others[0]]} both mean {name}. Keep one."
            )
    rows = {}
    for line, cells in _rows(text, separator):
        if line > start and any(cells) and cells != header:
            if any(cells[len(header) :]):
                raise OfframpError(
                    f"line {line} has more cells than the header. Quote any with {separator!r}."
                )
            rows[line] = (cells + [""] * len(header))[: len(header)]
    if cells:
        raise OfframpError(f'a " on line {line} is never closed. Remove it, or close it.')
    return Table(header, rows, {name: found[0] for name, found in places.items()}, separator)


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with the line that it starts on. The last is empty, unless an open quote took it in."""
    reader = csv.reader(io.StringIO(text + "\n\n", newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise OfframpError(f"it is not CSV from line {line} on: {error}.") from error


def _places(header: list[str], headings: Headings) -> dict[str, list[int]]:
    plain, places = [plain_heading(cell) for cell in header], dict[str, list[int]]()
    for name, patterns in headings.items():
        for pattern in patterns:
            if found := [at for at, heading in enumerate(plain) if re.fullmatch(pattern, heading)]:
                places.setdefault(name, found)
    return places
