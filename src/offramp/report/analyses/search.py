"""The plans for each λ, and how the search found them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from offramp.cascade.plan import Plan
from offramp.report.analyses.analysis import Analysis
from offramp.report.analyses.recommendation import steps_of
from offramp.report.charts.basic import bars, lines, number
from offramp.report.study import Study


def of_search(study: Study) -> Iterator[Analysis]:
    chosen, top1 = study.chosen, study.metric.top1
    order = study.pair(chosen.choice).table.order()
    shares, steps, thresholds, traces = [], [], [], []
    for origin, entry, row in sorted(
        study.searched, key=lambda found: (found[0].across_models, found[0].name, found[2].pair, found[0].lam)
    ):
        name, own = f"{origin}, {row.pair}", list(steps_of(study, row))
        steps += [{"search": name} | step for step in own]
        shares += [
            {
                "plan": str(origin),
                "level": step["level"],
                "share": 100 * step["images %"].value,
                "in words": step["images %"].in_words,
                "order": order.index(step["level"]),
            }
            for step in own
            if row.pair == chosen.pair
        ]
        if row.kind == "cascade":
            shared = study.outcome(replace(row.choice, plan=Plan.from_record(entry["shared_plan"])))
            thresholds.append(
                {
                    "search": name,
                    "objective": entry["objective"],
                    "objective with one": entry["shared_objective"],
                    f"{top1} %": study.share(row.top1),
                    f"{top1} % with one": study.share(shared.top1),
                }
            )
        excess = np.minimum.accumulate(entry["trace"]) / entry["objective"] - 1
        traces += [
            {"search": name, "evaluation": at + 1, "excess": round(100 * value, 3)}
            for at, value in enumerate(excess)
        ]
    if shares:
        chart = bars(shares, "share", "% of test images", "plan", "level", tooltip="in words")
        yield Analysis(
            "lambda", "Images answered by each level, against λ", f"On {chosen.pair}.", chart=chart
        )
    if traces:
        x = number("evaluation", "evaluations", tickMinStep=1)
        y = number("excess", "% above the final objective") | {"scale": {"type": "symlog"}}
        note = "A line for each search: the best plan that GP-UCB had found. The exact sweep closes the rest."
        chart = lines(traces, x, y, "search", legend=False, opacity=0.6, interpolate="step-after")
        yield Analysis("convergence", "Search convergence", note, chart=chart)
    note = f"Images, {study.metric.noun} and mean time at each level."
    yield Analysis("lambda-steps", "Every plan's levels", note, steps)
    note = "The objective is on validation, and lower is better."
    yield Analysis("shared-threshold", "One threshold against one a level", note, thresholds)
