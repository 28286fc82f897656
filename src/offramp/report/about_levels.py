"""Analyses of the levels, and of their training."""

from collections.abc import Iterator
from dataclasses import replace

from offramp.cascade.plan import Choice, Plan, Step
from offramp.config.search import Objective
from offramp.report import charts
from offramp.report.analysis import Analysis
from offramp.report.charts import number
from offramp.report.results import Record, Study

ADDED_HEADS_THRESHOLD = 0.9


def of_levels(study: Study, objective: Objective, published: dict[str, float]) -> Iterator[Analysis]:
    levels = []
    for profile in study.profiles:
        for level in profile["levels"]:
            name = level["name"]
            choice = Choice(profile["runtime"], profile["precision"], Plan.alone(name))
            alone = study.row(choice, profile["figures"][name], study.folder)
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
                    "ms": 1e3 * alone.figures["latency_s"],
                    "mJ": 1e3 * alone.figures["energy_j"],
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
    added, scale = [], reference.figures["latency_s"] / table.costs[reference.model].alone_s
    for count in range(len(exits) + 1 if exits else 0):
        steps = (*(Step(name, ADDED_HEADS_THRESHOLD) for name in exits[:count]), Step(reference.model))
        plan = Plan(steps, objective.confidence)
        outcome = study.outcome(choice := replace(reference.choice, plan=plan))
        latency_s = scale * table.along(plan.levels).latency_s[outcome.exits].mean()
        added.append(
            {
                "heads": count,
                "error %": 100 * (1 - outcome.top1),
                "ms": 1e3 * latency_s,
                "MMACs": study.operations(choice).mean() / 1e6,
            }
        )
    note = (
        f"{reference.model} in FP32 with its first heads, all at a threshold of {ADDED_HEADS_THRESHOLD}. "
        "Times are computed from the cost table, scaled to the model's measured time."
    )
    yield Analysis("added-heads", "As heads are added", note, added)


def of_training(histories: list[Record]) -> Iterator[Analysis]:
    points = [
        {"net": net, "epoch": at + 1, **epoch}
        for history in histories
        for net, epochs in history["curves"].items()
        for at, epoch in enumerate(epochs)
    ]
    x = number("epoch", "epoch", tickMinStep=1, labelExpr="datum.value % 1 ? '' : datum.value")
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
    stages = [
        {
            "head": stage["level"],
            "images reaching %": 100 * stage["reaching"],
            "going on %": 100 * stage["going_on"],
            "MMACs saved": stage["saved_macs"] / 1e6,
            "MMACs spent": stage["spent_macs"] / 1e6,
            "kept": "yes" if stage["kept"] else "no",
        }
        for history in histories
        for stage in history.get("stages", [])
    ]
    note = "On training images. A head is kept if those that stop there save more than the others spend."
    yield Analysis("gain-test", "The gain test", note, stages)
