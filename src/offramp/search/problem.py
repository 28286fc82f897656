"""What the search sees: for any chain of levels, each image's confidence and error at each step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from offramp.cascade.costs import CostTable
from offramp.cascade.plan import Plan, Step
from offramp.cascade.routing import exit_levels, mixed, readings
from offramp.cascade.scores import Scores
from offramp.config.promise import Limits
from offramp.config.search import Objective
from offramp.search.mixing import fit_weights, to_fit_on
from offramp.search.sketch import Sketch, sketched

_TIE_BREAK = 1e-9
Row = NDArray[np.float32]


@dataclass(frozen=True)
class Chain:
    """Arrays are [step, image], or [step]."""

    steps: tuple[Step, ...]
    confidences: NDArray[np.float32]
    rivals: NDArray[np.float32]
    errors: NDArray[np.float32]
    answers: NDArray[np.intp]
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
        self._log_counts: NDArray[np.float32] | float = 0
        self._step, self._last_step = cache(self._fitted_step), cache(self._make_last_step)

    @cached_property
    def _fitted(self) -> Sketch:
        return to_fit_on(self.scores)

    def sketched(self, images: int) -> Problem:
        """Return a problem that is quicker and less exact, with the same mixing weights."""
        sketch = sketched(Sketch(self.scores, self._losses), images)
        problem = Problem(sketch.scores, self.table, self.objective, sketch.losses, self._limits)
        problem._step, problem._log_counts = self._step, sketch.log_counts
        return problem

    def trade_off(self, lam: float) -> TradeOff:
        return TradeOff(lam, max(self._base.error, 1 / len(self.scores)), self._base.cost)

    @cached_property
    def _base(self) -> Point:
        """Error and cost count relative to those of the most accurate whole model."""
        names = list(self.table.costs)
        # A whole model may be refused in INT8 while its scouts are not.
        wholes = [name for name in names if self.table.levels[name].kind == "whole"] or names
        return min((self.point(self.chain((name,)), []) for name in wholes), key=lambda p: (p.error, p.cost))

    def chain(self, levels: tuple[str, ...]) -> Chain:
        if len(levels) == 1:
            parts = [(Step(levels[0]), *self._judged(self.scores.logits[levels[0]]))]
        else:
            parts = [self._last_step(levels[: index + 1]) for index in range(len(levels))]
        steps, *judged = zip(*parts, strict=True)
        costs = self.table.per_exit(levels, self.objective.cost, self.objective.frame_rate)
        confidences, rivals, errors, answers = map(np.stack, judged)
        shared = self.objective.thresholds == "one"
        return Chain(steps, confidences, rivals, errors, answers, costs, self._limits_of(levels), shared)

    def point(self, chain: Chain, thresholds: Sequence[float]) -> Point:
        thresholds = list(thresholds[:1]) * chain.gates if chain.shared else thresholds
        exits = exit_levels(chain.confidences, chain.rivals, thresholds)
        steps = [
            replace(step, threshold=float(bar)) for step, bar in zip(chain.steps, thresholds, strict=False)
        ]
        error = chain.errors[exits, np.arange(len(exits))].mean(dtype=np.float64)
        plan = Plan((*steps, chain.steps[-1]), self.objective.confidence if steps else Plan.rule)
        return Point(plan, float(error), float(chain.costs[exits].mean()))

    def _fitted_step(self, levels: tuple[str, ...]) -> Step:
        if not self.objective.mixing:
            return Step(levels[-1])
        scores = self._fitted.scores
        logits = [scores.logits[levels[-1]]]
        if len(levels) > 1:
            logits.append(self._logits_after(levels[:-1], scores))
        step = Step(levels[-1], None, *fit_weights(logits, scores.labels, self._fitted.log_counts))
        # A sum that is sharper than its levels is also surer of images that show no class.
        excess = max(step.weight + step.carry * self._total_weight(levels[:-1]), 1)
        return replace(step, weight=round(step.weight / excess, 3), carry=round(step.carry / excess, 3))

    def _total_weight(self, levels: tuple[str, ...]) -> float:
        if not levels:
            return 0
        step = self._step(levels)
        return step.weight + step.carry * self._total_weight(levels[:-1])

    def _logits_after(self, levels: tuple[str, ...], scores: Scores) -> NDArray[np.float32]:
        step = self._step(levels)
        earlier = self._logits_after(levels[:-1], scores) if step.carry else None
        return mixed(step, scores.logits[step.level], earlier)

    def _make_last_step(self, levels: tuple[str, ...]) -> tuple[Step, Row, Row, Row, NDArray[np.intp]]:
        # With no mixing, a level reads the same after any other.
        if len(levels) > 1 and not self.objective.mixing:
            return self._last_step(levels[-1:])
        return self._step(levels), *self._judged(self._logits_after(levels, self.scores))

    def _judged(self, logits: NDArray[np.float32]) -> tuple[Row, Row, Row, NDArray[np.intp]]:
        answers = logits.argmax(axis=1)
        errors = answers != self.scores.labels
        if self._losses is not None:
            errors = self._losses[np.arange(len(answers)), answers]
        return (
            *readings(logits + self._log_counts, self.objective.confidence),
            errors.astype(np.float32),
            answers,
        )

    def _limits_of(self, levels: tuple[str, ...]) -> list[tuple[NDArray[np.float64], float]]:
        exits, limits = self.table.along(levels), self._limits
        every = [
            (1e3 * exits.latency_s, limits.latency_ms),
            (1e3 * exits.energy_j, limits.energy_mj),
            (np.full(len(levels), self.table.memory_mb(levels)), limits.memory_mb),
            (1.0 * (1e3 * exits.latency_s > (limits.p95_ms or 0)), limits.p95_ms and 0.05),
        ]
        return [(figures, highest) for figures, highest in every if highest]
