"""The verdict's warnings, and its account of what was tried and dropped."""

from collections import defaultdict

from offramp.cascade.plan import Choice
from offramp.report.promise import bounds_of, is_kept
from offramp.report.study import Study

NAMED_CLASSES = 3


def warnings_of(study: Study) -> list[str]:
    record, figures = study.recommendation, study.chosen.figures
    warnings = [*_about_the_device(study), *study.warnings, *_losing_classes(study)]
    if record["status"] == "limits conflict":
        warnings.append(
            "The limits and the promise conflict. This is the safest plan within the limits; the promise is "
            "not proven for it."
        )
    elif record["status"] == "limits unreachable":
        warnings.append(
            "No plan is within the limits and frame_rate. This one ignores them, and keeps the promise."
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
    levels = study.pair(study.reference.choice).table.levels.values()
    if study.chosen.kind == "static" and all(level.kind == "whole" for level in levels):
        warnings.append("No model has an exit or a scout, so there was no early answer to use.")
    elif (
        study.chosen.kind == "static"
        and not (study.unproven or record["fallback_reason"])
        and not any(r.kind == "cascade" for r in study.plans)
    ):
        warnings.append("No exit or scout pays for itself here, so a static model is best.")
    if (row := study.unproven) and (unproven := record["unproven"]) and not study.to_label:
        needed = record["images_needed"]
        proof = (
            f"Proving it would take about {needed:,} validation images"
            if needed
            else "More images are unlikely to prove it"
        )
        warnings.append(
            f"The best unproven plan is {row.choice}: {row.gain_over(study.reference):.1f}× the speed, with "
            f"{bounds_of(study, unproven)}. {proof}; there are {record['validation_images']:,}. "
            f"Its bundle is {study.folder / 'unproven'}."
        )
    return warnings


def _about_the_device(study: Study) -> list[str]:
    jobs = [
        study.recommendation["about"],
        *(job["about"] for job in (*study.profiles, *study.searches.values())),
    ]
    warnings = []
    if study.emulator:
        warnings.append(
            f"The device is emulated by {study.emulator}. That checks the answers, but every time and energy "
            "here, and so the choice of plan, says nothing of a real board."
        )
    for about in jobs:
        if about.get("disturbed_windows"):
            warnings.append(
                "The device was slower than usual for some figures. Let it be idle, and change its revision "
                "to measure again."
            )
        if cause := about.get("steady_under"):
            warnings.append(
                f"The board kept throttling ({cause}), so these figures are of its warm, steady state. With "
                "better cooling, change its revision to measure again."
            )
        if cause := about.get("throttling_unwatched"):
            warnings.append(f"Throttling could not be watched: {cause}")
    return list(dict.fromkeys(warnings))


def _losing_classes(study: Study) -> list[str]:
    losing = {name: loss for name, loss in study.class_losses.items() if loss.low > 0}
    if not (study.has_labels and losing):
        return []
    worst = sorted(losing, key=lambda name: -losing[name].low)[:NAMED_CLASSES]
    named = ", ".join(
        f"{name} loses {100 * losing[name].value:.1f} points ({losing[name].interval})" for name in worst
    )
    more = f", and {len(losing) - len(worst)} more classes clearly lose" if len(losing) > len(worst) else ""
    return [f"The promise is for all images together. On test, {named}{more}."]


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
    failed = [entry for entry in record["sequence"] if not is_kept(study, entry)]
    if failed and record["status"] == "proven":
        choice = Choice.from_record(failed[0]["choice"])
        which = (
            "the same levels with looser thresholds" if str(choice) == str(study.chosen.choice) else choice
        )
        lines.append(
            f"The proof stopped at a cheaper plan, which has {bounds_of(study, failed[0])}: {which}."
        )
    peers = [study.timed_row(Choice.from_record(peer)) for peer in record["peers"]]
    if faster := [peer for peer in peers if study.chosen.gain_over(peer) < 0.95]:
        lines.append(
            f"{faster[0].label} is faster and did well on test, but the proof did not reach or pass it."
        )
    return lines
