"""Write the report: one page, the summary, and every figure and table as a file."""

from pathlib import Path
from typing import Any

import jinja2
import vl_convert

from offramp.config.report import Report
from offramp.config.search import Objective
from offramp.report import charts, maps
from offramp.report.about_device import of_power, of_set_up
from offramp.report.about_levels import of_levels, of_training
from offramp.report.about_plans import of_recommendation, of_search, samples_by_exit
from offramp.report.cells import column_texts
from offramp.report.merit import EQUAL_WEIGHTS, log_merits, regions
from offramp.report.results import Record, Study, open_studies
from offramp.report.summary import entrant, summary_of, write_csv
from offramp.report.verdict import verdict_of
from offramp.stored import read_json

_COST_COLUMNS = {"latency": "latency_ms", "energy": "energy_mj", "edp": "edp"}


def write_report(
    out: Path,
    deployed: list[Path],
    data: list[Path],
    costs: list[Path],
    scores: list[Path],
    measured: list[Path],
    histories: list[Path],
    dataset_of: dict[str, str],
    published: dict[str, float],
    objective: Objective,
    report: Report,
) -> None:
    studies = open_studies(deployed, data, costs, scores, measured, dataset_of)
    rows = [
        record for study in studies for record in summary_of(study, study.rows, objective, report.accuracy)
    ]
    write_csv(out / "summary.csv", rows)
    sections = []
    for study in studies:
        trainings = [
            read_json(folder / "history.json")
            for folder in histories
            if dataset_of[folder.relative_to(study.folder.parents[2]).parts[1]] == study.dataset
        ]
        sections.append(_section(study, objective, report, published, trainings))
        _save_parts(out / "parts" / study.dataset / study.device, sections[-1])
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("offramp.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["column_texts"] = column_texts
    page = templates.get_template("report.html").render(
        sections=sections, vega=vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")
    )
    (out / "report.html").write_text(page, encoding="utf-8")
    (out / "verdict.txt").write_text(
        "\n\n".join(str(section["verdict"]) for section in sections), encoding="utf-8"
    )


def _section(
    study: Study,
    objective: Objective,
    report: Report,
    published: dict[str, float],
    histories: list[Record],
) -> dict[str, Any]:
    rows, source = study.distinct_rows, study.recommendation["about"]["power_source"]
    records = summary_of(study, rows, objective, report.accuracy)
    entrants = [entrant(row, report.accuracy) for row in rows]
    costs = {
        "latency_ms": "latency, ms",
        "energy_mj": f"energy, mJ ({source})",
        "edp": f"energy × delay, mJ·ms ({source})",
    }
    if objective.frame_rate:
        costs["average_w"] = f"watts at {objective.frame_rate:g} frames a second ({source})"
    first_cost = "average_w" if objective.frame_rate else _COST_COLUMNS[objective.cost]
    points, table = [], []
    for row, record in zip(rows, records, strict=True):
        note = (
            "recommended" if row.recommended else "reference" if row.choice == study.reference.choice else ""
        )
        points.append(
            record | {"label": row.label, "note": note, "pair": f"{record['runtime']} {record['precision']}"}
        )
        table.append(
            {
                "plan": row.label,
                "Pareto": "yes" if record["pareto"] else "",
                "top-1 %": 100 * row.top1,
                "top-5 %": 100 * row.top5,
                "ms": record["latency_ms"],
            }
            | {
                "± ms": record["latency_ci_ms"],
                "p95 ms": record["p95_ms"],
                "W": record["power_w"],
                "mJ": record["energy_mj"],
            }
            | ({"average W": record["average_w"]} if objective.frame_rate else {})
            | {
                "EDP": record["edp"],
                "FoM": record["fom"],
                "MB": record["memory_mb"],
                "levels": record["levels"],
            }
        )
    scenarios = report.scenarios or {"on a battery": (0.35, 0.05, 0.60), "accuracy first": (0.98, 0.01, 0.01)}
    groups = {
        "The recommendation": of_recommendation(study),
        "Levels": of_levels(study, objective, published),
        "The search": of_search(study),
        "Energy": of_power(study),
        "Training": of_training(histories),
        "Set-up": of_set_up(study),
    }
    explained = {
        title: [part for part in parts if part.table or part.chart] for title, parts in groups.items()
    }
    figures = {
        "pareto": charts.pareto(points, costs, first_cost),
        "merit": maps.merit_bars(entrants, EQUAL_WEIGHTS),
        "best": maps.region_map(regions(entrants), EQUAL_WEIGHTS),
        "worst": maps.region_map(regions(entrants, worst=True), EQUAL_WEIGHTS),
        "value": maps.value_map(entrants),
    }
    return {
        "verdict": verdict_of(study, objective),
        "source": source,
        "most_bars": maps.MOST_BARS,
        "accuracy": report.accuracy.replace("top", "top-"),
        "costs": costs,
        "first_cost": first_cost,
        "filters": {
            name: sorted({record[name] for record in records}) for name in ("runtime", "precision", "kind")
        },
        "table": [
            entry
            for _, entry in sorted(zip(rows, table, strict=True), key=lambda pair: pair[0].cost(objective))
        ],
        "scenarios": {"equal": EQUAL_WEIGHTS} | dict(scenarios),
        "entrants": [
            {"label": e.label, "logs": logs.tolist()}
            for e, logs in zip(entrants, log_merits(entrants), strict=True)
        ],
        "samples": samples_by_exit(study),
        "explained": {title: parts for title, parts in explained.items() if parts},
        "figures": figures
        | {part.key: part.chart for parts in explained.values() for part in parts if part.chart},
        "scenario_bars": [maps.merit_bars(entrants, weights) for weights in report.scenarios.values()],
    }


def _save_parts(folder: Path, section: dict[str, Any]) -> None:
    folder.mkdir(parents=True)
    scenarios = {f"merit-scenario{index + 1}": spec for index, spec in enumerate(section["scenario_bars"])}
    for key, spec in (section["figures"] | scenarios).items():
        charts.save_svg(spec, folder / f"{key}.svg")
    for part in (part for parts in section["explained"].values() for part in parts if part.table):
        write_csv(folder / f"{part.key}.csv", part.table)
