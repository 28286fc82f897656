"""Preprocessing as ONNX nodes, so that it travels with every bundle."""

from typing import Any

import numpy as np

from offramp.config.preprocess import Preprocess
from offramp.graphs.edit import PIXELS, Builder

ANTIALIAS_OPSET = 18
_AS_PILLOW = {"antialias": 1, "cubic_coeff_a": -0.5, "exclude_outside": 1}


def add_preprocessing(
    graph: Builder, how: Preprocess, image_shape: tuple[int, ...], model_shape: tuple[int, ...]
) -> str:
    """Return the channels-first tensor that the model takes."""
    size, (resized, final) = image_shape[:2], how.sizes(image_shape, model_shape)
    x = graph.add("Transpose", PIXELS, perm=[0, 3, 1, 2])
    if resized != size:
        options: dict[str, Any] = _AS_PILLOW if how.antialias else {}
        if how.interpolation == "nearest":
            options = {"nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
        sizes = graph.integers(1, image_shape[2], *resized)
        x = graph.add("Resize", x, "", "", sizes, mode=how.interpolation, **options)
    if final != resized:
        start = (np.array(resized) - final) // 2
        x = graph.add(
            "Slice", x, graph.integers(*start), graph.integers(*start + final), graph.integers(2, 3)
        )
    if mix := how.channel_mix(image_shape[2], model_shape[2]):
        x = graph.add("Conv", x, graph.constant(np.array(mix)[..., None, None]), kernel_shape=[1, 1])
    for op, values, neutral in (("Mul", np.array(how.scale), 1), ("Add", np.array(how.offset), 0)):
        if (values != neutral).any():
            x = graph.add(op, x, graph.constant(values.reshape(1, -1, 1, 1) if np.ptp(values) else values[0]))
    return x
