"""Time the recommendation for a model and its photos in turns with the static peers, over five draws.

    python benchmarks/photos.py PHOTOS MODEL WORK [--no-download]

PHOTOS has train/ and test/. MODEL is an ONNX file that takes ImageNet's mean and std.
The first draw is the run's own. The others share its levels, and split the held-out photos anew.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from draws import FP32, Pool
from peers import peers_of
from turns import Classifier, beside_static, classifier

from offramp.agent.run import Cascade
from offramp.bundle.stages import Library
from offramp.bundle.write import Target, write_bundle
from offramp.cascade.levels import FLOAT_TWIN
from offramp.cascade.plan import Choice, Plan

DRAWS = 5


def run_pipeline(photos: Path, model: Path, work: Path, download: bool) -> None:
    """Start as a user does. A project that is there already is only brought up to date."""
    offramp, config = [sys.executable, "-m", "offramp"], work / "config.yaml"
    start = time.perf_counter()
    if not config.exists():
        subprocess.run([*offramp, "init", work, "--model", model, "--images", photos], check=True)
        settings = yaml.safe_load(config.read_text()) | {"cost": "latency"}
        for own in settings["models"].values():
            own |= {} if download else {"scouts": {"pretrained": False}}
        config.write_text(yaml.safe_dump(settings))
    subprocess.run([*offramp, "run"], cwd=work, check=True)
    peak_gb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(f"That took {(time.perf_counter() - start) / 60:.1f} min. Its largest job took {peak_gb:.1f} GB.")


def splits(pool: Pool) -> Iterator[tuple[Any, Any]]:
    """Yield validation and test rows. The images that chose the scouts are never test images."""
    rows, tests = np.arange(len(pool.labels)), len(pool.data.test)
    yield rows[:-tests], rows[-tests:]
    for seed in range(1, DRAWS):
        rng = np.random.default_rng(seed)
        test = rng.choice(rows[pool.data.design_images :], tests, replace=False)
        yield rng.permutation(np.delete(rows, test)), test


def compare(model: Path, work: Path, scratch: Path) -> None:
    pool = Pool(work)
    budget, reference_right = pool.settings.max_accuracy_drop, ~pool.scores[FP32].wrong(pool.reference)

    def bundled(choice: Choice) -> Classifier:
        folder = Path(tempfile.mkdtemp(dir=scratch))
        target = Target(choice.runtime, forms=pool.pairs[choice.runtime, choice.precision].forms)
        write_bundle(folder, choice.plan, Library(pool.levels, choice.precision), target)
        return classifier(Cascade(folder))

    static = dict(peers_of(model, pool.data.train.spread(128).images, scratch))
    test, original, losses = pool.data.test, next(iter(static)), {}
    for name, classify in static.items():
        right = [classify(image).argmax() for image in test.images] == test.labels
        losses[name] = reference_right[-len(test) :].mean() - right.mean()
    for choice in (
        Choice(*key, Plan.alone(level))
        for key, table in pool.tables.items()
        for level in table.costs
        if not level.endswith(FLOAT_TWIN)
    ):
        static[str(choice)], losses[str(choice)] = bundled(choice), pool.figures(choice).loss
    in_int8 = [name for name in static if "INT8" in name and not name.startswith(f"{pool.reference}/")]
    accurate = [name for name in static if losses[name] <= budget]

    draws, static_ms = [], []
    for index, (validation, rows) in enumerate(splits(pool)):
        choice = pool.recommended(validation)
        cascade = bundled(choice) if index else classifier(Cascade(pool.bundle))
        own_ms, answers, ms = beside_static(cascade, static, pool.images(rows))
        static_ms.append(ms)
        draws.append(
            {
                "ms": own_ms,
                "over FP32": ms[original] / own_ms,
                "over INT8": min(ms[name] for name in in_int8) / own_ms,
                "over any net": min(ms[name] for name in accurate) / own_ms,
                "points lost": 100 * (reference_right[rows].mean() - np.mean(answers == pool.labels[rows])),
            }
        )
        print(f"Draw {index + 1}: {choice}")
    peers = {"ms": pd.DataFrame(static_ms).median(), "points lost": 100 * pd.Series(losses)}
    for table in (
        pd.DataFrame(peers),
        pd.DataFrame(draws),
        pd.DataFrame(draws).agg(["median", "min", "max"]),
    ):
        print(table.round(2).to_string(), end="\n\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("photos", "model", "work"):
        parser.add_argument(argument, type=Path)
    parser.add_argument("--no-download", action="store_true", help="leave the pretrained scouts out")
    given = parser.parse_args()
    run_pipeline(given.photos, given.model, given.work, not given.no_download)
    with tempfile.TemporaryDirectory() as temporary:
        compare(given.model, given.work, Path(temporary))
