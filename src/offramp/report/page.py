"""Write the report: one page, the summary, and every figure and table as a file."""

from dataclasses import dataclass, replace
from pathlib import Path

import vl_convert

from offramp.config.report import Report
from offramp.config.search import Objective
from offramp.report.analyses.analysis import Analysis
from offramp.report.analyses.energy import of_energy
from offramp.report.analyses.levels import of_levels
from offramp.report.analyses.recommendation import of_recommendation
from offramp.report.analyses.search import of_search
from offramp.report.analyses.set_up import of_set_up
from offramp.report.analyses.training import of_training
from offramp.report.cells import column_texts
from offramp.report.charts.basic import Spec, save_svg
from offramp.report.charts.maps import MOST_BARS
from offramp.report.comparison import Comparison, comparison_of, scenario_charts
from offramp.report.emulation import marked_table
from offramp.report.offline import write_page
from offramp.report.study import Study
from offramp.report.summary import summary_of, write_csv
from offramp.report.terms import terms_in
from offramp.report.verdict import Verdict, verdict_of


@dataclass(frozen=True)
class Section:
    """What the page shows of one study."""

    study: Study
    verdict: Verdict
    comparison: Comparison
    explained: dict[str, list[Analysis]]
    """By heading."""

    @property
    def analyses(self) -> list[Analysis]:
        return [part for parts in self.explained.values() for part in parts]

    @property
    def charts(self) -> dict[str, Spec]:
        return self.comparison.charts | {part.key: part.chart for part in self.analyses if part.chart}


def sections_of(
    studies: list[Study], objective: Objective, report: Report, published: dict[str, float]
) -> list[Section]:
    pairs = sorted({row.pair for study in studies for row in study.rows})
    return [
        Section(
            study,
            verdict_of(study, objective, studies),
            comparison_of(study, objective, report, pairs),
            _explained(study, objective, published),
        )
        for study in studies
    ]


def _explained(study: Study, objective: Objective, published: dict[str, float]) -> dict[str, list[Analysis]]:
    groups = {
        "The recommendation": of_recommendation(study),
        "Levels": of_levels(study, objective, published),
        "The search": of_search(study),
        "Energy": of_energy(study),
        "Training": of_training(study),
        "Set-up": of_set_up(study),
    }
    return {
        heading: kept
        for heading, parts in groups.items()
        if (kept := [replace(part, table=marked_table(study, part.table)) for part in parts if part])
    }


def write_report_page(file: Path, sections: list[Section], report: Report) -> None:
    write_page(
        file,
        "report.html",
        sections=sections,
        merit_of=report.accuracy,
        most_bars=MOST_BARS,
        column_texts=column_texts,
        terms_in=terms_in,
        vega=vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;"),
    )


def write_summary(file: Path, studies: list[Study], objective: Objective, report: Report) -> None:
    summaries = (summary_of(study, study.rows, objective, report.accuracy) for study in studies)
    write_csv(file, [record for summary in summaries for record in summary])


def write_parts(folder: Path, section: Section, report: Report) -> None:
    folder.mkdir(parents=True)
    for key, spec in (section.charts | scenario_charts(section.study, report)).items():
        save_svg(spec, folder / f"{key}.svg")
    for part in section.analyses:
        if part.table:
            write_csv(folder / f"{part.key}.csv", part.table)
