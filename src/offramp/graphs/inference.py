"""Run graphs on the host, and compare their results."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import ModelProto
from onnxruntime.capi import onnxruntime_pybind11_state as state

from offramp.errors import OfframpError

CHUNK = 256
CHECK_IMAGES = 64
FLOAT_TOLERANCE = 2e-3
REFUSALS = (
    state.Fail,
    state.InvalidArgument,
    state.InvalidGraph,
    state.NotImplemented,
    state.RuntimeException,
)


class Runner:
    """Runs one image a thread, as the device will, so results do not depend on the number of threads."""

    def __init__(self, model: ModelProto) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        # x86 without VNNI would clip INT8 sums to 16 bits. With this, every host gives the same scores.
        options.add_session_config_entry("session.x64quantprecision", "1")
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        self._input = self._session.get_inputs()[0].name

    def _one(self, image: NDArray[Any]) -> list[NDArray[np.float32]]:
        return self._session.run(None, {self._input: image[None].astype(np.float32)})

    def chunks(self, images: NDArray[Any]) -> Iterator[list[NDArray[np.float32]]]:
        """Yield every output for a run of images at a time."""
        with ThreadPoolExecutor(int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1)) as pool:
            for start in range(0, len(images), CHUNK):
                results = pool.map(self._one, images[start : start + CHUNK])
                yield [np.concatenate(output) for output in zip(*results, strict=True)]

    def __call__(self, images: NDArray[Any]) -> list[NDArray[np.float32]]:
        return [np.concatenate(output) for output in zip(*self.chunks(images), strict=True)]


def relative_error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    """Return the RMS difference, relative to the spread of each image's expected scores."""
    spread = np.sqrt(np.var(expected.reshape(len(expected), -1), axis=1).mean())
    if expected.size == len(expected):
        # A single score has no spread. It is a probability or a logit, so its scale is at least 1.
        spread = max(np.abs(expected).mean(), 1)
    error = np.sqrt(np.mean(np.square(actual.reshape(expected.shape) - expected))) / (spread + 1e-6)
    return float(np.nan_to_num(error, nan=np.inf))


def require_same(what: str, actual: NDArray[Any], expected: NDArray[Any]) -> None:
    if (error := relative_error(actual, expected)) > FLOAT_TOLERANCE:
        raise OfframpError(
            f"{what} differs from its source by {error:.2%} on {len(expected)} images, where "
            f"{FLOAT_TOLERANCE:.1%} is allowed. It may use an operator that does not convert."
        )
