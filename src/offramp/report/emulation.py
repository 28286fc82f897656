"""Mark the costs of an emulated device, which are no board's, in tables and charts."""

import re

from offramp.report.charts.basic import Spec
from offramp.report.records import Record
from offramp.report.study import Study

_COST_HEADING = re.compile(r"\b(ms|mJ|W|EDP|FoM|MB|cost)\b")


def marked_table(study: Study, rows: list[Record]) -> list[Record]:
    if not study.emulator:
        return rows
    return [
        {f"{name} (emulated)" if _COST_HEADING.search(name) else name: cell for name, cell in row.items()}
        for row in rows
    ]


def marked_chart(study: Study, spec: Spec) -> Spec:
    """For a chart that rests on times, and has no axis that could say so."""
    title = {"text": "from emulated times", "fontWeight": "normal", "offset": 14}
    return spec | {"title": title} if study.emulator else spec
