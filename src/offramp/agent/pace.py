"""Tell when other work, even a neighbouring virtual machine's, slows the device."""

from __future__ import annotations

import os
from pathlib import Path
from time import perf_counter

import numpy as np

REMEMBERED, USUAL_QUANTILE, ROUNDS = 4000, 0.1, 200


def sum_seconds() -> float:
    values, result = np.ones((2, 2**14), np.float32)
    start = perf_counter()
    for _ in range(ROUNDS):
        np.multiply(values, values, out=result).sum()
    return perf_counter() - start


def slowdown(times: list[float], folder: Path, revision: int) -> float:
    """Return the longest of some `sum_seconds` over the usual one, on these CPUs since `revision` began."""
    cpus = os.sched_getaffinity(0)
    history = folder / f"pace-{os.uname().nodename}-{min(cpus)}-{len(cpus)}-{np.__version__}-{revision}.f64"
    known = np.append(np.fromfile(history)[-REMEMBERED:] if history.exists() else [], times)
    known.tofile(history)
    return float(max(times) / np.quantile(known, USUAL_QUANTILE))
