"""Choose which levels to chain, by a beam search over coarse grids of thresholds."""

from collections.abc import Sequence

import numpy as np

from offramp.search.problem import Problem, TradeOff
from offramp.search.sweep import even_grids, surfaces

MAX_STEPS = 6
COARSE_CELLS = 2**13
SCREENED_CELLS, MIN_SCREENED_IMAGES = 100_000, 2000


def shortlist(
    problem: Problem, trade_offs: Sequence[TradeOff], width: int, keep: int
) -> list[tuple[str, ...]]:
    """Return the `keep` most promising chains for each trade-off. Cheaper levels come first."""
    problem = problem.sketched(max(SCREENED_CELLS // problem.classes, MIN_SCREENED_IMAGES))
    order = problem.table.order()
    values: dict[tuple[str, ...], list[float]] = {}

    def best_of(chains: Sequence[tuple[str, ...]], count: int) -> list[tuple[str, ...]]:
        ranks = np.argsort([values[levels] for levels in chains], axis=0, kind="stable")
        return [chains[index] for index in np.unique(ranks[:count])]

    beam: list[tuple[str, ...]] = [()]
    for _ in range(min(MAX_STEPS, len(order))):
        grown = (
            tuple(x for x in order if x in (*held, new)) for held in beam for new in order if new not in held
        )
        longer, shorter = list(dict.fromkeys(grown)), list(values.values())
        for levels in longer:
            chain = problem.chain(levels)
            error, cost = surfaces(chain, even_grids(chain, COARSE_CELLS))
            values[levels] = [round(float(trade_off(error, cost).min()), 13) for trade_off in trade_offs]
        beam = best_of(longer, width)
        if (
            len(beam[0]) > 2
            and (np.min([values[c] for c in beam], axis=0) > 1.02 * np.min(shorter, axis=0)).all()
        ):
            break
    return best_of(list(values), keep)
