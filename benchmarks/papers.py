"""Judge each model's own exits as the papers do, in a finished project.

    python benchmarks/papers.py PROJECT [MODEL ...]

The plan is the cheapest that is as accurate as its model on validation, with no bound. It is timed in turns
with the model and any recommendation, on test images, in FP32 on ONNX Runtime.
EDP takes power to be the same for both.
"""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import numpy as np
from scipy.special import expit
from turns import classifier, in_turns

from offramp.agent.run import Cascade
from offramp.bundle.stages import Library
from offramp.bundle.write import Target, write_bundle
from offramp.cascade.plan import Choice, Plan
from offramp.cascade.routing import route
from offramp.cascade.tables import Pair, open_pairs
from offramp.config.load import load_settings, read_yaml
from offramp.config.search import Objective
from offramp.data.prepared import open_prepared
from offramp.search.chains import shortlist
from offramp.search.problem import Point, Problem
from offramp.search.sweep import FINE_CELLS, even_grids, surfaces, thresholds_at
from offramp.stored import read_json

TIMED_S = 4


def as_accurate(pair: Pair, model: str, objective: Objective) -> Iterator[Point]:
    problem = Problem(pair.scores("val"), pair.table, objective)
    yield (whole := problem.point(problem.chain((model,)), []))
    trade_offs = [problem.trade_off(lam) for lam in expit(np.linspace(-2, 5, 8))]
    for chain in map(problem.chain, shortlist(problem, trade_offs, width=4, keep=3)):
        error, cost = surfaces(chain, grids := even_grids(chain, FINE_CELLS))
        if (allowed := error <= whole.error + 1e-9).any():
            yield problem.point(chain, thresholds_at(grids, np.where(allowed, cost, np.inf).argmin()))


def cheapest(pair: Pair, model: str, objective: Objective, thresholds: str) -> Plan:
    """Mixing changes the last level's answers too, so it cannot always match the model."""
    ways = ({"thresholds": thresholds, "mixing": mixing} for mixing in {objective.mixing, False})
    points = (point for way in ways for point in as_accurate(pair, model, objective.model_copy(update=way)))
    return min(points, key=lambda point: point.cost).plan


def rows(results: Path, dataset: str, model: str, objective: Objective, work: Path) -> None:
    folder = results / "models" / model
    (pair,) = open_pairs([folder / "costs/local/onnxruntime/fp32"], [folder / "scores/fp32"]).values()
    plans = {"whole": Plan.alone(model)} | {
        how: cheapest(pair, model, objective, how) for how in dict.fromkeys([objective.thresholds, "one"])
    }
    chosen = Choice.from_record(
        read_json(results / "deploy" / dataset / "local/measurement.json")["chosen"]["choice"]
    )
    if chosen.precision == "fp32" and set(chosen.plan.levels) <= set(pair.table.levels):
        plans["recommended"] = chosen.plan
    for name, plan in plans.items():
        write_bundle(work / name, plan, Library([folder / "levels/fp32"], "fp32"), Target("onnxruntime"))
    test, scores = open_prepared(results / "datasets" / dataset / "data").test, pair.scores("test")
    timed = test.spread(int(TIMED_S / pair.table.costs[model].alone_s))
    times = in_turns({name: classifier(Cascade(work / name)) for name in plans}, timed.images, timed.labels)
    base = times["whole"]
    for name, plan in list(plans.items())[1:]:
        outcome, ours = route(plan, scores), times[name]
        fewer = pair.table.levels[model].macs / pair.table.operations(plan.levels)[outcome.exits].mean()
        print(
            f"| {model} | {name} | {len(plan.steps)} | {100 * (1 - scores.wrong(model).mean()):.2f} | "
            f"{100 * outcome.top1:.2f} | {base.ms:.3f} | {base.ms / ours.ms:.2f}× | "
            f"{1 - ours.ms / base.ms:.0%} | {1 - ours.ms_squared / base.ms_squared:.0%} | {fewer:.2f}× |",
            flush=True,
        )


if __name__ == "__main__":
    project = Path(sys.argv[1]).absolute()
    with chdir(project):
        settings = load_settings(read_yaml(project / "config.yaml"))
    columns = "Model, Thresholds, Steps, Top-1 %, Plan's, ms, Speed, Time saved, EDP saved, Fewer operations"
    print(f"| {columns.replace(',', ' |')} |\n|{'---|' * 10}")
    for name in sys.argv[2:] or settings.models:
        with tempfile.TemporaryDirectory() as scratch:
            rows(project / "results", settings.models[name].dataset, name, settings, Path(scratch))
