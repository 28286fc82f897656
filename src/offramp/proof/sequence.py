"""The plans that the proof will test, in order. Only design images and counts of images may be used here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offramp.config.promise import Promise
from offramp.proof.forecast import Forecast, expected_saving
from offramp.search.frontier import Candidate

LIKELY = 0.8
LEAST_SAVING = 0.002
"""A plan must add this much to the expected speed. Each is one more chance to fail, and more to label."""


@dataclass(frozen=True)
class Designer:
    """`beliefs` and `reference` are what all levels believe, and what it answers, for the design images."""

    beliefs: NDArray[np.float32]
    reference: NDArray[np.intp]
    promise: Promise
    start_cost: float
    """That of the reference, or infinite if the limits rule it out."""

    def sequence(self, found: list[Candidate], proof_images: float, labelled_share: float) -> list[Candidate]:
        """Plans that are likely to pass with the labels at hand come first, then those that need more."""
        first: list[Candidate] = []
        if labelled_share < 1:
            first = self.safest_first(found, labelled_share)
            likely = self.forecast(first).passes(proof_images, labelled_share).mean(axis=1) >= LIKELY
            first = first[: np.logical_and.accumulate(likely).sum()]
        rest = [plan for plan in self.safest_first(found, 1) if not first or plan.cost < first[-1].cost]
        plans = [*first, *rest]
        forecast = self.forecast(plans)
        passes = np.hstack([forecast.passes(proof_images, share) for share in sorted({labelled_share, 1})])
        return [plans[at] for at in self._worth_testing(plans, passes)]

    def safest_first(self, found: list[Candidate], labelled_share: float = 1) -> list[Candidate]:
        """Order plans by their chance of passing, and keep each that is cheaper than all before it."""
        budget, most_changed, one = (
            self.promise.max_accuracy_drop,
            self.promise.max_changed_answers,
            1 / len(self.reference),
        )

        def risk(plan: Candidate) -> float:
            """Return the expected loss less the budget, in standard deviations of one image's loss."""
            lost = labelled_share * plan.lost + (1 - labelled_share) * plan.changed
            gained = labelled_share * plan.gained
            of_loss = (lost - gained - budget) / math.sqrt(lost + gained + one)
            if most_changed is None:
                return of_loss
            return max(of_loss, (plan.changed - most_changed) / math.sqrt(plan.changed + one))

        sequence: list[Candidate] = []
        for candidate in sorted(found, key=lambda candidate: (risk(candidate), candidate.cost)):
            if candidate.cost < (sequence[-1].cost if sequence else self.start_cost):
                sequence.append(candidate)
        return sequence

    def forecast(self, plans: Sequence[Candidate]) -> Forecast:
        return Forecast(plans, self.beliefs, self.reference, self.promise)

    def saving(self, plans: Sequence[Candidate], passes: NDArray[np.bool_]) -> float:
        costs = np.array([plan.cost for plan in plans])
        return expected_saving(passes, costs, self._cost_of_failing(plans))

    def expected_cost(self, plans: Sequence[Candidate], proof_images: float) -> float:
        saving = self.saving(plans, self.forecast(plans).passes(proof_images))
        return self._cost_of_failing(plans) / math.exp(saving)

    def _cost_of_failing(self, plans: Sequence[Candidate]) -> float:
        """Where the limits rule out the reference, a failed proof counts as a dear plan."""
        return self.start_cost if self.start_cost < math.inf else 2 * plans[0].cost

    def most_promising(self, sequence: list[Candidate]) -> Candidate:
        """Return the cheapest plan that more images would probably prove, or else the safest."""

        def is_likely(plan: Candidate) -> bool:
            # Thresholds are fitted to the design images, so on new ones each lets a few more errors through.
            loss = plan.lost - plan.gained + len(plan.choice.plan.thresholds) / (2 * len(self.reference))
            few_change = plan.changed <= 0.75 * (self.promise.max_changed_answers or 2)
            return loss <= self.promise.max_accuracy_drop / 2 and few_change

        return [sequence[0], *filter(is_likely, sequence)][-1]

    def _worth_testing(self, plans: list[Candidate], passes: NDArray[np.bool_]) -> list[int]:
        """Drop the plan that adds least, until each adds enough. The first and the last always stay."""
        kept, trials = np.arange(len(plans)), np.arange(passes.shape[1])
        while len(kept) > 2:
            # saved[k] is what a trial saves if it passes k plans. Each has a first and a second failure.
            saved = -np.log([self._cost_of_failing(plans), *(plans[at].cost for at in kept)])
            fails = np.pad(~passes[kept], ((0, 2), (0, 0)), constant_values=True)
            first = fails.argmax(axis=0)
            fails[first, trials] = False
            second = np.minimum(fails.argmax(axis=0), len(kept))
            # A plan adds where it is the last to pass, and takes away where it alone keeps others back.
            added = np.bincount(first, saved[first] - saved[first - 1], len(saved))[1:]
            added -= np.bincount(first, (second > first + 1) * (saved[second] - saved[first]), len(saved))[
                :-1
            ]
            least = 1 + added[1:-1].argmin()
            if added[least] > LEAST_SAVING * len(trials):
                break
            kept = np.delete(kept, least)
        return kept.tolist()
