"""The summary table, and CSV that is safe to open in a spreadsheet."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from offramp.config.search import Objective
from offramp.report.cells import Estimate
from offramp.report.merit import Entrant
from offramp.report.records import Record
from offramp.report.study import Row, Study
from offramp.tabular import guarded

# Columns in milliseconds, millijoules and watts, from figures in seconds, joules and watts.
_THOUSANDTHS = {
    **{f"{name}_s": f"{name}_ms" for name in ("latency_ci", "p50", "p95", "predicted_latency")},
    **{f"{name}_j": f"{name}_mj" for name in ("energy_ci", "above_idle", "above_idle_ci")},
}
_AS_MEASURED = ["power_ci_w", "power_min_w", "power_max_w", "idle_w", "spread", "memory_mb"]


def on_front(points: Sequence[tuple[float, float]]) -> list[bool]:
    """Say of each (cost, accuracy) whether no other is as good in both and better in one."""
    frame = pd.DataFrame(points, columns=["cost", "accuracy"])
    best = frame.groupby("cost").accuracy.max()
    front = best[~(best <= best.cummax().shift())]
    return frame.cost.map(front).eq(frame.accuracy).tolist()


def entrant(row: Row, accuracy: str) -> Entrant:
    return Entrant(row.label, getattr(row, accuracy), 1 / row.figures["latency_s"], row.figures["power_w"])


def summary_of(study: Study, rows: Sequence[Row], objective: Objective, accuracy: str) -> list[Record]:
    about, measured = study.recommendation["about"], pd.DataFrame([row.figures for row in rows])
    summary = pd.DataFrame([_identity(study, row) for row in rows]).assign(
        latency_ms=1e3 * measured.latency_s,
        power_w=measured.power_w,
        energy_mj=1e3 * measured.energy_j,
        edp=1e6 * measured.edp,
        fom=[entrant(row, accuracy).merit for row in rows],
        power_source=about["power_source"],
        pareto=on_front([(row.cost(objective), row.top1) for row in rows]),
        recommended=[row.recommended for row in rows],
        levels=[" > ".join(row.choice.plan.levels) for row in rows],
        thresholds=[" ".join(f"{value:.6g}" for value in row.choice.plan.thresholds) for row in rows],
        mmacs=[study.operations(row.choice).mean() / 1e6 for row in rows],
        edp_ci=1e6 * measured.edp_ci,
        **(1e3 * measured.reindex(columns=list(_THOUSANDTHS))).rename(columns=_THOUSANDTHS),
        **measured.reindex(columns=_AS_MEASURED),
    )
    if rate := objective.frame_rate:
        summary = summary.assign(
            average_w=[row.average_w(rate) for row in rows], keeps_up=rate * measured.latency_s <= 1
        )
    summary = summary.assign(power_covers=about["power_covers"], bundle=[str(row.bundle) for row in rows])
    summary = summary.assign(emulator=study.emulator, changed=[row.changed for row in rows])
    for column in ("changed", study.metric.top1_column, study.metric.top5_column):
        shares = [study.share(fraction) for fraction in summary[column]]
        summary[f"{column}_low"] = [share.low for share in shares]
        summary[f"{column}_high"] = [share.high for share in shares]
    # The charts are JSON, which has no NaN.
    return summary.astype(object).where(summary.notna(), None).to_dict("records")


def _identity(study: Study, row: Row) -> Record:
    return {
        "dataset": study.dataset,
        "device": study.device,
        "model": row.model,
        "runtime": row.choice.runtime,
        "precision": row.choice.precision,
        "kind": row.kind,
        "lambda": row.lam,
        study.metric.top1_column: row.top1,
        study.metric.top5_column: row.top5,
    }


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return guarded(value) if isinstance(value, str) else str(value)


def _with_interval_columns(record: Record) -> Record:
    cells: Record = {}
    for name, cell in record.items():
        if isinstance(cell, Estimate):
            cells |= {
                name: 100 * cell.value,
                f"{name}, low": 100 * cell.low,
                f"{name}, high": 100 * cell.high,
            }
        else:
            cells[name] = cell
    return cells


def write_csv(path: Path, records: Sequence[Record]) -> None:
    table = pd.DataFrame(map(_with_interval_columns, records), dtype=object)
    table = table.map(_cell, na_action="ignore").rename(columns=_cell)
    table.to_csv(path, index=False, lineterminator="\r\n")
