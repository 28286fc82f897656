"""CSV and spreadsheets: read a file however they save it, and write cells that they do not run."""

import io
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from charset_normalizer import from_bytes

from offramp.errors import OfframpError

if TYPE_CHECKING:
    import pandas as pd

SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES, SPARE_COLUMNS = 100, 4
_END = 'end"'
"""A row of its own, unless it closes a quote that was left open."""
_FORMULA = re.compile(r"['\s]*[=+\-@]")
"""Text that already starts like a guarded cell is guarded too, so that the guard can always be undone."""
Headings = Mapping[str, Sequence[str]]
"""For each column's name, regular expressions for the headings that mean it, the surest first."""


@dataclass(frozen=True)
class Table:
    header: list[str]
    cells: pd.DataFrame
    """Text, by line number and by the column's place."""
    columns: dict[str, int]
    """The place of each column that was asked for and found."""
    separator: str


class MissingColumns(OfframpError):
    """The file is some other table."""


def guarded(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(cell: str) -> str:
    """Undo `guarded`. A cell from which a spreadsheet has dropped the apostrophe stays as it is."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def read_text(path: Path, max_mib: int) -> str:
    if path.stat().st_size > max_mib * 2**20:
        raise OfframpError(f"it is over the limit of {max_mib} MiB.")
    text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    # Joined files have byte-order marks inside, and pasted text has spaces of no width and code fences.
    return re.sub(r"(?m)[\0\ufeff\u200b]|^```\w*$", "", re.sub(r"\r\n?", "\n", str(text or "")))


def plain_heading(heading: str) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", heading)).strip().casefold()


def read_table(path: Path, headings: Headings, needed: Sequence[str], max_mib: int) -> Table:
    """Take any usual separator and encoding, a title, and empty rows.

    The header is the first of the lines that have the most of `headings`.
    """
    text = read_text(path, max_mib)
    lines = text.split("\n", HEADER_WITHIN_LINES)[:HEADER_WITHIN_LINES]
    widths = {separator: 1 + max(line.count(separator) for line in lines) for separator in SEPARATORS}
    candidates = (
        (_places(cells, headings), separator, line, cells)
        for separator, width in widths.items()
        if width > 1 or separator == ","
        for line, *cells in _cells("\n".join(lines), separator, width).itertuples(name=None)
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
    # A spreadsheet ends the header with a separator for each further column that has no heading.
    unnamed = len(lines[start - 1]) - len(lines[start - 1].rstrip(separator))
    header = header[: max(at for at, heading in enumerate(header, 1) if heading) + unnamed]
    cells = _cells(text, separator, len(header) + SPARE_COLUMNS).loc[start + 1 :]
    if cells.iat[-1, 0] != _END:
        raise OfframpError(f'a " on line {cells.index[-1]} is never closed. Remove it, or close it.')
    if (too_long := cells.iloc[:, len(header) :].ne("").any(axis=1)).any():
        raise OfframpError(
            f"line {too_long.idxmax()} has more cells than the header. Quote any with {separator!r}."
        )
    cells = cells.iloc[:-1, : len(header)]
    cells = cells[cells.ne("").any(axis=1) & cells.ne(header).any(axis=1)]
    return Table(header, cells, {name: found[0] for name, found in places.items()}, separator)


def _cells(text: str, separator: str, width: int) -> pd.DataFrame:
    """Return each row's first `width` cells, by the line that it starts on. `_END` is added as a row."""
    # A run with nothing to do imports this module too, and must not wait for pandas.
    import pandas as pd

    cells = pd.read_csv(
        io.StringIO(f"{separator.join(map(str, range(width)))}\n{text}\n{_END}"),
        sep=separator,
        usecols=range(width),
        index_col=False,
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    heights = pd.Series(["".join(row).count("\n") + 1 for row in cells.to_numpy()])
    return cells.map(str.strip).set_axis(range(width), axis=1).set_axis(heights.cumsum() - heights + 1)


def _places(header: list[str], headings: Headings) -> dict[str, list[int]]:
    plain, places = [plain_heading(cell) for cell in header], dict[str, list[int]]()
    for name, patterns in headings.items():
        for pattern in patterns:
            if found := [at for at, heading in enumerate(plain) if re.fullmatch(pattern, heading)]:
                places.setdefault(name, found)
    return places
