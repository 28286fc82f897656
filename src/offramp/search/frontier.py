"""A dense path of plans, from the safest to the cheapest."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from scipy.special import expit, logit, softmax

from offramp.cascade.costs import CostTable
from offramp.cascade.levels import FLOAT_TWIN
from offramp.cascade.plan import NEVER, Choice
from offramp.cascade.routing import exit_levels
from offramp.cascade.scores import Scores
from offramp.config.promise import Limits
from offramp.config.search import Objective
from offramp.search.chains import shortlist
from offramp.search.mixing import fit_weights, to_fit_on
from offramp.search.problem import Chain, Problem
from offramp.search.sweep import Grid, even_grids, surfaces, thresholds_at

LAMBDAS = expit(np.linspace(-3, 5, 9))
COST_STEP = 1.01
PATH_CELLS, MOST_THRESHOLDS = 2**16, 400
BLUR_LOG_ODDS = 0.5
_SUREST = 1e-6
Tables = Mapping[tuple[str, str], tuple[CostTable, Scores]]


@dataclass(frozen=True)
class Candidate:
    """The shares of images that it is expected to lose and gain on the reference, and to answer otherwise."""

    choice: Choice
    cost: float
    lost: float
    gained: float
    changed: float
    answers: NDArray[np.intp] = field(compare=False)


def belief_weights(scores: Scores) -> dict[str, float]:
    """Weigh the levels against the labels. With few labels, all count alike."""
    if not scores.has_enough_labels:
        return dict.fromkeys(scores.logits, 1 / len(scores.logits))
    sketch = to_fit_on(scores)
    names = sorted(scores.logits, key=lambda name: sketch.scores.wrong(name).mean())
    weights = fit_weights(
        [sketch.scores.logits[name] for name in names], sketch.scores.labels, sketch.log_counts
    )
    return dict(zip(names, weights, strict=True))


def beliefs_of(scores: Scores, weights: Mapping[str, float]) -> NDArray[np.float32]:
    """Return [image, class]: what all levels together believe.

    Plans differ on few images, so counting their errors is noisy. Expected errors rank them more steadily.
    """
    return softmax(sum(np.float32(weight) * scores.logits[name] for name, weight in weights.items()), axis=1)


def candidates(
    tables: Tables,
    beliefs: NDArray[np.float32],
    reference: NDArray[np.intp],
    objective: Objective,
    limits: Limits,
) -> list[Candidate]:
    """Return each pair's most accurate plan at every cost, and the one that is most like the reference.

    `reference` holds that model's answers. Plans that rarely differ from them are the surest to be proven.
    """
    found, rows = [], np.arange(len(reference))
    differs = np.ones_like(beliefs)
    differs[rows, reference] = 0
    aims = [(objective, 1 - beliefs), (objective.model_copy(update={"mixing": False}), differs)]
    for (key, (table, scores)), (how, losses) in product(tables.items(), aims):
        problem = Problem(scores, table, how, losses, limits)
        for chain, thresholds in _frontier(problem):
            # The FP32 table has that plan too, under its plain names.
            if all(name.endswith(FLOAT_TWIN) for name in chain.levels):
                continue
            point = problem.point(chain, thresholds)
            answers = chain.answers[exit_levels(chain.confidences, chain.rivals, point.plan.thresholds), rows]
            lost, gained = (
                float((beliefs[rows, a] * (answers != reference)).mean()) for a in (reference, answers)
            )
            changed, choice = float((answers != reference).mean()), Choice(key[0], key[1], point.plan)
            found.append(Candidate(choice, point.cost, lost, gained, changed, answers))
    return found


def _frontier(problem: Problem) -> Iterator[tuple[Chain, list[float]]]:
    trade_offs = [problem.trade_off(lam) for lam in LAMBDAS]
    chains = [problem.chain(levels) for levels in shortlist(problem, trade_offs, width=2, keep=2)]
    grids = [even_grids(chain, PATH_CELLS, _even_in_log_odds) for chain in chains]
    errors, costs = zip(
        *(map(np.ravel, _blurred(*pair)) for pair in zip(chains, grids, strict=True)), strict=True
    )
    starts = np.cumsum([0, *map(len, errors)])
    error, band = np.concatenate(errors), np.floor(np.log(np.concatenate(costs)) / np.log(COST_STEP))
    order = np.lexsort((error, band))
    least = np.inf
    for cell in order[np.unique(band[order], return_index=True)[1]]:
        if error[cell] < least:
            least, index = error[cell], np.searchsorted(starts, cell, side="right") - 1
            yield chains[index], thresholds_at(grids[index], cell - starts[index])
    # A level alone can be the safest choice without being the most accurate: it may agree with the reference.
    for name in problem.table.costs:
        if np.isfinite(surfaces(chain := problem.chain((name,)), [])[0]):
            yield chain, []


def _even_in_log_odds(confidences: NDArray[np.float32], count: int) -> Grid:
    """Only the unsure few reach a late step. Quantiles of all images would give it too few thresholds."""
    low, high = logit(np.quantile(confidences, [0.002, 0.98]).clip(_SUREST, 1 - _SUREST))
    bars = expit(np.linspace(low, high, min(count, MOST_THRESHOLDS) - 1))
    return np.append(bars, NEVER).astype(np.float32)


def _blurred(chain: Chain, grids: list[Grid]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the error and cost of each plan, averaged with those of plans that have nearby thresholds.

    Otherwise the best thresholds just dodge the faults in the designing images, and fail on the others.
    """
    steps = [np.ptp(logit(grid[:-1].astype(np.float64))) / (len(grid) - 2) for grid in grids]
    widths = [
        min(BLUR_LOG_ODDS / (step + _SUREST), len(grid) / 10) for step, grid in zip(steps, grids, strict=True)
    ]
    error, cost = (
        gaussian_filter(surface, widths, mode="nearest", truncate=2.5)
        for surface in surfaces(replace(chain, limits=[]), grids)
    )
    return np.where(np.isfinite(surfaces(chain, grids)[0]), error, np.inf) if chain.limits else error, cost
