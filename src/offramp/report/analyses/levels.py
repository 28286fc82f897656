"""What each level gives and costs."""

from collections.abc import Iterator
from dataclasses import replace

from offramp.cascade.plan import Choice, Plan, Step
from offramp.config.search import Objective
from offramp.report.analyses.analysis import Analysis
from offramp.report.records import Record
from offramp.report.study import Study

ADDED_HEADS_THRESHOLD = 0.9


def of_levels(study: Study, objective: Objective, published: dict[str, float]) -> Iterator[Analysis]:
    note = "A head's time is what it adds for an image that goes on past it."
    alone = list(_alone(study, objective, published if study.has_labels else {}))
    yield Analysis("levels", "Each level alone", note, alone)

    title = f"Best {study.metric.noun} under a time limit"
    note = "Each row is the best plan at or under its mean latency."
    yield Analysis("time-limit", title, note, list(_under_time_limits(study)))

    note = (
        f"{study.reference.model} in FP32 with its first heads, all at a threshold of "
        f"{ADDED_HEADS_THRESHOLD}. Times are from the cost table, scaled to the model's own time."
    )
    yield Analysis("added-heads", "As heads are added", note, list(_with_heads(study, objective)))


def _alone(study: Study, objective: Objective, published: dict[str, float]) -> Iterator[Record]:
    for profile in study.profiles:
        for name, figures in profile["figures"].items():
            choice = Choice(profile["runtime"], profile["precision"], Plan.alone(name))
            alone, table = study.row(choice, figures), study.pair(choice).table
            as_good = [row for row in study.rows if row.top1 >= alone.top1 and row.pair == alone.pair]
            match = min([alone, *as_good], key=lambda row: row.cost(objective))
            is_beaten = match.choice != choice
            # The cost table has the head's time at another moment's speed than the row's.
            head_s = alone.figures["latency_s"] * table.costs[name].detour_s / table.costs[name].alone_s
            yield {
                "level": name,
                "runtime": alone.pair,
                f"{study.metric.top1} %": study.share(alone.top1),
                **(
                    {"published %": 100 * published[name] if name in published else None} if published else {}
                ),
                "MMACs": table.levels[name].macs / 1e6,
                "ms": 1e3 * alone.figures["latency_s"],
                "mJ": 1e3 * alone.figures["energy_j"],
                "head ms": 1e3 * head_s if table.levels[name].kind == "exit" else None,
                "cheapest plan as good": match.label.removesuffix(f", {match.pair}") if is_beaten else None,
                "cost saved %": 100 * (1 - match.cost(objective) / alone.cost(objective))
                if is_beaten
                else None,
                "scored on": "device" if profile["scored_on_device"] else "host",
            }


def _under_time_limits(study: Study) -> Iterator[Record]:
    best = 0.0
    for row in sorted(study.distinct_rows, key=lambda row: row.figures["latency_s"]):
        if row.top1 > best:
            best = row.top1
            yield {
                "plan": row.label,
                "from ms": 1e3 * row.figures["latency_s"],
                f"{study.metric.top1} %": study.share(best),
            }


def _with_heads(study: Study, objective: Objective) -> Iterator[Record]:
    reference = study.reference
    table = study.pair(reference.choice).table
    exits = [name for name in table.order() if table.levels[name].trunk == reference.model][:-1]
    scale = reference.figures["latency_s"] / table.costs[reference.model].alone_s
    for count in range(len(exits) + 1 if exits else 0):
        steps = (*(Step(name, ADDED_HEADS_THRESHOLD) for name in exits[:count]), Step(reference.model))
        plan = Plan(steps, objective.confidence)
        outcome = study.outcome(choice := replace(reference.choice, plan=plan))
        yield {
            "heads": count,
            "error %" if study.has_labels else "changed %": study.share(1 - outcome.top1),
            "ms": 1e3 * scale * table.along(plan.levels).latency_s[outcome.exits].mean(),
            "MMACs": study.operations(choice).mean() / 1e6,
        }
