"""Which step of a plan answers each image, and with what."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from offramp.agent.run import confidence
from offramp.cascade.plan import Plan, Step
from offramp.cascade.scores import Scores


@dataclass(frozen=True)
class Outcome:
    exits: NDArray[np.intp]
    probabilities: NDArray[np.float32]
    labels: NDArray[np.int64]

    @property
    def wrong(self) -> NDArray[np.bool_]:
        return self.probabilities.argmax(axis=1) != self.labels

    @property
    def top1(self) -> float:
        return float(1 - self.wrong.mean())

    @property
    def top5(self) -> float:
        best = np.argsort(-self.probabilities, axis=1, kind="stable")[:, :5]
        return float((best == self.labels[:, None]).any(axis=1).mean())


def exit_levels(confidences: NDArray[np.float32], thresholds: Sequence[float]) -> NDArray[np.intp]:
    """Return the step that answers each image. `confidences` is [step, image]."""
    bars = np.append(thresholds, -np.inf)
    return (confidences >= bars[:, None]).argmax(axis=0)


def mixed(step: Step, own: NDArray[np.float32], earlier: NDArray[np.float32] | None) -> NDArray[np.float32]:
    logits = np.float32(step.weight) * own
    return logits if earlier is None else logits + np.float32(step.carry) * earlier


def route(plan: Plan, scores: Scores) -> Outcome:
    logits, by_step = None, []
    for step in plan.steps:
        logits = mixed(step, scores.logits[step.level], logits)
        by_step.append(softmax(logits, axis=1))
    probabilities = np.stack(by_step)
    exits = exit_levels(confidence(probabilities, plan.rule), plan.thresholds)
    return Outcome(exits, probabilities[exits, np.arange(len(scores))], scores.labels)
