"""Analyses of the recommendation and of the search."""

import base64
import io
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from PIL import Image

from offramp.cascade.plan import Plan
from offramp.report import charts
from offramp.report.analysis import Analysis
from offramp.report.charts import number
from offramp.report.results import Record, Row, Study

SAMPLES, THUMBNAIL = 10, 96


def samples_by_exit(study: Study) -> dict[str, list[Record]]:
    outcome, test, samples = study.outcome(study.chosen.choice), study.data.test, {}
    for step, level in enumerate(study.chosen.choice.plan.levels):
        rows = np.random.default_rng(0).permutation(np.flatnonzero(outcome.exits == step))[:SAMPLES]
        samples[level] = [
            {
                "png": _thumbnail(test.images[row]),
                "answer": study.data.classes[outcome.probabilities[row].argmax()],
                "label": study.data.classes[test.labels[row]],
            }
            for row in rows
        ]
    return samples


def _thumbnail(pixels: np.ndarray) -> str:
    image, file = Image.fromarray(np.array(pixels[..., 0] if pixels.shape[2] == 1 else pixels)), io.BytesIO()
    image.thumbnail((THUMBNAIL, THUMBNAIL))
    image.save(file, "png")
    return base64.b64encode(file.getvalue()).decode()


def _steps(study: Study, row: Row) -> Iterator[Record]:
    outcome = study.outcome(row.choice)
    for index, (step, seconds) in enumerate(
        zip(row.choice.plan.steps, row.figures["exit_latency_s"], strict=True)
    ):
        here = outcome.exits == index
        yield {
            "level": step.level,
            "threshold": step.threshold,
            "images %": 100 * here.mean(),
            "top-1 of those %": 100 * (1 - outcome.wrong[here].mean()) if here.any() else None,
            "latency ms": seconds and 1e3 * seconds,
        }


def of_recommendation(study: Study) -> Iterator[Analysis]:
    chosen, record = study.chosen, study.recommendation
    note = (
        "An image is answered by the first level whose confidence reaches its threshold. Latency includes "
        "all levels before."
    )
    yield Analysis("steps", "Who answers", note, list(_steps(study, chosen)))

    operations = study.operations(chosen.choice)
    whole = study.pair(study.reference.choice).table.levels[study.reference.model].macs
    ours, theirs = study.outcome(chosen.choice), study.outcome(study.reference.choice)
    classes = [
        {
            "class": study.data.classes[label],
            "images": int(here.sum()),
            "top-1 %": 100 * (1 - ours.wrong[here].mean()),
            "reference %": 100 * (1 - theirs.wrong[here].mean()),
            "first level %": 100 * (ours.exits[here] == 0).mean(),
            "fewer operations ×": whole / max(operations[here].mean(), 1),
        }
        for label in np.unique(ours.labels)
        for here in [ours.labels == label]
    ]
    yield Analysis(
        "classes",
        "By class",
        "The promise is for all images together. A single class can lose more.",
        classes,
    )

    budget = 100 * record["promise"]["max_accuracy_drop"]
    tested = [
        {"plan": index + 1, "points": points, "series": series}
        for index, entry in enumerate(record["sequence"])
        for series, points in {
            "bound": 100 * entry["bound"],
            "observed loss": 100 * entry["loss"],
            "budget": budget,
        }.items()
    ]
    if tested:
        note = (
            "Plans are tested on the proof images from the safest to the cheapest. The test stops at the "
            "first bound over the budget."
        )
        x, y = (
            number("plan", "plans, in the order tested", tickMinStep=1),
            number("points", "points of top-1 lost"),
        )
        yield Analysis(
            "proof", "The proof", note, chart=charts.lines(tested, x, y, "series", point=len(tested) < 10)
        )


def of_search(study: Study) -> Iterator[Analysis]:
    searched = [(row, row.search) for row in study.plans if row.search]
    shares, steps, thresholds, traces = [], [], [], []
    for row, search in sorted(
        searched,
        key=lambda pair: (pair[1]["scope"], pair[0].choice.runtime, pair[0].choice.precision, pair[0].lam),
    ):
        where = {
            "levels from": search["scope"],
            "runtime": f"{row.choice.runtime} {row.choice.precision}",
            "λ": f"{row.lam:g}",
        }
        own = list(_steps(study, row))
        steps += [where | step for step in own]
        if study.pair(row.choice) is study.pair(study.chosen.choice):
            order = study.pair(row.choice).table.order()
            shares += [
                {
                    "plan": f"{search['scope']} λ={row.lam:g}",
                    "level": s["level"],
                    "share": s["images %"],
                    "order": order.index(s["level"]),
                }
                for s in own
            ]
        if row.kind == "cascade":
            shared = study.outcome(replace(row.choice, plan=Plan.from_record(search["shared_plan"])))
            thresholds.append(
                where
                | {
                    "objective": search["objective"],
                    "objective with one": search["shared_objective"],
                    "top-1 %": 100 * row.top1,
                    "top-1 % with one": 100 * shared.top1,
                }
            )
        best = np.minimum.accumulate(search["trace"]) / search["objective"] - 1
        traces += [
            {"search": " ".join(where.values()), "evaluation": at + 1, "excess": round(100 * value, 3)}
            for at, value in enumerate(best)
        ]
    if shares:
        note = (
            f"On {study.chosen.choice.runtime} in {study.chosen.choice.precision.upper()}. A higher λ asks "
            "for more accuracy."
        )
        yield Analysis(
            "lambda",
            "Images answered by each level, against λ",
            note,
            chart=charts.bars(shares, "share", "% of test images", "plan", "level"),
        )
    if traces:
        x, y = (
            number("evaluation", "evaluations"),
            number("excess", "% above the final objective") | {"scale": {"type": "symlog"}},
        )
        note = "A line for each search: the best plan that GP-UCB had found. The exact sweep closes the rest."
        yield Analysis(
            "convergence",
            "Search convergence",
            note,
            chart=charts.lines(traces, x, y, "search", legend=False, opacity=0.6, interpolate="step-after"),
        )
    yield Analysis(
        "lambda-steps", "Every plan's levels", "Images, accuracy and measured time at each level.", steps
    )
    yield Analysis(
        "shared-threshold",
        "One threshold against one a level",
        "The objective is on validation, and lower is better.",
        thresholds,
    )
