"""Which step of a plan answers each image, and with what."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, softmax

from offramp.agent.run import confidence
from offramp.cascade.plan import Plan, Step
from offramp.cascade.scores import Scores


@dataclass(frozen=True)
class Outcome:
    exits: NDArray[np.intp]
    probabilities: NDArray[np.float32]
    labels: NDArray[np.int64]

    @property
    def answers(self) -> NDArray[np.intp]:
        return self.probabilities.argmax(axis=1)

    @property
    def wrong(self) -> NDArray[np.bool_]:
        return self.answers != self.labels

    @property
    def top1(self) -> float:
        return float(1 - self.wrong.mean())

    @property
    def top5(self) -> float:
        best = np.argsort(-self.probabilities, axis=1, kind="stable")[:, :5]
        return float((best == self.labels[:, None]).any(axis=1).mean())


class Routes(NamedTuple):
    """An outcome without its probabilities, which are large where there are many classes."""

    exits: NDArray[np.intp]
    answers: NDArray[np.intp]


Readings = tuple[NDArray[np.float32], NDArray[np.float32]]


def readings(logits: NDArray[np.float32], rule: str) -> Readings:
    """Return confidences and rivals. A step answers if its threshold is above the rival and not the other.

    Only `one_class` has a rival: the second of its independent class scores.
    """
    if rule == "one_class":
        top = expit(np.partition(logits, -2, axis=-1)[..., -2:])
        return top[..., 1], top[..., 0]
    confidences = confidence(softmax(logits, axis=-1), rule)
    return confidences, np.full_like(confidences, -1)


def exit_levels(
    confidences: NDArray[np.float32], rivals: NDArray[np.float32], thresholds: ArrayLike
) -> NDArray[np.intp]:
    """Return the step that answers each image. Readings are [step, image]; the last step always answers.

    There is a threshold for each other step, or a row of them with one for each image.
    """
    bars = np.asarray(thresholds)
    bars = bars[:, None] if bars.ndim == 1 else bars
    fires = _fires(confidences[: len(bars)], rivals[: len(bars)], bars)
    return np.pad(fires, ((0, 1), (0, 0)), constant_values=True).argmax(axis=0)


def mixed(step: Step, own: NDArray[np.float32], earlier: NDArray[np.float32] | None) -> NDArray[np.float32]:
    logits = np.float32(step.weight) * own
    return logits if earlier is None else logits + np.float32(step.carry) * earlier


def routes(plan: Plan, scores: Scores) -> Routes:
    exits, answers = np.empty((2, len(scores)), np.intp)
    for index, (rows, logits) in enumerate(_answered(plan, scores)):
        exits[rows], answers[rows] = index, logits.argmax(axis=1)
    return Routes(exits, answers)


def route(plan: Plan, scores: Scores) -> Outcome:
    exits = np.empty(len(scores), np.intp)
    probabilities = np.empty(scores.logits[plan.levels[0]].shape, np.float32)
    for index, (rows, logits) in enumerate(_answered(plan, scores)):
        independent = plan.rule == "one_class" and index < len(plan.thresholds)
        exits[rows], probabilities[rows] = index, expit(logits) if independent else softmax(logits, axis=1)
    return Outcome(exits, probabilities, scores.labels)


def _answered(plan: Plan, scores: Scores) -> Iterator[tuple[NDArray[np.intp], NDArray[np.float32]]]:
    """Yield the images that each step answers, with their logits. Only the others go on."""
    rows, earlier = np.arange(len(scores)), None
    for step in plan.steps:
        logits, answers = mixed(step, scores.logits[step.level][rows], earlier), np.ones(len(rows), bool)
        if step.threshold is not None:
            answers = _fires(*readings(logits, plan.rule), np.asarray([step.threshold]))
        yield rows[answers], logits[answers]
        rows, earlier = rows[~answers], logits[~answers]


def _fires(
    confidences: NDArray[np.float32], rivals: NDArray[np.float32], bars: NDArray[Any]
) -> NDArray[np.bool_]:
    return (confidences >= bars) & (rivals < bars)
