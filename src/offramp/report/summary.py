"""The summary table, and CSV that is safe to open in a spreadsheet."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from offramp.config.search import Objective
from offramp.report.merit import Entrant
from offramp.report.results import Record, Row, Study

# Columns in milliseconds, millijoules and watts, from figures in seconds, joules and watts.
_FURTHER = {
    **{f"{name}_ms": f"{name}_s" for name in ("latency_ci", "p50", "p95", "predicted_latency")},
    **{f"{name}_mj": f"{name}_j" for name in ("energy_ci", "above_idle", "above_idle_ci")},
    **{name: name for name in ("power_ci_w", "power_min_w", "power_max_w", "idle_w", "spread", "memory_mb")},
}


def on_front(points: Sequence[tuple[float, float]]) -> list[bool]:
    """Say of each (cost, accuracy) whether no other is as good in both and better in one."""
    return [
        not any(c <= cost and a >= accuracy and (c, a) != (cost, accuracy) for c, a in points)
        for cost, accuracy in points
    ]


def entrant(row: Row, accuracy: str) -> Entrant:
    return Entrant(row.label, getattr(row, accuracy), 1 / row.figures["latency_s"], row.figures["power_w"])


def summary_of(study: Study, rows: Sequence[Row], objective: Objective, accuracy: str) -> list[Record]:
    records = []
    for row, pareto in zip(rows, on_front([(row.cost(objective), row.top1) for row in rows]), strict=True):
        figures, plan = row.figures, row.choice.plan
        record = {
            "dataset": study.dataset,
            "device": study.device,
            "model": row.model,
            "runtime": row.choice.runtime,
            "precision": row.choice.precision,
            "kind": row.kind,
            "lambda": row.lam,
            "top1": row.top1,
            "top5": row.top5,
            "latency_ms": 1e3 * figures["latency_s"],
            "power_w": figures["power_w"],
            "energy_mj": 1e3 * figures["energy_j"],
            "edp": 1e6 * figures["edp"],
            "fom": entrant(row, accuracy).merit,
            "power_source": study.recommendation["about"]["power_source"],
            "pareto": pareto,
            "recommended": row.recommended,
            "levels": " > ".join(plan.levels),
            "thresholds": " ".join(f"{threshold:.6g}" for threshold in plan.thresholds),
            "mmacs": study.operations(row.choice).mean() / 1e6,
            "edp_ci": 1e6 * figures["edp_ci"],
        }
        for column, key in _FURTHER.items():
            record[column] = figures[key] * (1 if column == key else 1e3) if key in figures else None
        if rate := objective.frame_rate:
            record |= {"average_w": row.average_w(rate), "keeps_up": rate * figures["latency_s"] <= 1}
        records.append(
            record | {"power_covers": study.recommendation["about"]["power_covers"], "bundle": row.bundle}
        )
    return records


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.6g}"
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value


def write_csv(path: Path, records: Sequence[Record]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, records[0]))
        writer.writerows(map(_cell, record.values()) for record in records)
