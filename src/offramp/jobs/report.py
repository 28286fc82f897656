"""Gather what the other jobs stored into a study for each data set and device, and write the report."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

from offramp.cascade.plan import Choice
from offramp.cascade.scores import read_scores
from offramp.cascade.tables import float_folders, open_pairs
from offramp.config.report import Report
from offramp.config.search import Objective
from offramp.data.prepared import open_prepared
from offramp.report.page import sections_of, write_parts, write_report_page, write_summary
from offramp.report.records import Deployment, History, Profile, Search, read_record
from offramp.report.study import Labelling, Origin, Study
from offramp.stored import read_json
from offramp.workflow.job_warnings import warnings_behind


def write_report(
    out: Path,
    deployed: list[Path],
    data: list[Path],
    costs: list[Path],
    scores: list[Path],
    measured: list[Path],
    histories: list[Path],
    to_label: list[Path],
    dataset_of: dict[str, str],
    published: dict[str, float],
    objective: Objective,
    report: Report,
) -> None:
    """`dataset_of` names each model's data set."""
    studies = []
    for folder in deployed:
        results, dataset, device = _place_of(folder)
        homes = [results / "models" / model for model, own in dataset_of.items() if own == dataset]
        homes.append(results / "datasets" / dataset)
        (prepared,) = _within(data, homes)
        labelling = results / "to_label" / dataset
        study = open_study(
            folder,
            prepared,
            _within(costs, [home / "costs" / device for home in homes]),
            _within(scores, homes),
            _within(measured, [home / "measured" / device for home in homes]),
            _within(histories, homes),
            _labelling(labelling, dataset) if labelling in to_label else None,
        )
        studies.append(study)

    write_summary(out / "summary.csv", studies, objective, report)
    sections = sections_of(studies, objective, report, published)
    for section in sections:
        write_parts(out / "parts" / section.study.dataset / section.study.device, section, report)
    write_report_page(out / "report.html", sections, report)
    verdicts = "\n\n".join(str(section.verdict) for section in sections)
    (out / "verdict.txt").write_text(verdicts, encoding="utf-8")


def open_study(
    deployed: Path,
    data: Path,
    costs: list[Path],
    scores: list[Path],
    measured: Sequence[Path] = (),
    histories: Sequence[Path] = (),
    labelling: Labelling | None = None,
) -> Study:
    """The folders are those of one data set and device."""
    results, dataset, device = _place_of(deployed)

    def bundle_of(origin: Origin, choice: Choice) -> Path:
        scope, lam = "datasets" if origin.across_models else "models", origin.lam
        which = (device, choice.runtime, choice.precision, "static" if lam is None else repr(lam))
        return results.joinpath("bundles", scope, origin.name, *which, "cascade.onnx")

    searches = {}
    for folder in measured:
        search = read_record(folder / "plans.json", Search)
        across_models = folder.is_relative_to(results / "datasets")
        searches[Origin(search["name"], search["lambda"], across_models)] = search
    return Study(
        dataset=dataset,
        device=device,
        folder=deployed,
        data=open_prepared(data),
        recommendation=read_record(deployed / "measurement.json", Deployment),
        profiles=[read_record(folder / "costs.json", Profile) for folder in costs],
        searches=searches,
        histories=[read_record(folder / "history.json", History) for folder in histories],
        pairs=open_pairs(costs, scores),
        float_scores=read_scores(float_folders(scores).values(), "test"),
        warnings=warnings_behind(scores),
        bundle_of=bundle_of,
        labelling=labelling,
    )


def _labelling(folder: Path, dataset: str) -> Labelling:
    """The user opens the copies that lie beside the job's folder."""
    listing, page = (folder.with_name(f"{dataset}.{kind}") for kind in ("csv", "html"))
    return Labelling(listing, page, quote(f"{page.parent.name}/{page.name}"))


def _place_of(deployed: Path) -> tuple[Path, str, str]:
    """Return the results folder that holds a recommended bundle, and the bundle's data set and device."""
    provenance = read_json(deployed / "manifest.json")["provenance"]
    return deployed.parents[2], provenance["dataset"], provenance["device"]


def _within(folders: Iterable[Path], homes: list[Path]) -> list[Path]:
    return [folder for folder in folders if any(map(folder.is_relative_to, homes))]
