"""The recommendation in words, for the page's first screen and for the terminal."""

import shlex
from dataclasses import dataclass

import numpy as np

from offramp.config.search import Objective
from offramp.report.results import Row, Study


@dataclass(frozen=True)
class Verdict:
    title: str
    chain: str
    tiles: list[tuple[str, str]]
    """A figure, and what it is."""
    promise: str
    warnings: list[str]
    details: list[str]
    commands: list[str]

    def __str__(self) -> str:
        lines = [
            self.chain,
            *(f"{figure} {meaning}" for figure, meaning in self.tiles),
            self.promise,
            *self.warnings,
        ]
        return "\n  ".join([f"Recommended for {self.title}:", *lines, f"Try it: {self.commands[0]}"])


def _points(fraction: float) -> str:
    return f"{100 * fraction:.2f} points"


def _ms(seconds: float) -> str:
    return f"{1e3 * seconds:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def _chain(row: Row) -> str:
    return f"{' → '.join(row.choice.plan.levels)}, on {row.choice.runtime} in {row.choice.precision.upper()}"


def _gain(row: Row, other: Row) -> float:
    return other.figures["latency_s"] / row.figures["latency_s"]


def verdict_of(study: Study, objective: Objective) -> Verdict:
    chosen, reference, about = study.chosen, study.reference, study.recommendation["about"]
    figures, source, budget = (
        chosen.figures,
        about["power_source"],
        study.recommendation["promise"]["max_accuracy_drop"],
    )
    tiles = [
        (
            f"{_gain(chosen, reference):.1f}×",
            f"the speed of {reference.model} in FP32: {_ms(figures['latency_s'])} an image, against "
            f"{_ms(reference.figures['latency_s'])}",
        ),
        (
            f"{chosen.top1:.2%}",
            f"top-1 on {len(study.data.test):,} test images, against {reference.top1:.2%}",
        ),
        (
            f"{1e3 * figures['energy_j']:.3g} mJ",
            f"an image, {source}, against {1e3 * reference.figures['energy_j']:.3g} mJ",
        ),
    ]
    rivals = [row for row in study.statics if row.top1 >= min(chosen.top1, reference.top1 - budget)]
    if rivals and not (rival := min(rivals, key=lambda row: row.figures["latency_s"])).recommended:
        tiles.append(
            (
                f"{_gain(chosen, rival):.1f}×",
                f"the speed of the fastest static model within the budget ({rival.label}: {rival.top1:.2%})",
            )
        )
    if rate := objective.frame_rate:
        keeps_up = "It keeps up" if rate * figures["latency_s"] <= 1 else "It does not keep up"
        tiles.append(
            (
                f"{chosen.average_w(rate):.2f} W",
                f"on average at {rate:g} frames a second, {source}. {keeps_up}",
            )
        )

    labels = study.data.test.labels
    errors = np.bincount(
        labels, study.outcome(chosen.choice).wrong * 1.0 - study.outcome(reference.choice).wrong
    )
    lost = errors / np.maximum(np.bincount(labels), 1)
    worst = (
        f"{study.data.classes[lost.argmax()]} loses most on test: {_points(lost.max())}."
        if lost.max() > 0
        else "No class loses on test."
    )
    details = [
        worst,
        f"95% of images take under {_ms(figures['p95_s'])}; the slowest path takes "
        f"{_ms(max(filter(None, figures['exit_latency_s'])))}. Peak memory is {figures['memory_mb']:.0f} MB.",
        f"Power is measured, and covers {about['power_covers']}."
        if study.measured_power
        else "Power is estimated from CPU time and stated watts. No meter was read.",
    ]
    folder = shlex.quote(str(study.folder))
    commands = [
        f"offramp predict {folder} photo.jpg",
        f"scp -r {folder} BOARD:bundle",
        "ssh BOARD python3 bundle/run.py photo.jpg",
    ]
    return Verdict(
        f"{study.dataset} on {study.device}",
        _chain(chosen),
        tiles,
        _promise(study),
        _warnings(study),
        details,
        commands,
    )


def _promise(study: Study) -> str:
    record, name = study.recommendation, study.reference.model
    budget, sure = (
        _points(record["promise"]["max_accuracy_drop"]),
        f"{record['promise']['bound_confidence']:.4g}",
    )
    if study.chosen.choice.precision == "fp32" and study.chosen.choice.plan == study.reference.choice.plan:
        cause = "is proven to stay within" if study.unproven else "was found for a budget of"
        return f"This is the reference itself: no cheaper plan {cause} {budget}."
    shown = (
        f"Its bound on {record['proof_images']:,} validation images is {_points(record['chosen']['bound'])}"
    )
    if record["status"] == "limits conflict":
        return f"{shown}, at {100 * float(sure):g}% confidence."
    return f"It loses at most {budget} against {name}, at {100 * float(sure):g}% confidence. {shown}."


def _warnings(study: Study) -> list[str]:
    record, figures, warnings = study.recommendation, study.chosen.figures, []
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
        and not study.unproven
        and not any(r.kind == "cascade" for r in study.plans)
    ):
        warnings.append("No exit or scout pays for itself here, so a static model is best.")
    if row := study.unproven:
        needed = record["images_needed"]
        proof = (
            f"Proving it would take about {needed:,} validation images"
            if needed
            else "More images are unlikely to prove it"
        )
        warnings.append(
            f"The best unproven plan is {_chain(row)}: {_gain(row, study.reference):.1f}× the speed, and "
            "shown to lose at most "
            f"{_points(record['unproven']['bound'])}. {proof}; there are {record['validation_images']:,}. "
            f"Its bundle is {study.folder / 'unproven'}."
        )
    return warnings
