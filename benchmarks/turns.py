"""Time several classifiers over the same images, in turns, so that all meet the same machine."""

import fcntl
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from offramp.agent.run import Cascade
from offramp.agent.serve import BOARD_LOCK

TURN = 50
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


def in_turns(
    classifiers: Mapping[str, Classifier], images: Any, labels: Any, passes: int = 3
) -> dict[str, Result]:
    """Each run of images counts with its median time over the passes.

    A turn starts untimed, on the run before: one image would warm only a cascade's first level.
    """
    starts = range(0, len(images), TURN)
    runs = [list(np.array(images[start : start + TURN])) for start in starts]
    ms = {name: np.zeros((passes, len(images))) for name in classifiers}
    answers = {name: np.zeros(len(images), int) for name in classifiers}
    with BOARD_LOCK.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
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
            np.median(np.add.reduceat(ms[name], starts, axis=1), axis=0).sum() / len(labels),
            float(np.mean(answers[name] == labels)),
            np.square(np.median(ms[name], axis=0)).mean(),
        )
        for name in classifiers
    }
