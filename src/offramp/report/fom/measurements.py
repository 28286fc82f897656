"""Read anyone's own table of measurements, as a spreadsheet saves it."""

import math
import re
import unicodedata
from pathlib import Path

import pandas as pd

from offramp.errors import OfframpError
from offramp.report.fom.units import power_unit, throughput_unit
from offramp.report.merit import Entrant
from offramp.tabular import Table, read_table

COLUMNS = ("model", "runtime", "accuracy", "throughput", "power")
MAX_MIB, MAX_ROWS = 10, 2000
_HEADINGS = {name: [rf"{name}( ?[(\[%].*| name)?"] for name in COLUMNS[:2]} | {
    name: [rf"{name}( ?[(\[%].*)?", rf"{name}\b.*"] for name in COLUMNS[2:]
}
_GROUPED_OR_DECIMAL = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def read_measurements(path: Path) -> list[Entrant]:
    try:
        return _entrants(read_table(path, _HEADINGS, COLUMNS, MAX_MIB))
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


def _plain_digits(cell: str) -> str:
    """Full-width digits become plain ones, but 10² does not become 102."""
    return re.sub("[\uff01-\uff5e]", lambda wide: unicodedata.normalize("NFKC", wide[0]), cell)


def _numbers(cells: pd.DataFrame, separator: str) -> pd.DataFrame:
    texts = cells.stack().map(_plain_digits).str.rstrip("% \xa0\u202f")
    mark = _decimal_mark(texts.tolist(), separator)
    thousands = rf"(?<=\d)[{'.' if mark == ',' else ','}\s'\u2019](?=\d{{3}}(?!\d))"
    plain = texts.replace(re.compile(thousands), "", regex=True).str.replace(mark, ".")
    values = pd.to_numeric(plain, errors="coerce").astype(float)
    if not (usable := values.between(0, math.inf, inclusive="neither")).all():
        line, name = usable.idxmin()
        raise OfframpError(
            f"{name} on line {line} is {cells.at[line, name]!r}. It must be a number above zero, with any "
            "unit in the header."
        )
    return values.unstack()


def _fractions(values: pd.Series, cells: pd.Series, heading: str) -> pd.Series:
    if re.search("(?i)err|loss|drop|‰", heading):
        raise OfframpError(f"the column {heading} is no fraction or percentage of right answers. Give that.")
    percent = cells.str.contains("%") | (values > 1)
    if "%" in heading and not percent.any():
        raise OfframpError(f"the column {heading} has no value above 1. If they are fractions, remove the %.")
    if values.max() > 100 or (percent.any() and not percent.all() and "%" not in heading):
        raise OfframpError("accuracy must be all fractions up to 1, or all percentages up to 100.")
    return values / (100 if percent.any() else 1)


def _entrants(table: Table) -> list[Entrant]:
    if not 0 < len(table.cells) <= MAX_ROWS:
        raise OfframpError(f"it has {len(table.cells)} rows of measurements. It needs 1 to {MAX_ROWS}.")
    cells = table.cells[list(table.columns.values())].set_axis(list(table.columns), axis=1)
    header = {name: table.header[at] for name, at in table.columns.items()}
    rate, watts = throughput_unit(header["throughput"]), power_unit(header["power"])
    values = _numbers(cells[list(COLUMNS[2:])], table.separator)
    if (unnamed := (cells.model == "") | (cells.runtime == "")).any():
        raise OfframpError(f"line {unnamed.idxmax()} lacks its model or runtime. Fill in merged cells.")
    labels = (cells.model + " / " + cells.runtime).str.normalize("NFC").str.split().str.join(" ")
    if labels.duplicated().any():
        line = labels.duplicated().idxmax()
        raise OfframpError(f"line {line} repeats {labels[line]}. Give each row its own model or runtime.")
    accuracy = _fractions(values.accuracy, cells.accuracy, header["accuracy"])
    throughput = (values.throughput * rate.factor) ** rate.exponent
    return list(map(Entrant, labels, accuracy, throughput, values.power * watts.factor, strict=True))
