"""Match a model's outputs to a data set's classes."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from offramp.errors import OfframpError
from offramp.importers.evidence import Attempt, beyond_chance


def carried_classes(carried: list[str] | None, classes: list[str]) -> list[str] | None:
    """Return the names in a model's file as the data set spells them, if they are its classes."""

    def bare(name: str) -> str:
        return re.sub(r"[\s_-]+", "", name).casefold()

    for spelling in (str, bare):
        known = {spelling(name): name for name in classes}
        if carried and sorted(map(spelling, carried)) == sorted(known) and len(known) == len(classes):
            return [known[spelling(name)] for name in carried]
    return None


def distinct(names: list[str]) -> list[str]:
    """Number the repeats: ImageNet has two classes named crane."""
    seen, result = Counter[str](), []
    for name in names:
        seen[name.casefold()] += 1
        result.append(f"{name} ({count})" if (count := seen[name.casefold()]) > 1 else name)
    return result


def class_order(listed: list[str] | None, classes: list[str], outputs: int) -> list[int] | None:
    """Return the model's output for each of the data set's classes, or None if they line up."""
    if outputs != len(listed or classes):
        where = "preprocess.classes" if listed else "the data set"
        raise OfframpError(
            f"it has {outputs} outputs, but {where} has {len(listed or classes)} classes. If it was trained "
            "for other classes, set new_classifier: true."
        )
    if not listed or distinct(listed) == classes:
        return None
    if sorted(listed) != sorted(classes):
        odd = sorted(set(listed) ^ set(classes)) or listed
        raise OfframpError(f"preprocess.classes must name each class of the data set once: see {odd[0]!r}.")
    return [listed.index(name) for name in classes]


def confusion(attempt: Attempt) -> NDArray[np.int64]:
    """Count images by [label, answer]."""
    counts = np.zeros((attempt.logits.shape[1],) * 2, np.int64)
    np.add.at(counts, (attempt.labels, attempt.answers), 1)
    return counts


def best_order(attempt: Attempt) -> NDArray[np.intp]:
    """Return the column of logits for each class that gets most images right. Ties leave a class in place."""
    counts = confusion(attempt)
    return linear_sum_assignment(counts + np.eye(len(counts)) / (len(counts) + 1), maximize=True)[1]


def evident_order(attempt: Attempt) -> NDArray[np.intp]:
    """Return the best order, less the changes that chance or look-alike classes would explain."""
    counts, best = confusion(attempt), best_order(attempt)
    order = np.arange(len(best))
    for cycle in _cycles(best):
        gained, lost = counts[cycle, best[cycle]].sum(), counts[cycle, cycle].sum()
        # A weak model may give two classes one answer, which moving either of them does not mend.
        mends = gained > 2 * lost and gained > counts[cycle].sum() / 3
        # Any one wrong answer of a class can be made right by moving it, so only further ones are evidence.
        further = gained - np.count_nonzero(counts[cycle, best[cycle]])
        if mends and beyond_chance(int(further), int(lost), tries=len(best)):
            order[cycle] = best[cycle]
    return order


def in_evident_order(attempt: Attempt) -> Attempt:
    return Attempt(attempt.logits[:, evident_order(attempt)], attempt.labels)


def is_certain(order: NDArray[np.intp], attempt: Attempt) -> bool:
    """Whether most images of every class that moves give its new answer."""
    counts, moved = confusion(attempt), np.flatnonzero(order != np.arange(len(order)))
    return bool((counts[moved, order[moved]] > np.maximum(counts[moved].sum(axis=1) / 2, 1)).all())


def _cycles(order: NDArray[np.intp]) -> Iterator[list[int]]:
    waiting = set(np.flatnonzero(order != np.arange(len(order))).tolist())
    while waiting:
        cycle = [min(waiting)]
        while (following := int(order[cycle[-1]])) != cycle[0]:
            cycle.append(following)
        waiting -= set(cycle)
        yield cycle
