"""The facts of the device, and what it could not run."""

from collections.abc import Iterator

from offramp.report.analyses.analysis import Analysis
from offramp.report.records import Record
from offramp.report.study import Study


def of_set_up(study: Study) -> Iterator[Analysis]:
    skipped = [
        {"what": level, "runtime": profile["runtime"], "precision": profile["precision"], "reason": reason}
        for profile in study.profiles
        for level, reason in profile["skipped"].items()
    ]
    skipped += [
        {
            "what": str(origin),
            "runtime": plan["runtime"],
            "precision": plan["precision"],
            "reason": figures["skipped"],
        }
        for origin, search in study.searches.items()
        for plan in search["plans"]
        if "skipped" in (figures := plan["figures"])
    ]
    yield Analysis("skipped", "Skipped", "What a runtime could not run, or computed wrongly.", skipped)
    about: Record = dict(study.recommendation["about"])
    clocks = {
        f"CPUs {c['related_cpus']}": "{scaling_governor}, {scaling_cur_freq}/{scaling_max_freq} kHz".format(
            **c
        )
        for c in about.pop("clocks")
    }
    facts = about | clocks | {profile["runtime"]: profile["runtime_version"] for profile in study.profiles}
    yield Analysis(
        "device",
        "The device",
        "",
        [{"fact": key.replace("_", " "), "value": str(value)} for key, value in facts.items() if value],
    )
