"""A table, a chart or some pictures that explain a study."""

from dataclasses import dataclass, field

from offramp.report.charts.basic import Spec
from offramp.report.records import Record


@dataclass(frozen=True)
class Picture:
    source: str
    captions: list[tuple[str, str]]
    """Who says so, and a class."""


@dataclass(frozen=True)
class Analysis:
    key: str
    title: str
    note: str
    table: list[Record] = field(default_factory=list)
    chart: Spec | None = None
    pictures: list[Picture] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.table or self.chart or self.pictures)
