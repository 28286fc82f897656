"""The best plan for one λ: choose the chain, search its thresholds with GP-UCB, and finish exactly."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from offramp.cascade.plan import Plan
from offramp.search.bayes import minimise
from offramp.search.chains import shortlist
from offramp.search.problem import Point, Problem
from offramp.search.sweep import FINE_CELLS, best_on, best_shared, even_grids, swept

BEAM_WIDTH, FINISHED_CHAINS = 10, 6


@dataclass(frozen=True)
class Tuned:
    best: Point
    value: float
    trace: list[float]
    """The objective of each plan that GP-UCB tried."""
    shared: Point
    """The best plan with one threshold for all its steps."""
    shared_value: float


def at_quantiles(problem: Problem, levels: tuple[str, ...], shares: NDArray[np.float64]) -> Point:
    """Let each step answer its share of the images that reach it. One with no share is left out."""
    if (chain := problem.chain(levels)).shared:
        return problem.point(chain, [float(np.quantile(chain.confidences[:-1], 1 - shares[0]))])
    chain = problem.chain(
        (*(level for level, share in zip(levels, shares, strict=False) if share), levels[-1])
    )
    left, thresholds = np.ones(len(problem.scores), bool), []
    for confidences, share in zip(chain.confidences, shares[shares > 0], strict=False):
        reaching = confidences[left]
        thresholds.append(float(np.quantile(reaching, 1 - share)) if share < 1 and len(reaching) else 0.0)
        left &= confidences < thresholds[-1]
    return problem.point(chain, thresholds)


def tune(
    problem: Problem,
    lam: float,
    evaluations: int,
    seed: int,
    real_cost: Callable[[Plan], float] | None = None,
) -> Tuned:
    """With `real_cost`, it and not the cost table judges every plan that GP-UCB tries, and the winner."""
    trade_off = problem.trade_off(lam)

    def judged(point: Point) -> Point:
        return replace(point, cost=real_cost(point.plan)) if real_cost else point

    chains = [
        problem.chain(levels) for levels in shortlist(problem, [trade_off], BEAM_WIDTH, FINISHED_CHAINS)
    ]
    starts = [best_on(problem, chain, even_grids(chain, FINE_CELLS), trade_off) for chain in chains]
    levels = trade_off.best(starts).plan.levels
    tried: list[Point] = []

    def objective(shares: NDArray[np.float64]) -> float:
        tried.append(judged(at_quantiles(problem, levels, shares)))
        return trade_off.of(tried[-1])

    if len(levels) > 1:
        minimise(objective, 1 if chains[0].shared else len(levels) - 1, evaluations, seed)
        found = trade_off.best(tried).plan
        starts.append(problem.point(problem.chain(found.levels), found.thresholds))
    best = trade_off.best(
        [judged(trade_off.best([swept(problem, start, trade_off) for start in starts])), *tried]
    )
    shared = trade_off.best([best_shared(problem, chain, trade_off) for chain in chains])
    return Tuned(
        best, trade_off.of(best), [trade_off.of(point) for point in tried], shared, trade_off.of(shared)
    )
