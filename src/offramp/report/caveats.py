"""The verdict's warnings, and its account of what was tried and dropped."""

from collections import defaultdict

from offramp.cascade.plan import Choice
from offramp.config.search import Objective
from offramp.report.cells import points
from offramp.report.study import Study

WORTHWHILE_GAIN = 1.2


def warnings_of(study: Study, objective: Objective) -> list[str]:
    record, figures = study.recommendation, study.chosen.figures
    warnings = [*study.warnings, *_small_gain(study, objective)]
    if study.emulator:
        warnings.append(
            f"The device is emulated by {study.emulator}. That checks the answers, but every time and energy "
            "here, and so the choice of plan, says nothing of a real board."
        )
    if record["status"] == "limits conflict":
        warnings.append(
            "The limits and max_accuracy_drop conflict. This is the most accurate plan within the limits; "
            "the promise is not proven for it."
        )
    elif record["status"] == "limits unreachable":
        warnings.append(
            "No plan is within the limits and frame_rate. This one ignores them, and keeps the accuracy "
            "promise."
        )
    if reason := record["fallback_reason"]:
        warnings.append(f"A cheaper plan passed on its scores, but {reason}. This safer one ships instead.")
    measured = {
        "latency_ms": 1e3 * figures["latency_s"],
        "p95_ms": 1e3 * figures["p95_s"],
        "energy_mj": 1e3 * figures["energy_j"],
        "memory_mb": figures["memory_mb"],
    }
    for key, highest in record["promise"]["limits"].items():
        if highest and measured[key] > highest:
            warnings.append(f"On the device its {key} is {measured[key]:.3g}, over the limit of {highest:g}.")
    if any(
        job["about"].get("disturbed_windows") for job in (record, *study.profiles, *study.searches.values())
    ):
        warnings.append(
            "The device was slower than usual for some figures. Let it be idle, and change its revision to "
            "measure again."
        )
    levels = study.pair(study.reference.choice).table.levels.values()
    if study.chosen.kind == "static" and all(level.kind == "whole" for level in levels):
        warnings.append("No model has an exit or a scout, so there was no early answer to use.")
    elif (
        study.chosen.kind == "static"
        and not (study.unproven or record["fallback_reason"])
        and not any(r.kind == "cascade" for r in study.plans)
    ):
        warnings.append("No exit or scout pays for itself here, so a static model is best.")
    if (row := study.unproven) and (unproven := record["unproven"]):
        needed = record["images_needed"]
        proof = (
            f"Proving it would take about {needed:,} validation images"
            if needed
            else "More images are unlikely to prove it"
        )
        warnings.append(
            f"The best unproven plan is {row.choice}: {row.gain_over(study.reference):.1f}× the speed, and "
            "shown to lose at most "
            f"{points(unproven['bound'])}. {proof}; there are {record['validation_images']:,}. "
            f"Its bundle is {study.folder / 'unproven'}."
        )
    return warnings


def _small_gain(study: Study, objective: Objective) -> list[str]:
    chosen, reference = study.chosen, study.reference
    gain = max(chosen.gain_over(reference), reference.figures["energy_j"] / chosen.figures["energy_j"])
    has_limits = objective.frame_rate or any(study.recommendation["promise"]["limits"].values())
    if study.ships_the_reference or gain >= WORTHWHILE_GAIN:
        return []
    unless = ", unless it misses your limits" if has_limits else ""
    return [
        f"The gain is {gain:.2f}×, which is under {WORTHWHILE_GAIN}×. Keep the plain model, "
        f"{reference.model} in FP32{unless}."
    ]


def dropped_from(study: Study) -> list[str]:
    record, levels_by_cause = study.recommendation, defaultdict(list)
    for profile in study.profiles:
        for level, reason in profile["skipped"].items():
            if not any(reason in warning for warning in study.warnings):
                levels_by_cause[profile["runtime"], profile["precision"].upper(), reason].append(level)
    lines = [
        f"Left out: {', '.join(levels)} on {runtime} in {precision}: {reason.rstrip('.')}."
        for (runtime, precision, reason), levels in levels_by_cause.items()
    ]
    in_int8 = [c for c in study.timed if c.precision == "int8" and c.plan == study.reference.choice.plan]
    if in_int8 and study.chosen.choice.precision != "int8":
        row = study.timed_row(in_int8[0])
        lines.append(
            f"INT8 was tried, and no cheaper plan in it was proven. {row.model} alone in INT8 has "
            f"{row.gain_over(study.reference):.1f}× the speed of FP32, and "
            f"{study.share(row.top1).in_words} {study.metric.top1} on test."
        )
    failed = [
        entry for entry in record["sequence"] if entry["bound"] > record["promise"]["max_accuracy_drop"]
    ]
    if failed and record["status"] == "proven":
        lines.append(
            f"The proof stopped at a cheaper plan, {Choice.from_record(failed[0]['choice'])}: its bound is "
            f"{points(failed[0]['bound'])}."
        )
    return lines
