"""What the proof images show about one plan's answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offramp.cascade.scores import UNLABELLED, Scores
from offramp.proof.group_bound import group_loss_bound, largest_to_expect
from offramp.proof.paired_bound import loss_bound


@dataclass(frozen=True)
class Validation:
    """The validation images: `design_images` design images, then the proof images."""

    scores: Scores
    """Every level's, in FP32, with the labels that the data set came with."""
    design_images: int
    groups: NDArray[np.intp] | None = None
    largest_group: int = 1
    answers: Mapping[int, int] = field(default_factory=dict)
    """Labels that came later, by row. They may test a plan, but never choose one."""

    @property
    def design(self) -> slice:
        return slice(self.design_images)

    @property
    def proof(self) -> slice:
        return slice(self.design_images, None)

    @property
    def labelled_share(self) -> float:
        """Of the proof images, those that came with a label."""
        return float(np.mean(self.scores.labels[self.proof] != UNLABELLED))


class Finding(NamedTuple):
    loss: float
    bound: float
    changed: float
    changed_bound: float


class Evidence:
    """The proof needs a label only where a plan and the reference differ. One that is missing counts as lost.

    With `labelled_only`, the loss is counted over the images that came with labels alone.
    """

    def __init__(
        self, validation: Validation, reference: str, confidence: float, labelled_only: bool = False
    ) -> None:
        proof, labels = validation.proof, validation.scores.labels.copy()
        self._counted = labels[proof] != UNLABELLED if labelled_only else np.ones(len(labels[proof]), bool)
        labels[list(validation.answers)] = list(validation.answers.values())
        self.labels, self.confidence = labels[proof], confidence
        self.reference = validation.scores.logits[reference][proof].argmax(axis=1)
        groups = np.arange(len(labels)) if validation.groups is None else validation.groups
        self._groups = np.unique(groups[proof], return_inverse=True)[1]
        # A long video in any other split also shows that there are such videos.
        sizes = np.unique(groups, return_counts=True)[1]
        self._largest = max(largest_to_expect(sizes), validation.largest_group)

    @property
    def images(self) -> int:
        return int(self._counted.sum())

    @property
    def independent_images(self) -> float:
        """Frames of one video may all go right or wrong together, so equal groups count as one image each."""
        return self.images / self._largest

    def lost_and_gained(self, answers: NDArray[np.intp]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        differs, unknown = answers != self.reference, self.labels == UNLABELLED
        return differs & (unknown | (self.reference == self.labels)), differs & (answers == self.labels)

    def finding(self, answers: NDArray[np.intp]) -> Finding:
        """Given a plan's answers for the proof images, return its figures there and the bounds on them."""
        (lost, gained), differs = self.lost_and_gained(answers), answers != self.reference
        return Finding(
            float(lost[self._counted].mean() - gained[self._counted].mean()),
            self.bound(lost, gained),
            float(differs.mean()),
            self._bound(differs, np.zeros(len(differs)), np.ones(len(differs), bool)),
        )

    def bound(self, lost: NDArray[Any], gained: NDArray[Any]) -> float:
        """Each proof image may be lost or gained in part, as for a forecast."""
        return self._bound(lost, gained, self._counted)

    def _bound(self, lost: NDArray[Any], gained: NDArray[Any], counted: NDArray[np.bool_]) -> float:
        groups, lost, gained = self._groups[counted], lost[counted], gained[counted]
        sizes = np.bincount(groups)
        present = sizes > 0
        if (sizes[present] == self._largest).all():
            count = int(present.sum())
            return loss_bound(lost.mean() * count, gained.mean() * count, count, self.confidence)
        net_lost = np.bincount(groups, 1.0 * lost - gained).astype(np.float64)
        return group_loss_bound(net_lost[present], sizes[present], self._largest, self.confidence)
