"""The cheapest plan that is proven to keep the promise.

The design images fix a sequence of plans. The proof images test them in that order, and the test stops at
the first failure. A plan over the budget can then pass only if the first such plan in the sequence does, so
the chance of a broken promise is that of a single test.
"""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np

from offramp.cascade.plan import Choice, Plan
from offramp.cascade.routing import Routes, routes
from offramp.cascade.scores import UNLABELLED
from offramp.config.promise import Promise
from offramp.proof.design import Design
from offramp.proof.evidence import Evidence, Validation
from offramp.proof.paired_bound import images_to_prove
from offramp.proof.sequence import Designer
from offramp.proof.to_label import ToLabel, worth_labelling
from offramp.search.frontier import Candidate, Tables, beliefs_of

Status = Literal["proven", "reference", "limits conflict", "limits unreachable"]
ENOUGH_TO_PROVE_ALONE = 500
"""With this many labelled proof images, unlabelled ones may do more harm than good until answered."""


@dataclass(frozen=True)
class Tested:
    """The figures are those of the proof images."""

    choice: Choice
    cost: float
    loss: float = 0
    bound: float = 0
    changed: float = 0
    changed_bound: float = 0

    def keeps(self, promise: Promise) -> bool:
        return promise.is_kept(self.bound, self.changed_bound)

    def shortfall(self, promise: Promise) -> str:
        if self.bound > promise.max_accuracy_drop:
            return f"a bound of {100 * self.bound:.2f} points"
        return f"a bound of {self.changed_bound:.1%} on changed answers"


@dataclass(frozen=True)
class Recommendation:
    status: Status
    chosen: Tested
    reference: Choice
    reference_cost: float
    sequence: list[Tested]
    proof_images: int
    expected_cost: float = 0
    """What the design images foretold. Unlike the result, it may choose among thread counts."""
    labelled_only: bool = False
    """Whether the loss was counted without the unlabelled proof images."""
    unproven: Tested | None = None
    images_needed: int | None = None
    """About how many validation images would prove `unproven`."""
    to_label: ToLabel | None = None
    fallback_reason: str | None = None
    """Why the plan that passed on its scores is not the one that ships."""


def recommend(design: Design, tables: Tables, validation: Validation) -> Recommendation:
    """`tables` hold each pair's costs, and its scores for the validation images."""
    result = _tested_in_order(design, tables, validation)
    return replace(result, status="limits unreachable") if design.ignores_limits else result


def _tested_in_order(design: Design, tables: Tables, validation: Validation) -> Recommendation:
    designer, planned, promise = design.designer, design.planned, design.designer.promise
    plain, (reference,) = Tested(design.reference, design.reference_cost), design.reference.plan.levels
    whole = Evidence(validation, reference, promise.bound_confidence)
    labelled_only = _labelled_go_further(designer, planned, whole, validation.labelled_share)
    evidence = Evidence(validation, reference, promise.bound_confidence, labelled_only)

    @cache
    def routed(choice: Choice) -> Routes:
        return routes(choice.plan, tables[choice.runtime, choice.precision][1].take(validation.proof))

    def tested(plan: Candidate) -> Tested:
        if plan.choice.precision == "fp32" and plan.choice.plan == Plan.alone(reference):
            return Tested(plan.choice, plan.cost)
        return Tested(plan.choice, plan.cost, *evidence.finding(routed(plan.choice).answers))

    def speed(choice: Choice) -> float:
        table, plain_table = (tables[one.runtime, one.precision][0] for one in (choice, plain.choice))
        seconds = table.along(choice.plan.levels).latency_s[routed(choice).exits].mean()
        return float(plain_table.along([reference]).latency_s[0] / seconds)

    sequence = []
    for candidate in planned:
        sequence.append(tested(candidate))
        if not sequence[-1].keeps(promise):
            break
    passed = [entry for entry in sequence if entry.keeps(promise)]
    chosen = passed[-1] if passed else plain
    result = Recommendation(
        "proven",
        chosen,
        plain.choice,
        plain.cost,
        sequence,
        evidence.images,
        designer.expected_cost(planned, whole.independent_images),
        labelled_only,
    )
    if (whole.labels == UNLABELLED).any():
        beliefs = beliefs_of(validation.scores.take(validation.proof), design.weights)
        plans = [(routed(plan.choice).answers, speed(plan.choice)) for plan in planned]
        wanted = worth_labelling(whole, beliefs, plans, len(passed), speed(chosen.choice), promise)
        result = replace(result, to_label=wanted)
    if passed:
        return result
    if not design.reference_fits:
        least_loss = min(design.found, key=lambda candidate: candidate.lost - candidate.gained)
        return replace(result, status="limits conflict", chosen=tested(least_loss))
    if not planned:
        return replace(result, status="reference")
    promising = designer.most_promising(designer.safest_first(design.found))
    needed = _images_needed(promising, unproven := tested(promising), evidence, promise)
    images = math.ceil(needed * len(validation.scores)) if needed else None
    return replace(result, status="reference", unproven=unproven, images_needed=images)


def _labelled_go_further(
    designer: Designer, planned: list[Candidate], whole: Evidence, labelled_share: float
) -> bool:
    """Whether the proof should leave out the unlabelled images for now. It counts answers, and reads none."""
    if not planned or labelled_share == 1 or labelled_share * whole.images < ENOUGH_TO_PROVE_ALONE:
        return False
    answered = np.mean(whole.labels != UNLABELLED) - labelled_share
    # Answers come most useful first, so two thirds of them do the work of all.
    wanted = 2 / 3 * (1 - labelled_share) * np.array([plan.changed for plan in planned])
    shares = labelled_share + (1 - labelled_share) * np.minimum((answered + 1e-9) / (wanted + 1e-9), 1)
    forecast, images = designer.forecast(planned), whole.independent_images
    alone, together = forecast.passes(labelled_share * images), forecast.passes(images, shares)
    return designer.saving(planned, alone) > designer.saving(planned, together)


def _images_needed(plan: Candidate, tested: Tested, evidence: Evidence, promise: Promise) -> float | None:
    """Return how many times as many images would prove a plan, with their labels."""
    budget, confidence = promise.max_accuracy_drop, promise.bound_confidence
    # With too few images for a proof, a loss seen near or over the budget is mostly noise, so it is capped.
    lost = max(plan.lost, plan.gained + min(tested.loss, 0.75 * budget))
    needs = [images_to_prove(lost, plan.gained, budget, confidence)]
    if promise.max_changed_answers is not None:
        needs.append(images_to_prove(plan.changed, 0, promise.max_changed_answers, confidence))
    if None in needs:
        return None
    # These images have just failed to prove it, so ask for at least twice as many.
    return max(max(filter(None, needs)) / evidence.independent_images, 2)
