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


def classifier(cascade: Cascade) -> Classifier:
    return lambda image: cascade(image).probabilities


def in_turns(
    classifiers: Mapping[str, Classifier], images: Any, labels: Any, passes: int = 3
) -> dict[str, Result]:
    """Each run of images counts with its median time over the passes."""
    runs = [list(np.array(images[start : start + TURN])) for start in range(0, len(images), TURN)]
    seconds = {name: np.zeros((passes, len(runs))) for name in classifiers}
    scores: dict[str, dict[int, list[Any]]] = {name: {} for name in classifiers}
    with BOARD_LOCK.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for done, (index, run) in product(range(passes), enumerate(runs)):
            for name, classify in classifiers.items():
                classify(run[-1])
                start = time.perf_counter()
                scores[name][index] = [classify(image) for image in run]
                seconds[name][done, index] = time.perf_counter() - start
    return {
        name: Result(
            1e3 * np.median(seconds[name], axis=0).sum() / len(labels),
            float(np.mean([row.argmax() for run in scores[name].values() for row in run] == labels)),
        )
        for name in classifiers
    }
