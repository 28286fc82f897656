"""Time each operator of a model, with ONNX Runtime's profiler."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from .run import onnxruntime_session

RUNS = 20


def layer_times(manifest: dict[str, Any], images: str) -> list[dict[str, Any]]:
    pool = np.load(images, mmap_mode="r")
    with tempfile.TemporaryDirectory() as folder:
        session = onnxruntime_session(
            manifest["file"], manifest["threads"], manifest["provider"], f"{folder}/run"
        )
        for index in range(RUNS):
            session.run(None, {"image": np.array(pool[index % len(pool)][None])})
        events = json.loads(Path(session.end_profiling()).read_bytes())
    times: dict[tuple[str, str, str], list[float]] = {}
    for event in events:
        name, found, _ = event["name"].rpartition("_kernel_time")
        if found:
            key = name, event["args"]["op_name"], event["args"]["provider"]
            times.setdefault(key, []).append(event["dur"] / 1e6)
    return [
        {"layer": name, "kind": kind, "provider": provider, "seconds": median(runs)}
        for (name, kind, provider), runs in times.items()
    ]
