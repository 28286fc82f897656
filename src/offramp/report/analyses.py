"""The tables and charts that explain a study."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image

from offramp.cascade.plan import Choice, Plan, Step
from offramp.config.search import Objective
from offramp.report import charts
from offramp.report.charts import Spec, number
from offramp.report.results import Record, Row, Study

SAMPLES, THUMBNAIL = 10, 96
ADDED_HEADS_THRESHOLD = 0.9


@dataclass(frozen=True)
class Analysis:
    key: str
    title: str
    note: str
    table: list[Record] = field(default_factory=list)
    chart: Spec | None = None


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

    table = study.pair(chosen.choice).table
    operations = table.operations(chosen.choice.plan.levels)
    whole = study.pair(study.reference.choice).table.levels[study.reference.model].macs
    ours, theirs = study.outcome(chosen.choice), study.outcome(study.reference.choice)
    classes = [
        {
            "class": study.data.classes[label],
            "images": int(here.sum()),
            "top-1 %": 100 * (1 - ours.wrong[here].mean()),
            "reference %": 100 * (1 - theirs.wrong[here].mean()),
            "first level %": 100 * (ours.exits[here] == 0).mean(),
            "fewer operations ×": whole / max(operations[ours.exits[here]].mean(), 1),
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
            "Plans are tested on validation images from the safest to the cheapest. The test stops at the "
            "first bound over the budget."
        )
        x, y = (
            number("plan", "plans, in the order tested", tickMinStep=1),
            number("points", "points of top-1 lost"),
        )
        yield Analysis(
            "proof", "The proof", note, chart=charts.lines(tested, x, y, "series", point=len(tested) < 10)
        )


def of_levels(study: Study, objective: Objective, published: dict[str, float]) -> Iterator[Analysis]:
    levels = []
    for profile in study.profiles:
        for level in profile["levels"]:
            name, figures = level["name"], profile["figures"][level["name"]]
            choice = Choice(profile["runtime"], profile["precision"], Plan.alone(name))
            alone = study.row(choice, figures, study.folder)
            rivals = [
                row
                for row in study.rows
                if row.top1 >= alone.top1 and study.pair(row.choice) is study.pair(choice)
            ]
            match = min([alone, *rivals], key=lambda row: row.cost(objective))
            levels.append(
                {
                    "level": name,
                    "runtime": f"{choice.runtime} {choice.precision}",
                    "top-1 %": 100 * alone.top1,
                    **(
                        {"published %": 100 * published[name] if name in published else None}
                        if published
                        else {}
                    ),
                    "MMACs": level["macs"] / 1e6,
                    "ms": 1e3 * figures["latency_s"],
                    "mJ": 1e3 * figures["energy_j"],
                    "head ms": 1e3 * profile["costs"][name]["detour_s"] if level["kind"] == "exit" else None,
                    "cheapest plan as accurate": None
                    if match.choice == choice
                    else match.label.partition(",")[0],
                    "cost saved %": None
                    if match.choice == choice
                    else 100 * (1 - match.cost(objective) / alone.cost(objective)),
                    "scored on": "device" if profile["scored_on_device"] else "host",
                }
            )
    yield Analysis(
        "levels",
        "Each level alone",
        "A head's time is what it adds for an image that goes on past it.",
        levels,
    )

    best, limits = 0.0, []
    for row in sorted(study.distinct_rows, key=lambda row: row.figures["latency_s"]):
        if row.top1 > best:
            best = row.top1
            limits.append(
                {"from ms": 1e3 * row.figures["latency_s"], "top-1 %": 100 * best, "plan": row.label}
            )
    yield Analysis(
        "time-limit",
        "Best accuracy under a time limit",
        "Each row is the most accurate that was measured at or under its mean latency.",
        limits,
    )

    reference = study.reference
    table = study.pair(reference.choice).table
    exits = [name for name in table.order() if table.levels[name].trunk == reference.model][:-1]
    added = []
    for count in range(len(exits) + 1 if exits else 0):
        plan = Plan((*(Step(name, ADDED_HEADS_THRESHOLD) for name in exits[:count]), Step(reference.model)))
        outcome = study.outcome(replace(reference.choice, plan=plan))
        latency_s = table.along(plan.levels).latency_s[outcome.exits].mean()
        added.append(
            {
                "heads": count,
                "error %": 100 * (1 - outcome.top1),
                "ms": 1e3 * latency_s,
                "MMACs": table.operations(plan.levels)[outcome.exits].mean() / 1e6,
            }
        )
    note = (
        f"{reference.model} in FP32 with its first heads, all at a threshold of {ADDED_HEADS_THRESHOLD}. "
        "Times are computed from the cost table."
    )
    yield Analysis("added-heads", "As heads are added", note, added)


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
                    "with one threshold": search["shared_objective"],
                    "top-1 %": 100 * row.top1,
                    "with one %": 100 * shared.top1,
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


def of_power(study: Study) -> Iterator[Analysis]:
    source = study.recommendation["about"]["power_source"]
    layers, kinds = [], []
    for profile in study.profiles:
        model, by_kind = f"{profile['model']} {profile['precision']}", defaultdict[str, float](float)
        for layer in profile.get("layers", []):
            layers.append(
                {
                    "model": model,
                    "layer": layer["layer"],
                    "kind": layer["kind"],
                    "mJ": 1e3 * layer["energy_j"],
                }
            )
            by_kind[layer["kind"]] += 1e3 * layer["energy_j"]
        for order, (kind, mj) in enumerate(sorted(by_kind.items(), key=lambda item: -item[1])):
            kinds.append({"model": model, "kind": kind if order < 3 else "other", "mJ": mj, "order": order})
    if layers:
        note = (
            f"Apportioned: each whole model's {source} energy, shared out by ONNX Runtime's time for each "
            "operator."
        )
        yield Analysis(
            "layer-kinds",
            "Energy by layer kind",
            note,
            chart=charts.bars(kinds, "mJ", f"mJ an image, {source}", "model", "kind"),
        )
        yield Analysis("layers", "Energy per layer", note, layers)
    if windows := study.recommendation["traces"]:
        samples = [
            {"plan": w["subject"], "repeat": w["repeat"], "s": s, "W": watts}
            for w in windows
            for s, watts in w["samples"]
        ]
        trace = charts.lines(samples, number("s", "seconds into the window"), number("W", "watts"), "plan")
        line = {
            "mark": trace.pop("mark"),
            "encoding": trace.pop("encoding") | {"detail": {"field": "repeat"}},
        }
        counted = {
            "data": {
                "values": [{"s": windows[0]["trim_s"], "to": windows[0]["seconds"] - windows[0]["trim_s"]}]
            },
            "mark": {"type": "rect", "color": "#eef2f6"},
            "encoding": {"x": line["encoding"]["x"], "x2": {"field": "to"}},
        }
        note = "The recommendation and the reference, every repeat. Only samples in the shaded part count."
        yield Analysis("power", "Power traces", note, chart=trace | {"layer": [counted, line]})


def of_set_up(study: Study, curves: dict[str, list[Record]]) -> Iterator[Analysis]:
    points = [
        {"net": net, "epoch": at + 1, **epoch}
        for net, epochs in curves.items()
        for at, epoch in enumerate(epochs)
    ]
    x = number("epoch", "epoch", tickMinStep=1)
    if points:
        note = (
            "Heads and scouts learn from softened targets, so their loss is not comparable with a base "
            "model's."
        )
        yield Analysis(
            "loss",
            "Training loss",
            note,
            chart=charts.lines(points, x, number("loss", "loss"), "net", point=True),
        )
    if watched := [point for point in points if "val_top1" in point]:
        y = number("val_top1", "top-1 on a part of validation", format=".0%")
        yield Analysis(
            "training",
            "Accuracy while training",
            "The last epoch is kept, whatever this shows.",
            chart=charts.lines(watched, x, y, "net", point=True),
        )
    skipped = [
        {"what": level, "runtime": profile["runtime"], "precision": profile["precision"], "reason": reason}
        for profile in study.profiles
        for level, reason in profile["skipped"].items()
    ]
    skipped += [
        {
            "what": f"{search['name']} λ={search['lambda']:g}",
            "runtime": plan["runtime"],
            "precision": plan["precision"],
            "reason": plan["figures"]["skipped"],
        }
        for search in study.searches.values()
        for plan in search["plans"]
        if "skipped" in plan["figures"]
    ]
    yield Analysis("skipped", "Skipped", "What a runtime could not run, in its own words.", skipped)
    about = dict(study.recommendation["about"])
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
