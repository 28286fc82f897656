"""What the recommended plan does with the test images, and how it was proven."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from offramp.cascade.plan import Choice
from offramp.cascade.routing import Outcome
from offramp.config.promise import Promise
from offramp.report.analyses.analysis import Analysis, Picture
from offramp.report.charts.basic import Spec, lines, number
from offramp.report.offline import data_uri
from offramp.report.promise import is_kept, unlabelled_basis
from offramp.report.records import Record
from offramp.report.study import Row, Study

SAMPLES, MOST_LOST, THUMBNAIL = 10, 200, 128


def of_recommendation(study: Study) -> Iterator[Analysis]:
    ours, theirs = study.outcome(study.chosen.choice), study.outcome(study.reference.choice)
    note = (
        "An image is answered by the first level whose confidence reaches its threshold. Latency includes "
        "all levels before."
    )
    yield Analysis("steps", "Who answers", note, list(steps_of(study, study.chosen)))
    yield from _samples(study, ours)
    yield _lost_images(study, ours, theirs)
    yield _by_class(study, ours, theirs)
    yield from _proof(study)


def steps_of(study: Study, row: Row) -> Iterator[Record]:
    outcome = study.outcome(row.choice)
    for index, step in enumerate(row.choice.plan.steps):
        right, seconds = ~outcome.wrong[outcome.exits == index], row.figures["exit_latency_s"][index]
        yield {
            "level": step.level,
            "threshold": step.threshold,
            "images %": study.share(len(right) / len(outcome.exits)),
            f"{study.metric.top1} of those %": study.share(right.mean(), len(right)) if len(right) else None,
            "mean ms": seconds and 1e3 * seconds,
        }


def _picture(study: Study, row: int, classes: dict[str, int]) -> Picture:
    captions = [(source, study.data.classes[index]) for source, index in classes.items()]
    return Picture(data_uri(study.data.test.images[row], THUMBNAIL), captions)


def _samples(study: Study, ours: Outcome) -> Iterator[Analysis]:
    answers, truth = ours.answers, "✗ label" if study.has_labels else "✗ reference"
    for step, level in enumerate(study.chosen.choice.plan.levels):
        pictures = [
            _picture(study, row, {"": answers[row]} | ({truth: label} if label != answers[row] else {}))
            for row in np.random.default_rng(0)
            .permutation(np.flatnonzero(ours.exits == step))[:SAMPLES]
            .tolist()
            for label in [ours.labels[row]]
        ]
        yield Analysis(f"samples{step}", "", f"Random test images that {level} answers", pictures=pictures)


def _lost_images(study: Study, ours: Outcome, theirs: Outcome) -> Analysis:
    lost, answers = np.flatnonzero(ours.wrong & ~theirs.wrong), ours.answers
    labels = ours.labels[lost]
    shown = lost[np.lexsort([labels, -np.bincount(labels)[labels]])][:MOST_LOST]
    pictures = [_picture(study, row, {"reference": ours.labels[row], "plan": answers[row]}) for row in shown]
    title, which = (
        ("The images that the plan loses", "only the reference gets right")
        if study.has_labels
        else ("The answers that change", "plan and reference answer differently")
    )
    note = f"The {len(lost):,} test images that {which}, by the stored scores. Classes with most come first."
    note += f" The first {MOST_LOST} are shown." if len(lost) > MOST_LOST else ""
    return Analysis("lost", title, note, pictures=pictures)


def _by_class(study: Study, ours: Outcome, theirs: Outcome) -> Analysis:
    whole = study.pair(study.reference.choice).table.levels[study.reference.model].macs
    images = pd.DataFrame(
        {
            "right": ~ours.wrong,
            "was_right": ~theirs.wrong,
            "early": ours.exits == 0,
            "operations": study.operations(study.chosen.choice),
        }
    )
    classes: list[Record] = []
    for label, own in images.groupby(ours.labels):
        right, was_right = own.right.to_numpy(), own.was_right.to_numpy()
        shares = {f"{study.metric.top1} %": right} | ({"reference %": was_right} if study.has_labels else {})
        classes.append(
            {
                "class": study.data.classes[label],
                "points lost": study.class_losses[study.data.classes[label]],
                "images": len(own),
                **{name: study.share(flags.mean(), len(own)) for name, flags in shares.items()},
                "first level %": study.share(own.early.mean(), len(own)),
                "fewer operations ×": whole / max(own.operations.mean(), 1),
            }
        )
    note = (
        "The promise is for all images together, and a single class can lose more. Among many classes, one "
        "in 40 can have an interval above zero by chance."
    )
    note += "" if study.has_labels else " An image's class is the reference's answer."
    return Analysis("classes", "By class", note, sorted(classes, key=lambda row: -row["points lost"].value))


def _proof(study: Study) -> Iterator[Analysis]:
    sequence, promise = (
        study.recommendation["sequence"],
        Promise.model_validate(study.recommendation["promise"]),
    )
    if not sequence:
        return
    note = (
        "Plans are tested on the proof images from the safest to the cheapest. A plan's bound is the most "
        "that it may truly lose, given what was observed. The test stops at the first bound over the budget."
    )
    note = f"{note} {unlabelled_basis(study)}".strip()
    losses = [(entry["bound"], entry["loss"]) for entry in sequence]
    chart = _bounds(losses, promise.max_accuracy_drop, f"points of {study.metric.top1} lost")
    yield Analysis("proof", "The proof", note, chart=chart)
    if promise.max_changed_answers is not None:
        changes = [(entry["changed_bound"], entry["changed"]) for entry in sequence]
        chart = _bounds(changes, promise.max_changed_answers, "% of answers changed")
        yield Analysis("proof-changes", "", "Plans must also keep within max_changed_answers.", chart=chart)
    tested = [
        {
            "plan": f"{place}. {choice}",
            "passed": "yes" if is_kept(study, entry) else "no",
            "observed loss": 100 * entry["loss"],
            "its bound": 100 * entry["bound"],
            "observed changes": 100 * entry["changed"],
            "their bound": 100 * entry["changed_bound"],
            "thresholds": " ".join(f"{threshold:.4f}" for threshold in choice.plan.thresholds),
        }
        for place, entry in enumerate(sequence, 1)
        for choice in [Choice.from_record(entry["choice"])]
    ]
    note = "The plans that were tested, by their stored scores. Figures are percentages of the proof images."
    yield Analysis("proof-plans", "", note, tested)


def _bounds(tested: list[tuple[float, float]], budget: float, title: str) -> Spec:
    rows = [
        {"plan": index + 1, "percent": 100 * fraction, "line": name}
        for index, (bound, observed) in enumerate(tested)
        for name, fraction in {"bound": bound, "observed": observed, "budget": budget}.items()
    ]
    x = number("plan", "plans, in the order tested", tickMinStep=1)
    return lines(rows, x, number("percent", title), "line", point=len(tested) < 10)
