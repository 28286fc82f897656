"""Find the best plan for one λ, on each runtime and precision."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from offramp.cascade.plan import Choice, Plan
from offramp.cascade.scores import Scores
from offramp.cascade.tables import Pair, open_pairs
from offramp.config.search import Objective
from offramp.search.problem import Problem
from offramp.search.tune import tune
from offramp.stored import write_json


def _with_labels(pair: Pair) -> Scores:
    """Where labels are few, the answers of the largest whole model stand in for the others."""
    if (scores := pair.scores("val")).has_enough_labels:
        return scores.labelled
    levels = [pair.table.levels[name] for name in pair.table.costs]
    return scores.or_answers_of(max(levels, key=lambda level: (level.kind == "whole", level.macs)).name)


def tune_plans(
    out: Path,
    costs: list[Path],
    scores: list[Path],
    name: str,
    lam: float,
    precisions: list[str],
    objective: Objective,
    evaluations: int,
    seed: int,
    real_cost: Callable[[str, str, Plan], float] | None = None,
) -> None:
    plans = []
    for key, pair in open_pairs(costs, scores).items():
        if pair.precision not in precisions:
            continue
        measured = partial(real_cost, *key) if real_cost else None
        problem = Problem(_with_labels(pair), pair.table, objective)
        tuned = tune(problem, lam, evaluations, seed, measured)
        found = {"objective": tuned.value, "trace": tuned.trace}
        shared = {"shared_plan": asdict(tuned.shared.plan), "shared_objective": tuned.shared_value}
        plans.append(asdict(Choice(*key, tuned.best.plan)) | found | shared)
    write_json(out / "plans.json", {"name": name, "lambda": lam, "plans": plans})
