"""The plans that the proof will test, in order. Only design images may be used here."""

import math

from offramp.cascade.scores import Scores
from offramp.config.promise import Limits
from offramp.config.search import Objective
from offramp.search.frontier import Candidate, Tables, candidates, label_beliefs


def designed_candidates(
    tables: Tables, float_scores: Scores, reference: str, objective: Objective, limits: Limits
) -> list[Candidate]:
    """Return plans within the limits, at every cost. All scores are those of the design images."""
    answers = float_scores.logits[reference].argmax(axis=1)
    return candidates(tables, label_beliefs(float_scores), answers, objective, limits)


def safest_first(found: list[Candidate], budget: float, images: int, below_cost: float) -> list[Candidate]:
    """Order plans by their chance of passing, and keep each that is cheaper than all before it."""

    def risk(candidate: Candidate) -> float:
        """Return the expected loss less the budget, in standard deviations of one image's loss."""
        differing = candidate.lost + candidate.gained + 1 / images
        return (candidate.lost - candidate.gained - budget) / math.sqrt(differing)

    sequence: list[Candidate] = []
    for candidate in sorted(found, key=lambda candidate: (risk(candidate), candidate.cost)):
        if candidate.cost < (sequence[-1].cost if sequence else below_cost):
            sequence.append(candidate)
    return sequence


def most_promising(sequence: list[Candidate], budget: float, images: int) -> Candidate:
    """Return the cheapest plan that more images would probably prove, or else the safest."""

    def likely_loss(candidate: Candidate) -> float:
        # Thresholds are fitted to the design images, so on new ones each lets a few more errors through.
        return candidate.lost - candidate.gained + len(candidate.choice.plan.thresholds) / (2 * images)

    return [sequence[0], *(plan for plan in sequence if likely_loss(plan) <= budget / 2)][-1]
