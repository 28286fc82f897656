"""The search, with each plan's cost measured on the device instead of looked up."""

from functools import cache
from pathlib import Path

from offramp.cascade.costs import LEAST_ABOVE_IDLE
from offramp.cascade.plan import Choice, Plan
from offramp.cascade.tables import open_pairs
from offramp.config.device import Device
from offramp.config.search import Objective
from offramp.devices.bench import open_bench
from offramp.devices.plan_bench import PlanBench
from offramp.errors import OfframpError
from offramp.jobs.plans.tune import tune_plans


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
    with open_bench(device_name, device, scratch, out) as bench:
        plans = PlanBench(bench, scratch, data, levels, open_pairs(costs, scores), split="val")

        @cache
        def real_cost(runtime: str, precision: str, plan: Plan) -> float:
            choice = Choice(runtime, precision, plan)
            figures = plans.measure([choice], f"Trying a plan of {name} on {device_name}")[choice]
            if "skipped" in figures:
                chain = ", ".join(choice.plan.levels)
                raise OfframpError(f"{choice.runtime} cannot run {chain}: {figures['skipped']}")
            # A noisy meter can put a plan below idle, and the search needs costs above zero.
            floor = LEAST_ABOVE_IDLE * figures["energy_j"] if objective.frame_rate else 0
            return max(figures[objective.figure], floor)

        tune_plans(out, costs, scores, name, lam, precisions, objective, evaluations, seed, real_cost)
