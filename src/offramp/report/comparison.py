"""A study's plans side by side: the Pareto chart and its table, and the Figure of Merit."""

import shlex
from dataclasses import dataclass

from offramp.config.report import Report
from offramp.config.search import Objective
from offramp.report.charts import maps
from offramp.report.charts.basic import Spec
from offramp.report.charts.pareto import FILTERS, pareto
from offramp.report.emulation import marked_chart, marked_table
from offramp.report.merit import EQUAL_WEIGHTS, log_merits, regions
from offramp.report.records import Record
from offramp.report.study import Row, Study
from offramp.report.summary import entrant, summary_of

_COST_COLUMNS = {"latency": "latency_ms", "energy": "energy_mj", "edp": "edp"}


@dataclass(frozen=True)
class Comparison:
    costs: dict[str, str]
    """The title of each column of the summary that can be the chart's x axis."""
    first_cost: str
    filters: dict[str, list[str]]
    table: list[Record]
    """Its rows, the chart's points, `commands` and `entrants` are all in one order."""
    commands: list[str]
    entrants: list[Record]
    scenarios: dict[str, tuple[float, ...]]
    charts: dict[str, Spec]


def comparison_of(study: Study, objective: Objective, report: Report, pairs: list[str]) -> Comparison:
    """`pairs` are the runtimes and precisions of the whole report."""
    rows = sorted(study.distinct_rows, key=lambda row: row.cost(objective))
    summary = list(zip(rows, summary_of(study, rows, objective, report.accuracy), strict=True))
    entrants, noun = [entrant(row, report.accuracy) for row in rows], study.metric.noun
    costs = {
        "latency_ms": "latency, ms (emulated)" if study.emulator else "latency, ms",
        "energy_mj": f"energy, mJ ({study.cost_source})",
        "edp": f"energy × delay, mJ·ms ({study.cost_source})",
    }
    if rate := objective.frame_rate:
        costs["average_w"] = f"watts at {rate:g} frames a second ({study.cost_source})"
    first_cost = "average_w" if rate else _COST_COLUMNS[objective.cost]
    points = [
        _point(study, row) | {key: record[key] for key in (*costs, *FILTERS, "levels")}
        for row, record in summary
    ]
    usual = {"on a battery": (0.35, 0.05, 0.60), f"{noun} first": (0.98, 0.01, 0.01)}
    of_merit = {
        "merit": maps.merit_bars(entrants, EQUAL_WEIGHTS),
        "best": maps.region_map(regions(entrants), EQUAL_WEIGHTS, noun),
        "worst": maps.region_map(regions(entrants, worst=True), EQUAL_WEIGHTS, noun),
        "value": maps.value_map(entrants, noun),
    }
    return Comparison(
        costs,
        first_cost,
        {name: sorted({point[name] for point in points}) for name in FILTERS},
        marked_table(study, [_table_row(study, row, record) for row, record in summary]),
        [shlex.join(["offramp", "run", str(row.bundle)]) for row in rows],
        [
            {"label": e.label, "logs": logs.tolist()}
            for e, logs in zip(entrants, log_merits(entrants), strict=True)
        ],
        {"equal": EQUAL_WEIGHTS, **(report.scenarios or usual)},
        {
            "pareto": pareto(points, study.metric.top1, costs, first_cost, pairs),
            **{key: marked_chart(study, spec) for key, spec in of_merit.items()},
        },
    )


def scenario_charts(study: Study, report: Report) -> dict[str, Spec]:
    """The page has buttons for the user's scenarios, and these are their saved form."""
    entrants = [entrant(row, report.accuracy) for row in study.distinct_rows]
    return {
        f"merit-scenario{number}": marked_chart(study, maps.merit_bars(entrants, weights))
        for number, weights in enumerate(report.scenarios.values(), 1)
    }


def _point(study: Study, row: Row) -> Record:
    top1, is_reference = study.share(row.top1), row.choice == study.reference.choice
    return {
        "label": row.label,
        "pair": row.pair,
        "recommended": row.recommended,
        "note": "recommended" if row.recommended else "reference" if is_reference else "",
        "top1": top1.value,
        "low": top1.low,
        "high": top1.high,
        "in words": top1.in_words,
    }


def _table_row(study: Study, row: Row, record: Record) -> Record:
    headings = {
        "latency_ms": "ms",
        "latency_ci_ms": "± ms",
        "p95_ms": "p95 ms",
        "power_w": "W",
        "energy_mj": "mJ",
        "average_w": "average W",
        "edp": "EDP",
        "fom": "FoM",
        "memory_mb": "MB",
    }
    return {
        "plan": row.label,
        "Pareto": "yes" if record["pareto"] else "",
        f"{study.metric.top1} %": study.share(row.top1),
        **{heading: record[column] for column, heading in headings.items() if column in record},
        # With no labels, this would only repeat the agreement.
        **({"changed %": study.share(row.changed)} if study.has_labels else {}),
        f"{study.metric.top5} %": study.share(row.top5),
        "levels": record["levels"],
    }
