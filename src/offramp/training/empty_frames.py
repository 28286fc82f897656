"""Frames that show nothing: a covered lens, a bare wall, noise, or random shapes.

A net that has only seen its classes may be sure of anything. With a few of these among its training images,
it learns to be unsure of what it does not know.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

_MOST_SHAPES = 40


def empty_frame(shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.uint8]:
    """Return one of `shape`, [H, W, C]."""
    height, width, channels = shape

    def colour() -> NDArray[np.float64]:
        # Some are grey, and some of those are wholly black or white.
        return rng.uniform(-25, 280, rng.choice([1, channels])).clip(0, 255) * np.ones(channels)

    def noise(grain: float, strength: float) -> NDArray[np.float32]:
        coarse = (max(round(height / grain), 1), max(round(width / grain), 1), rng.choice([1, channels]))
        fine = cv2.resize(rng.standard_normal(coarse, np.float32), (width, height))
        return np.float32(strength) * fine.reshape(height, width, -1)

    frame, kind = (
        np.full(shape, colour(), np.float32),
        rng.choice(["flat", "noise", "shapes"], p=[0.2, 0.3, 0.5]),
    )
    if kind == "shapes":
        for _ in range(rng.integers(1, _MOST_SHAPES)):
            middle, reach = rng.uniform(0, (width, height)), width * rng.uniform(0.2, 0.8) ** 2
            corners = (middle + rng.normal(0, reach, (rng.integers(3, 7), 2))).astype(np.int32)
            cv2.fillPoly(frame, [corners], colour().tolist())
    if kind == "noise":
        frame += noise(rng.choice([1, width ** rng.random()]), rng.uniform(5, 80))
    elif rng.random() < 0.7:
        frame += noise(width / 2, rng.uniform(0, 30)) + noise(1, rng.uniform(0, 8))
    return frame.clip(0, 255).astype(np.uint8)
