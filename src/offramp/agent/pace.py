"""Tell when other work, even a neighbouring virtual machine's, slows the device."""

from __future__ import annotations

import os
from pathlib import Path
from time import perf_counter

import numpy as np

REMEMBERED, USUAL_QUANTILE, ROUNDS = 200, 0.25, 300


def slowdown(folder: Path) -> float:
    """Time a fixed sum, and return that over its usual time on these CPUs."""
    values, result = np.ones((2, 2**14), np.float32)
    start = perf_counter()
    for _ in range(ROUNDS):
        np.multiply(values, values, out=result).sum()
    seconds = perf_counter() - start
    cpus = os.sched_getaffinity(0)
    history = folder / f"pace-{os.uname().nodename}-{min(cpus)}-{len(cpus)}-{np.__version__}.f64"
    known = np.append(np.fromfile(history)[-REMEMBERED:] if history.exists() else [], seconds)
    known.tofile(history)
    return float(seconds / np.quantile(known, USUAL_QUANTILE))
