"""Rest the promise on the answers that the bundle gives on the device."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from offramp.cascade.plan import Choice
from offramp.config.promise import Promise
from offramp.errors import Unsupported
from offramp.proof.evidence import Evidence
from offramp.proof.recommend import Recommendation, Tested

Answers = Callable[[Choice], NDArray[np.intp]]
"""Gives the class that a plan answers for each proof image."""


def last_that_holds(plans: int, holds: Callable[[int], bool]) -> int | None:
    """Return the position of the plan to ship among the `plans` that passed on their scores, or None.

    Going back until one passes would give a bad bundle many chances. So bundles are tested as the scores
    were: from the safest on, stopping at the first failure. Each test runs all proof images, so only the
    first plan, the last, and those 1, 2, 4, ... places before the last are taken.
    """
    earlier = (max(plans - 1 - 2**power, 0) for power in range(plans.bit_length()))
    held = None
    for position in sorted({0, *earlier, plans - 1}):
        if not holds(position):
            break
        held = position
    return held


def by_own_answers(
    planned: Recommendation,
    promise: Promise,
    evidence: Evidence,
    scored: Answers,
    bundled: Answers,
) -> Recommendation:
    """Return the recommendation with the bounds of its bundles, and with a safer plan if it needs one.

    `bundled` raises Unsupported for a bundle that cannot run.
    """
    bundled = cache(bundled)

    def retested(entry: Tested) -> Tested:
        answers, choice = bundled(entry.choice), entry.choice
        is_reference = choice.precision == "fp32" and choice.plan == planned.reference.plan
        if is_reference and (answers == evidence.reference).all():
            return Tested(choice, entry.cost)
        return Tested(choice, entry.cost, *evidence.finding(answers))

    passed = [entry for entry in planned.sequence if entry.keeps(promise)]
    if not passed:
        unproven = planned.unproven and retested(planned.unproven)
        return replace(planned, chosen=retested(planned.chosen), unproven=unproven)

    faults = []

    def holds(position: int) -> bool:
        try:
            if (own := retested(passed[position])).keeps(promise):
                return True
            faults.append(f"its own answers gave {own.shortfall(promise)}")
        except Unsupported as reason:
            faults.append(str(reason))
        faults[-1] = f"the bundle of {passed[position].choice} failed on the device: {faults[-1]}"
        return False

    def repeats_its_scores(choice: Choice) -> bool:
        try:
            return bool((bundled(choice) == scored(choice)).all())
        except Unsupported:
            return False

    last = len(passed) - 1
    held = (
        last
        if repeats_its_scores(passed[last].choice) and holds(last)
        else last_that_holds(len(passed), holds)
    )
    if held is None:
        status = "reference" if planned.status == "proven" else planned.status
        plain = retested(Tested(planned.reference, planned.reference_cost))
        return replace(planned, status=status, chosen=plain, fallback_reason=faults[-1])
    return replace(planned, chosen=retested(passed[held]), fallback_reason=faults[-1] if faults else None)
