"""Preprocessing as ONNX nodes, so that it travels with every bundle."""

from typing import Any

import numpy as np

from offramp.config.preprocess import Preprocess
from offramp.errors import OfframpError
from offramp.graphs.edit import PIXELS, Builder

ANTIALIAS_OPSET = 18
_AS_PILLOW = {"antialias": 1, "cubic_coeff_a": -0.5, "exclude_outside": 1}
_LUMA = (0.299, 0.587, 0.114)


def add_preprocessing(
    graph: Builder, how: Preprocess, image_shape: tuple[int, ...], model_shape: tuple[int, ...]
) -> str:
    """Return the channels-first tensor that the model takes.

    Both shapes are [H, W, C]. A model that takes any size has 0 for its sides.
    """
    size, channels = image_shape[:2], model_shape[2]
    fixed = model_shape[:2] if all(model_shape) else None
    resized = how.resize or (size if how.crop else fixed or size)
    final = how.crop or resized
    if fixed and final != fixed:
        raise OfframpError(f"preprocess gives {final} pixels, but the model takes {fixed}.")
    if final[0] > resized[0] or final[1] > resized[1]:
        raise OfframpError(f"preprocess.crop {final} is larger than the image, {resized}. Set resize.")
    if not {len(how.mean), len(how.std)} <= {1, channels}:
        raise OfframpError(f"preprocess.mean and std need 1 or {channels} numbers for this model.")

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
    if image_shape[2] != channels or (how.channels == "bgr" and channels == 3):
        mix = {(1, 3): np.ones((3, 1)), (3, 1): np.array([_LUMA]), (3, 3): np.eye(3)[::-1]}
        x = graph.add(
            "Conv", x, graph.constant(mix[image_shape[2], channels][..., None, None]), kernel_shape=[1, 1]
        )
    scale, offset = 1 / (how.divide * np.array(how.std)), -np.array(how.mean) / how.std
    for op, values, neutral in (("Mul", scale, 1), ("Add", offset, 0)):
        if (values != neutral).any():
            x = graph.add(op, x, graph.constant(values.reshape(1, -1, 1, 1) if np.ptp(values) else values[0]))
    return x
