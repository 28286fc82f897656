"""What the search sees: for any chain of levels, each image's confidence and error at each step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from offramp.cascade.costs import CostTable
from offramp.cascade.plan import Plan, Step
from offramp.cascade.routing import exit_levels, mixed, readings
from offramp.cascade.scores import Scores
from offramp.config.promise import Limits
from offramp.config.search import Objective
from offramp.search.mixing import fit_weights

FITTED_CELLS, MIN_FITTED_IMAGES = 50_000, 1000
_TIE_BREAK = 1e-9
Row = NDArray[np.float32]


@dataclass(frozen=True)
class Chain:
    """Arrays are [step, image], or [step]."""

    steps: tuple[Step, ...]
    confidences: NDArray[np.float32]
    rivals: NDArray[np.float32]
    errors: NDArray[np.float32]
    costs: NDArray[np.float64]
    limits: list[tuple[NDArray[np.float64], float]]
    """Figures for each step, and the highest mean over images that each may have."""
    shared: bool = False
    """Whether one threshold serves all steps."""

    @property
    def levels(self) -> tuple[str, ...]:
        return tuple(step.level for step in self.steps)

    @property
    def gates(self) -> int:
        return len(self.steps) - 1


@dataclass(frozen=True)
class Point:
    """A plan with its error rate and mean cost on the search's images."""

    plan: Plan
    error: float
    cost: float


@dataclass(frozen=True)
class TradeOff:
    lam: float
    base_error: float
    base_cost: float

    def __call__(
        self, error: NDArray[np.float64] | float, cost: NDArray[np.float64] | float
    ) -> NDArray[np.float64]:
        # At λ = 1 equal errors go to the cheaper plan, and at 0 equal costs to the more accurate one.
        lam = np.clip(self.lam, _TIE_BREAK, 1 - _TIE_BREAK)
        return lam * error / self.base_error + (1 - lam) * cost / self.base_cost

    def of(self, point: Point) -> float:
        return float(self(point.error, point.cost))

    def best(self, points: Sequence[Point]) -> Point:
        return min(points, key=lambda point: (round(self.of(point), 13), len(point.plan.steps)))


class Problem:
    def __init__(
        self,
        scores: Scores,
        table: CostTable,
        objective: Objective,
        losses: NDArray[np.float32] | None = None,
        limits: Limits | None = None,
    ) -> None:
        """`losses` is [image, class]: what each answer counts as. By default a wrong one counts 1.

        With `losses`, some of the images may be unlabelled.
        """
        self.scores, self.table, self.objective = scores, table, objective
        self._losses, self._limits = losses, limits or Limits()
        self.classes = next(iter(scores.logits.values())).shape[1]
        self._fitted = scores.labelled.thinned(max(FITTED_CELLS // self.classes, MIN_FITTED_IMAGES))
        self._last_step = cache(self._make_last_step)

    def thinned(self, images: int) -> "Problem":
        if len(self.scores) <= images or self._losses is not None:
            return self
        return Problem(self.scores.thinned(images), self.table, self.objective, limits=self._limits)

    def trade_off(self, lam: float) -> TradeOff:
        """Error and cost count relative to those of the most accurate whole model."""
        names = list(self.table.costs)
        # A whole model may be refused in INT8 while its scouts are not.
        wholes = [name for name in names if self.table.levels[name].kind == "whole"] or names
        base = min((self.point(self.chain((name,)), []) for name in wholes), key=lambda p: (p.error, p.cost))
        return TradeOff(lam, max(base.error, 1 / len(self.scores)), base.cost)

    def chain(self, levels: tuple[str, ...]) -> Chain:
        if len(levels) == 1:
            parts = [(Step(levels[0]), *self._judged(self.scores.logits[levels[0]]))]
        else:
            parts = [self._last_step(levels[: index + 1]) for index in range(len(levels))]
        steps, *judged = zip(*parts, strict=True)
        costs = self.table.per_exit(levels, self.objective.cost, self.objective.frame_rate)
        confidences, rivals, errors = map(np.stack, judged)
        shared = self.objective.thresholds == "one"
        return Chain(steps, confidences, rivals, errors, costs, self._limits_of(levels), shared)

    def point(self, chain: Chain, thresholds: Sequence[float]) -> Point:
        thresholds = list(thresholds[:1]) * chain.gates if chain.shared else thresholds
        exits = exit_levels(chain.confidences, chain.rivals, thresholds)
        steps = [
            replace(step, threshold=float(bar)) for step, bar in zip(chain.steps, thresholds, strict=False)
        ]
        error = chain.errors[exits, np.arange(len(exits))].mean(dtype=np.float64)
        plan = Plan((*steps, chain.steps[-1]), self.objective.confidence if steps else Plan.rule)
        return Point(plan, float(error), float(chain.costs[exits].mean()))

    def _make_last_step(self, levels: tuple[str, ...]) -> tuple[Step, Row, Row, Row]:
        steps = [self._last_step(levels[:index])[0] for index in range(1, len(levels))]
        step = Step(levels[-1])
        if self.objective.mixing:
            logits = [self._fitted.logits[step.level]] + (
                [_logits_after(steps, self._fitted)] if steps else []
            )
            step = Step(step.level, None, *fit_weights(logits, self._fitted.labels))
        return step, *self._judged(_logits_after([*steps, step], self.scores))

    def _judged(self, logits: NDArray[np.float32]) -> tuple[Row, Row, Row]:
        answers = logits.argmax(axis=1)
        errors = answers != self.scores.labels
        if self._losses is not None:
            errors = self._losses[np.arange(len(answers)), answers]
        return *readings(logits, self.objective.confidence), errors.astype(np.float32)

    def _limits_of(self, levels: tuple[str, ...]) -> list[tuple[NDArray[np.float64], float]]:
        exits, limits = self.table.along(levels), self._limits
        every = [
            (1e3 * exits.latency_s, limits.latency_ms),
            (1e3 * exits.energy_j, limits.energy_mj),
            (np.full(len(levels), self.table.memory_mb(levels)), limits.memory_mb),
            (1.0 * (1e3 * exits.latency_s > (limits.p95_ms or 0)), limits.p95_ms and 0.05),
        ]
        return [(figures, highest) for figures, highest in every if highest]


def _logits_after(steps: Sequence[Step], scores: Scores) -> NDArray[np.float32]:
    logits = mixed(steps[0], scores.logits[steps[0].level], None)
    for step in steps[1:]:
        logits = mixed(step, scores.logits[step.level], logits)
    return logits
