"""Which step of a plan answers each image, and with what."""

from dataclasses import dataclass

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
    fires = (confidences[: len(bars)] >= bars) & (rivals[: len(bars)] < bars)
    return np.pad(fires, ((0, 1), (0, 0)), constant_values=True).argmax(axis=0)


def mixed(step: Step, own: NDArray[np.float32], earlier: NDArray[np.float32] | None) -> NDArray[np.float32]:
    logits = np.float32(step.weight) * own
    return logits if earlier is None else logits + np.float32(step.carry) * earlier


def route(plan: Plan, scores: Scores) -> Outcome:
    logits, by_step = None, []
    for step in plan.steps:
        logits = mixed(step, scores.logits[step.level], logits)
        by_step.append(logits)
    stack = np.stack(by_step)
    exits = exit_levels(*readings(stack, plan.rule), plan.thresholds)
    answering = stack[exits, np.arange(len(scores))]
    probabilities = softmax(answering, axis=1)
    if plan.rule == "one_class":
        early = exits < len(plan.thresholds)
        probabilities[early] = expit(answering[early])
    return Outcome(exits, probabilities, scores.labels)
