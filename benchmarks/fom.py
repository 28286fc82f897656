"""Time `offramp fom` on tables of 2,000 rows, its limit. The target is 3 s of CPU time.

    python benchmarks/fom.py

The maps cost most when every row is best at some weights, so one table is made that way.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from offramp.report.fom.measurements import MAX_ROWS


def tables() -> dict[str, np.ndarray]:
    """Return the logarithms of accuracy, throughput and 1 / power, from 0 to 1."""
    rng = np.random.default_rng(0)
    directions = rng.dirichlet([1, 1, 1], MAX_ROWS)
    return {
        "scattered": rng.random((MAX_ROWS, 3)),
        "every row best somewhere": directions / np.linalg.norm(directions, axis=1, keepdims=True),
        "every row tied at equal weights": directions,
    }


def cpu_seconds(*arguments: str | Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "offramp", "fom", *arguments], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(folder: Path) -> None:
    for name, logs in tables().items():
        accuracy, throughput, thrift = np.exp(logs - 1).T
        columns = {"accuracy": accuracy, "throughput": 100 * throughput, "power": 1 / thrift}
        pd.DataFrame(columns).assign(runtime="cpu").to_csv(table := folder / "table.csv", index_label="model")
        print(f"{name}: {cpu_seconds(table):.1f} s; with --maps {cpu_seconds(table, '--maps', folder):.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
