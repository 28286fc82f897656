"""Read anyone's own table of measurements, as a spreadsheet saves it."""

import math
import re
import unicodedata
from pathlib import Path

from offramp.errors import OfframpError
from offramp.report.merit import Entrant
from offramp.tabular import Table, read_table

COLUMNS = ("model", "runtime", "accuracy", "throughput", "power")
MAX_MIB, MAX_ROWS = 10, 2000
_GROUPED_OR_DECIMAL = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def read_measurements(path: Path) -> list[Entrant]:
    try:
        return _entrants(read_table(path, COLUMNS, MAX_MIB))
    except OSError as error:
        raise OfframpError(f"Cannot read {path}: {error.strerror}.") from error
    except OfframpError as error:
        raise OfframpError(f"{path}: {error}") from error


def _decimal_mark(cells: list[str], separator: str) -> str:
    """A number such as 1,234 reads two ways, so the table's other numbers decide."""
    sure = {
        marks[-1] for c in cells if not _GROUPED_OR_DECIMAL.fullmatch(c) and (marks := re.findall("[.,]", c))
    }
    unsure = [cell for cell in cells if _GROUPED_OR_DECIMAL.fullmatch(cell)]
    if len(sure) > 1:
        raise OfframpError("some numbers have a decimal point and some a decimal comma. Use one.")
    if not sure and (unclear := [cell for cell in unsure if separator != "," or "," in cell]):
        raise OfframpError(
            f"the mark in {unclear[0]} could set off decimals or thousands. Show more decimals, or none."
        )
    return sure.pop() if sure else "."


def _number(cell: str, mark: str, where: str) -> float:
    group = re.escape("." if mark == "," else ",")
    plain = re.sub(rf"(?<=\d)[{group}\s'](?=\d{{3}}(?!\d))", "", cell.rstrip("% \xa0")).replace(mark, ".")
    try:
        value = float(plain)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise OfframpError(
            f"{where} is {cell!r}. It must be a number above zero, with any unit in the header."
        )
    return value


def _entrants(table: Table) -> list[Entrant]:
    lines, header, separator = table.lines, table.header, table.separator
    if not 0 < len(lines) <= MAX_ROWS:
        raise OfframpError(f"it has {len(lines)} rows of measurements. It needs 1 to {MAX_ROWS}.")
    mark = _decimal_mark([cells[n].rstrip("% \xa0") for _, cells in lines for n in COLUMNS[2:]], separator)
    accuracy, throughput, power = (
        [_number(cells[name], mark, f"{name} on line {line}") for line, cells in lines]
        for name in COLUMNS[2:]
    )
    percent = [
        "%" in cells["accuracy"] or value > 1 for (_, cells), value in zip(lines, accuracy, strict=True)
    ]
    if max(accuracy) > 100 or (any(percent) and not all(percent) and "%" not in header["accuracy"]):
        raise OfframpError("accuracy must be all fractions up to 1, or all percentages up to 100.")
    labels = [unicodedata.normalize("NFC", f"{cells['model']} / {cells['runtime']}") for _, cells in lines]
    for index, (line, cells) in enumerate(lines):
        if not (cells["model"] and cells["runtime"]):
            raise OfframpError(f"line {line} lacks its model or runtime. Fill in merged cells.")
        if labels[index] in labels[:index]:
            raise OfframpError(
                f"line {line} repeats {labels[index]}. Give each row its own model or runtime."
            )
    watts = 1e-3 if re.search(r"\bmW\b", header["power"]) else 1
    rows = zip(labels, accuracy, throughput, power, strict=True)
    return [Entrant(label, a / (100 if any(percent) else 1), t, p * watts) for label, a, t, p in rows]
