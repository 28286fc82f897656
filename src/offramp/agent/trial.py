"""Run a bundle in a process of its own: a crash then costs nothing else, and the peak memory is its alone."""

from __future__ import annotations

import base64
import json
import os
import resource
import sys
from typing import Any

import numpy as np

from .board import memory_mb
from .channel import Channel
from .run import Cascade, import_runtime

MOST_THREADS = 4
"""One image does not keep more busy."""


def _peak_mb() -> float:
    # On Linux, getrusage would count the parent's memory too.
    return (
        memory_mb("/proc/self/status", "VmHWM") or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    )


def trial(manifest: dict[str, Any], images: list[str], all_cores: bool) -> dict[str, Any]:
    import_runtime(manifest["runtime"])
    base_mb = _peak_mb()
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    cascade = Cascade(manifest=manifest, threads=min(cores, MOST_THREADS) if all_cores else None)
    answers = [cascade(image) for file in images for image in np.load(file)]
    probabilities = np.array([answer.probabilities for answer in answers], "<f4")
    return {
        "probabilities": base64.b64encode(probabilities.tobytes()).decode(),
        "levels": [answer.level for answer in answers],
        "base_mb": base_mb,
        "peak_mb": _peak_mb(),
    }


if __name__ == "__main__":
    channel = Channel()
    try:
        channel.send(**trial(**json.load(sys.stdin)))
    except Exception as error:
        channel.send(unsupported=" ".join(str(error).split())[:600] or type(error).__name__)
