"""Fix the plans that the proof will test. Of the proof images, only their number is used."""

import math
from dataclasses import dataclass, replace

from offramp.cascade.plan import Choice, Plan
from offramp.cascade.scores import Scores
from offramp.config.promise import Limits, Promise
from offramp.config.search import Objective
from offramp.proof.evidence import Evidence, Validation
from offramp.proof.sequence import Designer
from offramp.search.frontier import Candidate, Tables, belief_weights, beliefs_of, candidates


@dataclass(frozen=True)
class Design:
    reference: Choice
    """The reference in FP32, on the runtime where it is cheapest."""
    reference_cost: float
    designer: Designer
    weights: dict[str, float]
    """Each level's share in what they all believe."""
    found: list[Candidate]
    planned: list[Candidate]
    ignores_limits: bool = False
    """No plan is within them."""

    @property
    def reference_fits(self) -> bool:
        return self.designer.start_cost < math.inf


def most_accurate(float_scores: Scores, models: list[str], design_images: int) -> str:
    """Return the default reference. With no labels, it is the first."""
    return min(models, key=lambda model: float_scores.wrong(model)[:design_images].sum())


def design_proof(
    tables: Tables,
    validation: Validation,
    reference: str,
    precisions: list[str],
    objective: Objective,
    promise: Promise,
) -> Design:
    """`tables` hold each pair's costs, and its scores for the validation images."""
    plain, plain_cost = _plain_reference(tables, reference, objective)
    limits = _limits_at_frame_rate(promise.limits, objective)
    fits, scores = _fits(tables, plain, limits), validation.scores.take(validation.design)
    answers, weights = scores.logits[reference].argmax(axis=1), belief_weights(scores)
    labels = (scores if scores.has_enough_labels else scores.or_answers_of(reference)).labels
    allowed = {
        key: (table, replace(own.take(validation.design), labels=labels))
        for key, (table, own) in tables.items()
        if key[1] in precisions
    }
    designer = Designer(beliefs_of(scores, weights), answers, promise, plain_cost if fits else math.inf)
    found = candidates(allowed, designer.beliefs, answers, objective, limits)
    if not found and not fits:
        any_rate = objective.model_copy(update={"frame_rate": None})
        no_limits = promise.model_copy(update={"limits": Limits()})
        design = design_proof(tables, validation, reference, precisions, any_rate, no_limits)
        return replace(design, ignores_limits=True)
    images = Evidence(validation, reference, promise.bound_confidence).independent_images
    planned = designer.sequence(found, images, validation.labelled_share)
    return Design(plain, plain_cost, designer, weights, found, planned)


def _limits_at_frame_rate(limits: Limits, objective: Objective) -> Limits:
    if not objective.frame_rate:
        return limits
    latency_ms = min(limits.latency_ms or math.inf, 1e3 / objective.frame_rate)
    return limits.model_copy(update={"latency_ms": latency_ms})


def _plain_reference(tables: Tables, reference: str, objective: Objective) -> tuple[Choice, float]:
    costs = {
        runtime: table.per_exit([reference], objective.cost, objective.frame_rate)[0]
        for (runtime, precision), (table, _) in tables.items()
        if precision == "fp32" and reference in table.costs
    }
    return Choice(min(costs, key=costs.__getitem__), "fp32", Plan.alone(reference)), min(costs.values())


def _fits(tables: Tables, static: Choice, limits: Limits) -> bool:
    table, levels = tables[static.runtime, static.precision][0], static.plan.levels
    latency_ms, energy_mj = 1e3 * table.along(levels).latency_s[0], 1e3 * table.along(levels).energy_j[0]
    figures = {
        "latency_ms": latency_ms,
        "p95_ms": latency_ms,
        "energy_mj": energy_mj,
        "memory_mb": table.memory_mb(levels),
    }
    return all(figures[key] <= highest for key, highest in limits if highest)
