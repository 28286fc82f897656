"""A table or a chart that explains a study."""

from dataclasses import dataclass, field

from offramp.report.charts import Spec
from offramp.report.results import Record


@dataclass(frozen=True)
class Analysis:
    key: str
    title: str
    note: str
    table: list[Record] = field(default_factory=list)
    chart: Spec | None = None
