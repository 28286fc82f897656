"""Which unlabelled proof images are worth a label, and what those labels may buy."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offramp.cascade.scores import UNLABELLED
from offramp.config.promise import Promise
from offramp.proof.evidence import Evidence

SUGGESTIONS = 5
WITHIN_REACH = 2
"""A plan is worth labelling for if luck of this many standard deviations would prove it."""


@dataclass(frozen=True)
class ToLabel:
    rows: list[int]
    """Among the proof images, the most useful first."""
    suggestions: list[list[int]]
    """Each one's likeliest classes."""
    labels: int
    """About how many of them it takes to go from `speed_now` to `speed_then`, by the cost table."""
    speed_now: float
    speed_then: float

    @property
    def outlook(self) -> str:
        labels = round(self.labels, -1) if self.labels > 50 else self.labels
        return f"About {labels:,} labels may take this from {self.speed_now:.1f}× to {self.speed_then:.1f}×."


def worth_labelling(
    evidence: Evidence,
    beliefs: NDArray[np.float32],
    plans: Sequence[tuple[NDArray[np.intp], float]],
    passed: int,
    speed_now: float,
    promise: Promise,
) -> ToLabel:
    """`plans` has the answers and the speed of each plan in the sequence, of which `passed` need no more.

    A label helps a plan unless it shows that the reference is right. So each plan in turn gets the images
    where that is least likely, until it is expected to pass. The images that were left over come last.
    """
    rows, asked = np.arange(len(beliefs)), np.zeros(len(beliefs), bool)
    order, spare, hopes = list[int](), np.zeros(len(rows)), [(0, speed_now)]
    surely_lost, is_likely = beliefs[rows, evidence.reference], True
    for position, (answers, speed) in enumerate(plans):
        if not promise.is_kept(0, evidence.finding(answers).changed_bound):
            break
        unknown = (answers != evidence.reference) & (evidence.labels == UNLABELLED)
        worth = unknown * (1 - surely_lost + beliefs[rows, answers])
        new = np.flatnonzero(unknown & ~asked)
        new = new[np.argsort(-worth[new], kind="stable")]

        def excess(
            count: int,
            answers: NDArray[np.intp] = answers,
            unknown: NDArray[np.bool_] = unknown,
            new: NDArray[np.intp] = new,
        ) -> float:
            answered = asked & unknown
            answered[new[:count]] = True
            lost, gained = evidence.lost_and_gained(answers)
            expected = (
                np.where(answered, surely_lost, lost),
                np.where(answered, beliefs[rows, answers], gained),
            )
            return evidence.bound(*expected) - promise.max_accuracy_drop

        spread = math.sqrt(unknown.sum()) / evidence.images
        if position >= passed and excess(len(new)) > WITHIN_REACH * spread:
            break
        needed = bisect_left(range(len(new)), True, key=lambda count: excess(count) + spread / 2 <= 0)
        needed = needed if excess(0) > 0 or asked.any() else 0
        is_likely = is_likely and (position < passed or excess(len(new)) <= 0)
        order += new[:needed].tolist()
        asked[new[:needed]] = True
        spare += worth
        if position >= passed:
            hopes.append((len(order), speed) if is_likely or len(hopes) == 1 else hopes[-1])
    if len(hopes) == 1:
        return ToLabel([], [], 0, speed_now, speed_now)
    left = np.flatnonzero((spare > 0) & ~asked)
    order += left[np.argsort(-spare[left], kind="stable")].tolist()
    likeliest = np.argsort(-beliefs[order], axis=1)[:, :SUGGESTIONS]
    given = np.array([evidence.reference, *(answers for answers, _ in plans)])[:, order].T
    suggestions = [
        sorted({*best.tolist(), *own.tolist()}) for best, own in zip(likeliest, given, strict=True)
    ]
    return ToLabel(order, suggestions, hopes[-1][0] or len(order), speed_now, hopes[-1][1])
