"""Time several classifiers over the same images, in turns, so that all meet the same machine."""

import fcntl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from offramp.agent.run import Cascade
from offramp.agent.serve import BOARD_LOCK

TURN, STATIC_TURN, WARM_UP = 50, 3, 10
Classifier = Callable[[Any], Any]
"""Takes a uint8 image, and gives class scores."""


@dataclass(frozen=True)
class Result:
    ms: float
    top1: float
    ms_squared: float
    """The mean of each image's time squared. At equal power, EDP is in proportion to it."""


def classifier(cascade: Cascade) -> Classifier:
    return lambda image: cascade(image).probabilities


@contextmanager
def _holding_the_board() -> Iterator[None]:
    with BOARD_LOCK.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def beside_static(
    cascade: Classifier, static: Mapping[str, Classifier], images: Any
) -> tuple[float, Any, dict[str, float]]:
    """Return the cascade's mean ms and its answers for all images, and each static net's median ms.

    A static net takes the same time for any image, so its turns are short.
    """

    def turn(classify: Classifier, run: Any, untimed: int) -> tuple[float, list[int]]:
        for image in run[:untimed]:
            classify(image)
        began = time.perf_counter()
        scores = [classify(image) for image in run]
        return 1e3 * (time.perf_counter() - began), [row.argmax() for row in scores]

    own, theirs = [], {name: [] for name in static}
    with _holding_the_board():
        for run in np.array_split(images, max(len(images) // TURN, 1)):
            own.append(turn(cascade, run, WARM_UP))
            for name, classify in static.items():
                theirs[name].append(turn(classify, run[:STATIC_TURN], 2)[0] / STATIC_TURN)
    ms, answers = zip(*own, strict=True)
    return sum(ms) / len(images), np.concatenate(answers), {n: np.median(t) for n, t in theirs.items()}


def in_turns(
    classifiers: Mapping[str, Classifier], images: Any, labels: Any, passes: int = 3, typical: Any = np.median
) -> dict[str, Result]:
    """Each run of images counts with its `typical` time over the passes.

    A turn starts untimed, on the run before: one image would warm only a cascade's first level.
    """
    starts = range(0, len(images), TURN)
    runs = [list(np.array(images[start : start + TURN])) for start in starts]
    ms = {name: np.zeros((passes, len(images))) for name in classifiers}
    answers = {name: np.zeros(len(images), int) for name in classifiers}
    with _holding_the_board():
        for done, (start, run) in product(range(passes), zip(starts, runs, strict=True)):
            for name, classify in classifiers.items():
                for image in runs[start // TURN - 1]:
                    classify(image)
                began = time.perf_counter()
                scores, ends = zip(*[(classify(image), time.perf_counter()) for image in run], strict=True)
                ms[name][done, start : start + TURN] = 1e3 * np.diff(ends, prepend=began)
                answers[name][start : start + TURN] = [row.argmax() for row in scores]
    return {
        name: Result(
            typical(np.add.reduceat(ms[name], starts, axis=1), axis=0).sum() / len(labels),
            float(np.mean(answers[name] == labels)),
            np.square(typical(ms[name], axis=0)).mean(),
        )
        for name in classifiers
    }
