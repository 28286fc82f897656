"""Make a net unsure of frames that show nothing: a covered lens, a bare wall, noise, or random shapes.

A net that has only seen its classes may be sure of anything. Only its last layer is changed: among the
training images, such frames would skew every batch normalisation and cost accuracy.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto
from scipy.linalg import solve

from offramp.importers.last_layer import LastLayer

_FRAMES, _RIDGE = 500, 10
_FRAME_WEIGHTS, _MOST_CHANGED = (2, 0.5, 0.1, 0.02), 0.03
"""The frames get the most weight that changes no more than this share of the photos' answers."""
_MOST_SHAPES = 40


def unsure_of_empty_frames(model: ModelProto, photos: NDArray[Any], rng: np.random.Generator) -> ModelProto:
    """Even out the logits of empty frames, by the change that least moves those of `photos`."""
    layer = LastLayer(model)
    frames = np.stack([empty_frame(photos.shape[1:], rng) for _ in range(_FRAMES)])
    (own, own_logits), (empty, logits) = layer.observe(photos), layer.observe(frames)
    # Ridge regression, in the form whose size is that of the images and not of the features.
    x = np.pad(np.concatenate([own, empty]).astype(np.float64), ((0, 0), (0, 1)), constant_values=1)
    wanted = np.pad(logits.mean(axis=1, keepdims=True) - logits, ((len(own), 0), (0, 0)))
    products, ridge = x @ x.T, _RIDGE * np.square(x[: len(own)]).mean()
    for weight in _FRAME_WEIGHTS:
        slack = ridge * np.repeat([len(own), len(empty) / weight], [len(own), len(empty)])
        change = x.T @ solve(products + np.diag(slack), wanted, assume_a="pos")
        answers = (own_logits + x[: len(own)] @ change).argmax(axis=1)
        if np.mean(answers != own_logits.argmax(axis=1)) <= _MOST_CHANGED:
            return layer.corrected(change[:-1], change[-1])
    return model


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
