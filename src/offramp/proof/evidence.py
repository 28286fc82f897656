"""What the proof images show about one plan's answers."""

import numpy as np
from numpy.typing import NDArray

from offramp.proof.group_bound import group_loss_bound, largest_to_expect
from offramp.proof.paired_bound import loss_bound


class Evidence:
    def __init__(
        self,
        reference_wrong: NDArray[np.bool_],
        design_images: int,
        groups: NDArray[np.intp] | None,
        confidence: float,
        largest_group: int = 1,
    ) -> None:
        """`reference_wrong` and `groups` are of all validation images: design images, then proof images."""
        groups = np.arange(len(reference_wrong)) if groups is None else groups
        self._reference_wrong, self._confidence = reference_wrong[design_images:], confidence
        _, self._group, self._sizes = np.unique(
            groups[design_images:], return_inverse=True, return_counts=True
        )
        # A long video in any other split also shows that there are such videos.
        self._largest = max(largest_to_expect(np.unique(groups, return_counts=True)[1]), largest_group)

    @property
    def independent_images(self) -> float:
        """Frames of one video may all go right or wrong together, so equal groups count as one image each."""
        return len(self._group) / self._largest

    def loss_and_bound(self, wrong: NDArray[np.bool_]) -> tuple[float, float]:
        """Given a plan's errors on the proof images, return its loss there and the bound on its true loss."""
        lost, gained = wrong & ~self._reference_wrong, ~wrong & self._reference_wrong
        if (self._sizes == self._largest).all():
            count = len(self._sizes)
            bound = loss_bound(lost.mean() * count, gained.mean() * count, count, self._confidence)
        else:
            net_lost = np.bincount(self._group, 1.0 * lost - gained).astype(np.float64)
            bound = group_loss_bound(net_lost, self._sizes, self._largest, self._confidence)
        return float(lost.mean() - gained.mean()), bound
