"""The Figure of Merit, and where in the triangle of weights each candidate is best or worst."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

EQUAL_WEIGHTS = (1 / 3, 1 / 3, 1 / 3)


@dataclass(frozen=True)
class Entrant:
    label: str
    accuracy: float
    throughput: float
    power_w: float

    @property
    def merit(self) -> float:
        """Correct images a joule."""
        return self.accuracy * self.throughput / self.power_w


@dataclass(frozen=True)
class Region:
    """`corners` are weights for accuracy, throughput and power. Entrants that tie split `share`."""

    labels: list[str]
    corners: NDArray[np.float64]
    share: float


def log_merits(entrants: Sequence[Entrant]) -> NDArray[np.float64]:
    """Return [entrant, 3]. Its product with the weights is the logarithm of the weighted Figure of Merit."""
    return 3 * np.log([[max(e.accuracy, 1e-12), e.throughput, 1 / e.power_w] for e in entrants])


def relative_merits(entrants: Sequence[Entrant], weights: Sequence[float]) -> NDArray[np.float64]:
    logs = log_merits(entrants) @ weights
    return np.exp(logs - logs.max())


def regions(entrants: Sequence[Entrant], worst: bool = False) -> list[Region]:
    """Return the polygons in which one entrant beats all others, largest first. Their areas are exact."""
    logs, group = np.unique(
        log_merits(entrants).round(12) * (-1 if worst else 1), axis=0, return_inverse=True
    )
    found, by_factor = [], np.ascontiguousarray(logs.T)
    for index, own in enumerate(logs):
        corners = np.eye(3)
        normals = own[:, None] - by_factor
        normals /= np.linalg.norm(normals, axis=0).clip(min=1e-12)
        # Clipping by the rival that cuts deepest leaves few others that are ahead anywhere.
        while len(corners) and (leads := (corners @ normals).min(axis=0)).min(initial=0) < 0:
            rival = leads.argmin()
            corners, leads[rival] = _clipped(corners, normals[:, rival]), 0
            normals = normals.compress(leads < 0, axis=1)
        x, y = corners[:, 0], corners[:, 1]
        # The shoelace formula, over a triangle whose area is one half.
        share = abs(float(x @ np.roll(y, 1) - y @ np.roll(x, 1)))
        if share > 1e-9:
            found.append(
                Region([entrants[at].label for at in np.flatnonzero(group == index).tolist()], corners, share)
            )
    return sorted(found, key=lambda region: -region.share)


def area_shares(found: Sequence[Region]) -> dict[str, float]:
    return {label: region.share / len(region.labels) for region in found for label in region.labels}


def _clipped(corners: NDArray[np.float64], normal: NDArray[np.float64]) -> NDArray[np.float64]:
    """Keep the part of a convex polygon where the product with `normal` is not negative."""
    # With so few corners, plain floats are several times faster than arrays.
    points, sides = corners.tolist(), (corners @ normal).tolist()
    kept = []
    for index, (point, side) in enumerate(zip(points, sides, strict=True)):
        before, side_before = points[index - 1], sides[index - 1]
        if side * side_before < 0:
            along = side_before / (side_before - side)
            kept.append([start + (end - start) * along for start, end in zip(before, point, strict=True)])
        if side >= 0:
            kept.append(point)
    return np.array(kept).reshape(-1, 3)
