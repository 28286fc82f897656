"""Reports of other cases, from edited copies of a finished project's records."""

import shutil
from contextlib import chdir, contextmanager
from pathlib import Path

from offramp.config.report import Report
from offramp.config.search import Objective
from offramp.jobs.plans.to_label import list_to_label
from offramp.jobs.report import write_report
from offramp.stored import read_json, write_json


@contextmanager
def editing(file):
    record = read_json(file)
    yield record
    write_json(file, record)


def add_device(results, name):
    """Copy what was measured on `local`, and return the copy of its recommended bundle."""
    for folder in [*results.glob("*/*/costs/local"), *results.glob("*/*/measured/local")]:
        shutil.copytree(folder, folder.with_name(name))
    (local,) = results.glob("deploy/*/local")
    bundle = shutil.copytree(local, local.with_name(name))
    with editing(bundle / "manifest.json") as manifest:
        manifest["provenance"]["device"] = name
    return bundle


def add_labelling_page(results):
    (data,) = results.glob("datasets/*/data")
    (out := results / "to_label" / data.parent.name).mkdir(parents=True)
    list_to_label(out, data, [], data.parent.name)
    shutil.copytree(out, out.parent, dirs_exist_ok=True)


def report_of(project, out):
    """Run the report's job on all that lies in a project's results, and return the page."""

    def folders(pattern):
        return sorted(file.parent for file in Path("results").glob(pattern))

    out.mkdir()
    with chdir(project):
        settings = read_json(Path("results/report/job.json"))["settings"]
        write_report(
            out,
            deployed=folders("deploy/*/*/measurement.json"),
            data=folders("datasets/*/*/dataset.json"),
            costs=folders("models/*/costs/**/costs.json"),
            scores=folders("models/*/scores/**/about.json"),
            measured=folders("*/*/measured/**/plans.json"),
            histories=folders("models/**/history.json"),
            to_label=folders("to_label/*/*.html"),
            dataset_of=settings["dataset_of"],
            published=settings["published"],
            objective=Objective(**settings["objective"]),
            report=Report(**settings["report"]),
        )
    return out / "report.html"
