"""Whether a runtime computes what the source model does."""

import numpy as np
from numpy.typing import NDArray

ROUNDING_GAP, NEAR_TIE = 0.05, 0.9


def disagreement(device: NDArray[np.float32], host: NDArray[np.float32]) -> str | None:
    """Describe how FP32 probabilities, [image, class], differ by more than rounding can explain."""
    gap = np.abs(device - host).max()
    changed = host[np.arange(len(host)), device.argmax(axis=1)] < NEAR_TIE * host.max(axis=1)
    if gap <= ROUNDING_GAP and not changed.any():
        return None
    return (
        f"it disagrees with the source model, as ONNX Runtime runs it on the host: {changed.sum()} of "
        f"{len(host)} answers change, and probabilities differ by up to {gap:.2f}"
    )
