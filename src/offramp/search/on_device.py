"""The search, with each plan's cost measured on the device instead of looked up."""

from functools import cache, partial
from pathlib import Path

from offramp.cascade.plan import Choice, Plan
from offramp.cascade.tables import open_pairs
from offramp.config.device import Device
from offramp.config.search import Objective
from offramp.devices.bench import open_bench
from offramp.devices.measure import PlanBench
from offramp.errors import OfframpError
from offramp.search.problem import Problem
from offramp.search.tune import tune, write_plans

_FIGURES = {"edp": "edp", "energy": "energy_j", "latency": "latency_s"}


def tune_on_device(
    out: Path,
    scratch: Path,
    data: Path,
    levels: list[Path],
    costs: list[Path],
    scores: list[Path],
    name: str,
    lam: float,
    precisions: list[str],
    objective: Objective,
    evaluations: int,
    seed: int,
    device_name: str,
    device: Device,
) -> None:
    pairs, results = open_pairs(costs, scores), []
    with open_bench(device_name, device, scratch, out) as bench:
        plans = PlanBench(bench, scratch, data, levels, pairs, split="val")

        @cache
        def real_cost(pair_key: tuple[str, str], plan: Plan) -> float:
            choice = Choice(*pair_key, plan)
            figures = plans.measure([choice], f"Trying a plan of {name} on {device_name}")[choice]
            if "skipped" in figures:
                raise OfframpError(
                    f"{choice.runtime} cannot run {', '.join(plan.levels)}: {figures['skipped']}"
                )
            return figures["above_idle_j" if objective.frame_rate else _FIGURES[objective.cost]]

        for key, pair in ((key, pair) for key, pair in pairs.items() if pair.precision in precisions):
            problem = Problem(pair.scores("val"), pair.table, objective)
            results.append((pair, tune(problem, lam, evaluations, seed, partial(real_cost, key))))
    write_plans(out, name, lam, results)
