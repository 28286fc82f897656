"""The one timing loop."""

from __future__ import annotations

import gc
from itertools import chain, cycle
from threading import Event
from time import perf_counter, process_time
from typing import Any, Callable, Iterable

import numpy as np

from .run import Answer, Cascade

WARM_UP_SHARE = 0.15
ANCHOR_SIZE = 128


class Loop:
    """Each window starts with the `opening` images, then resumes its way through the `pool`."""

    def __init__(self, manifest: dict[str, Any], opening: str, pool: str) -> None:
        self._cascade: Callable[[Any], Answer] = Cascade(manifest=manifest)
        self._opening, self._pool = (
            list(np.load(opening)),
            cycle(np.load(pool, mmap_mode="r").view(np.ndarray)),
        )
        # Runtimes prepare each stage when it first runs.
        for image in 2 * self._opening:
            self._cascade(image)

    def window(self, seconds: float, mark: Callable[[str], None]) -> dict[str, Any]:
        gc.disable()
        try:
            self._run(self._pool, WARM_UP_SHARE * seconds, 1)
            mark("start")
            cpu_s = process_time()
            stamps, levels = self._run(chain(self._opening, self._pool), seconds, len(self._opening))
            cpu_s = process_time() - cpu_s
            mark("stop")
        finally:
            gc.enable()
        latencies, levels_seen = np.diff(stamps), np.array(levels)
        exits = {str(level): _summary(latencies[levels_seen == level]) for level in set(levels)}
        return {"wall_s": stamps[-1] - stamps[0], "cpu_s": cpu_s, "exits": exits}

    def _run(self, images: Iterable[Any], seconds: float, at_least: int) -> tuple[list[float], list[int]]:
        cascade, stamps, levels = self._cascade, [perf_counter()], []
        end = stamps[0] + seconds
        for image in images:
            levels.append(cascade(image).level)
            stamps.append(perf_counter())
            if stamps[-1] > end and len(levels) >= at_least:
                break
        return stamps, levels


class AnchorLoop(Loop):
    """The same matrix product in every job and with every runtime. Its time shows how fast the device is."""

    def __init__(self) -> None:
        matrix = np.ones((ANCHOR_SIZE, ANCHOR_SIZE), np.float32)
        self._cascade = lambda values: Answer(values @ values, 0)
        self._opening, self._pool = [matrix], cycle([matrix])


def keep_busy(until: Event) -> None:
    """NumPy lets go of the GIL while it multiplies, so each thread that runs this loads one core."""
    matrix = np.ones((2 * ANCHOR_SIZE, 2 * ANCHOR_SIZE), np.float32)
    while not until.is_set():
        np.dot(matrix, matrix)


def _summary(latencies: Any) -> dict[str, Any]:
    return {
        "images": len(latencies),
        "mean_s": float(latencies.mean()),
        "mean_square_s2": float(np.square(latencies).mean()),
        "quantiles_s": np.quantile(latencies, (np.arange(100) + 0.5) / 100).round(8).tolist(),
    }
