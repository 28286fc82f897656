"""Exact search over grids of thresholds, by cumulative sums."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from offramp.cascade.plan import NEVER
from offramp.cascade.routing import exit_levels
from offramp.search.problem import Chain, Point, Problem, TradeOff

FINE_CELLS = 2**18
Grid = NDArray[np.float32]
"""Rising thresholds for one step."""


def thresholds_for(confidences: NDArray[np.float32], count: int) -> Grid:
    """Return at most `count` thresholds at even quantiles: all that differ, if there are no more than that.

    Each lies midway between two confidences, where rounding on another CPU is least likely to cross it.
    """
    ordered = np.sort(confidences)
    upper = ordered[np.linspace(0, len(ordered) - 1, min(count - 1, len(ordered))).round().astype(np.intp)]
    below = np.searchsorted(ordered, upper) - 1
    middles = np.where(below < 0, np.float32(0), (ordered[below] + upper) / 2)
    return np.unique(np.append(middles, np.float32(NEVER)))


def even_grids(
    chain: Chain, cells: int, spaced: Callable[[NDArray[np.float32], int], Grid] = thresholds_for
) -> list[Grid]:
    if chain.shared and chain.gates:
        return [spaced(_edges(chain).ravel(), cells)]
    count = max(int(cells ** (1 / max(chain.gates, 1)) + 1e-9), 3)
    return [spaced(confidences, count) for confidences in chain.confidences[:-1]]


def surfaces(chain: Chain, grids: Sequence[Grid]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the error and cost at every combination of thresholds. Past a limit, error is infinite."""
    error, cost, *limited = (_shared_means if chain.shared and grids else _means)(chain, grids)
    for mean, (_, highest) in zip(limited, chain.limits, strict=True):
        error[mean > highest] = np.inf
    return error, cost


def _edges(chain: Chain) -> NDArray[np.float32]:
    """Return [edge, image], rising: the shared thresholds past which an image's exit may change."""
    rivals = chain.rivals[:-1]
    return np.sort(np.concatenate([chain.confidences[:-1], rivals[(rivals >= 0).any(axis=1)]]), axis=0)


def _shared_means(chain: Chain, grids: Sequence[Grid]) -> list[NDArray[np.float64]]:
    (grid,), edges, images = grids, _edges(chain), np.arange(chain.errors.shape[1])
    bars = (np.broadcast_to(row, (chain.gates, len(images))) for row in (*edges, NEVER))
    exits = np.array([exit_levels(chain.confidences, chain.rivals, row) for row in bars])
    cells, means = np.searchsorted(grid, edges.ravel(), side="right"), []
    for values in (chain.errors[exits, images], chain.costs[exits], *(f[exits] for f, _ in chain.limits)):
        changes = np.bincount(cells, np.diff(values.astype(np.float64), axis=0).ravel(), len(grid) + 1)
        means.append((values[0].sum(dtype=np.float64) + changes[:-1].cumsum()) / len(images))
    return means


def _means(chain: Chain, grids: Sequence[Grid]) -> list[NDArray[np.float64]]:
    """Return the mean error, cost and limited figures."""
    count, shape = chain.errors.shape[1], [len(grid) for grid in grids]
    error = np.full(shape, chain.errors[0].sum(dtype=np.float64))
    means = [
        np.full(shape, figures[0]) for figures in (chain.costs, *(figures for figures, _ in chain.limits))
    ]
    cells = np.zeros(count, np.intp)
    for gate, grid in enumerate(grids):
        # An image goes past this step at every threshold from this index on; the last index is "at none".
        cells = cells * (len(grid) + 1) + np.searchsorted(grid, chain.confidences[gate], side="right")
        sides = [side + 1 for side in shape[: gate + 1]]
        sums = []
        for weights in (chain.errors[gate + 1].astype(np.float64) - chain.errors[gate], None):
            total = np.bincount(cells, weights, int(np.prod(sides))).reshape(sides)[(slice(-1),) * len(sides)]
            for axis in range(len(sides)):
                total = total.cumsum(axis)
            sums.append(total.reshape(total.shape + (1,) * (len(shape) - len(sides))))
        error += sums[0]
        for mean, figures in zip(
            means, (chain.costs, *(figures for figures, _ in chain.limits)), strict=True
        ):
            mean += sums[1] * ((figures[gate + 1] - figures[gate]) / count)
    error /= count
    return [error, *means]


def thresholds_at(grids: Sequence[Grid], cell: int | np.intp) -> list[float]:
    indices = np.unravel_index(cell, [len(grid) for grid in grids]) if grids else ()
    return [float(grid[index]) for grid, index in zip(grids, indices, strict=True)]


def best_on(problem: Problem, chain: Chain, grids: Sequence[Grid], trade_off: TradeOff) -> Point:
    return problem.point(chain, thresholds_at(grids, trade_off(*surfaces(chain, grids)).argmin()))


def swept(problem: Problem, start: Point, trade_off: TradeOff) -> Point:
    """Improve a plan by moving each threshold, and each pair of them, to its best place until none moves."""
    chain, best = problem.chain(start.plan.levels), start
    if chain.shared:
        return trade_off.best([start, best_shared(problem, chain, trade_off)])
    every = [thresholds_for(row, len(row) + 1) for row in chain.confidences[:-1]]
    many = [thresholds_for(row, int(FINE_CELLS**0.5)) for row in chain.confidences[:-1]]
    moves = [{gate: every[gate]} for gate in range(chain.gates)]
    moves += [{a: many[a], b: many[b]} for a, b in combinations(range(chain.gates), 2)]
    while True:
        before = best
        for free in moves:
            grids = [
                free.get(gate, np.array([bar], np.float32)) for gate, bar in enumerate(best.plan.thresholds)
            ]
            best = trade_off.best([best, best_on(problem, chain, grids, trade_off)])
        if best is before:
            return best


def best_shared(problem: Problem, chain: Chain, trade_off: TradeOff) -> Point:
    """Return the best plan with one threshold for all steps."""
    chain = replace(chain, shared=True)
    return best_on(problem, chain, even_grids(chain, 2 * chain.confidences.size + 1), trade_off)
