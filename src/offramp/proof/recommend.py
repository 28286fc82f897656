"""The cheapest plan that is proven to keep the accuracy promise.

The design images fix a sequence of plans. The proof images test them in that order, and the test stops at
the first failure. A plan over the budget can then pass only if the first such plan in the sequence does, so
the chance of a broken promise is that of a single test.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from offramp.cascade.plan import Choice, Plan
from offramp.cascade.routing import route
from offramp.cascade.scores import Scores
from offramp.config.promise import Limits, Promise
from offramp.config.search import Objective
from offramp.proof.evidence import Evidence
from offramp.proof.paired_bound import images_to_prove
from offramp.proof.sequence import designed_candidates, most_promising, safest_first
from offramp.search.frontier import Candidate, Tables

Status = Literal["proven", "reference", "limits conflict", "limits unreachable"]


@dataclass(frozen=True)
class Tested:
    choice: Choice
    cost: float
    loss: float
    """On the proof images."""
    bound: float


@dataclass(frozen=True)
class Recommendation:
    status: Status
    chosen: Tested
    reference: Choice
    reference_cost: float
    sequence: list[Tested]
    proof_images: int
    unproven: Tested | None = None
    images_needed: int | None = None
    """About how many validation images would prove `unproven`."""
    fallback_reason: str | None = None
    """Why the plan that passed on its scores is not the one that ships."""


def most_accurate(float_scores: Scores, models: list[str], design_images: int) -> str:
    """Return the default reference."""
    return min(models, key=lambda model: float_scores.wrong(model)[:design_images].sum())


def recommend(
    tables: Tables,
    float_scores: Scores,
    design_images: int,
    reference: str,
    precisions: list[str],
    objective: Objective,
    promise: Promise,
    groups: NDArray[np.intp] | None = None,
    largest_group: int = 1,
) -> Recommendation:
    """`float_scores` are the FP32 scores of every level, and `tables` hold those of each pair.

    Scores and `groups` are of the validation images: `design_images` design images, then the proof images.
    """
    budget, confidence = promise.max_accuracy_drop, promise.bound_confidence
    design, proof = np.split(np.arange(len(float_scores)), [design_images])
    evidence = Evidence(float_scores.wrong(reference), design_images, groups, confidence, largest_group)
    proof_scores = {key: scores.take(proof) for key, (_, scores) in tables.items()}
    plain = _plain_reference(tables, reference, objective)

    def tested(candidate: Candidate) -> Tested:
        choice = candidate.choice
        if choice.precision == "fp32" and choice.plan == Plan.alone(reference):
            return Tested(choice, candidate.cost, 0, 0)
        wrong = route(choice.plan, proof_scores[choice.runtime, choice.precision]).wrong
        return Tested(choice, candidate.cost, *evidence.loss_and_bound(wrong))

    allowed = {
        key: (table, scores.take(design)) for key, (table, scores) in tables.items() if key[1] in precisions
    }
    design_scores, limits = float_scores.take(design), _limits_at_frame_rate(promise.limits, objective)
    found = designed_candidates(allowed, design_scores, reference, objective, limits)
    reference_fits = _fits(tables, plain.choice, limits)
    if not found and not reference_fits:
        any_rate = objective.model_copy(update={"frame_rate": None})
        no_limits = promise.model_copy(update={"limits": Limits()})
        result = recommend(
            tables,
            float_scores,
            design_images,
            reference,
            precisions,
            any_rate,
            no_limits,
            groups,
            largest_group,
        )
        return replace(result, status="limits unreachable")

    planned = safest_first(found, budget, design_images, plain.cost if reference_fits else math.inf)
    sequence = []
    for candidate in planned:
        sequence.append(tested(candidate))
        if sequence[-1].bound > budget:
            break
    passed = [entry for entry in sequence if entry.bound <= budget]
    result = Recommendation(
        "proven", passed[-1] if passed else plain, plain.choice, plain.cost, sequence, len(proof)
    )
    if passed:
        return result
    if not reference_fits:
        least_loss = min(found, key=lambda candidate: candidate.lost - candidate.gained)
        return replace(result, status="limits conflict", chosen=tested(least_loss))
    if not planned:
        return replace(result, status="reference")
    promising = most_promising(planned, budget, design_images)
    unproven = tested(promising)
    # With too few images for a proof, a loss seen near or over the budget is mostly noise, so it is capped.
    lost = max(promising.lost, promising.gained + min(unproven.loss, 0.75 * budget))
    independent = images_to_prove(lost, promising.gained, budget, confidence)
    # These images have just failed to prove it, so ask for at least twice as many.
    needed = independent and math.ceil(max(independent / evidence.independent_images, 2) * len(float_scores))
    return replace(result, status="reference", unproven=unproven, images_needed=needed)


def _limits_at_frame_rate(limits: Limits, objective: Objective) -> Limits:
    if not objective.frame_rate:
        return limits
    latency_ms = min(limits.latency_ms or math.inf, 1e3 / objective.frame_rate)
    return limits.model_copy(update={"latency_ms": latency_ms})


def _plain_reference(tables: Tables, reference: str, objective: Objective) -> Tested:
    """Return the reference in FP32, on the runtime where it is cheapest."""
    options = [
        Tested(
            Choice(*key, Plan.alone(reference)),
            table.per_exit([reference], objective.cost, objective.frame_rate)[0],
            0,
            0,
        )
        for key, (table, _) in tables.items()
        if key[1] == "fp32" and reference in table.costs
    ]
    return min(options, key=lambda option: option.cost)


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
