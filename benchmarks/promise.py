"""Test the accuracy promise on a finished project's real scores.

    python benchmarks/promise.py PROJECT DATASET

Validation and test images together are the population. Each of 200 validation sets is drawn from it with
replacement, so a plan's loss on the whole pool is its true loss.
"""

import sys
from pathlib import Path

import numpy as np

from offramp.cascade.routing import route
from offramp.cascade.scores import Scores
from offramp.cascade.tables import open_pairs
from offramp.config.load import load_settings, read_yaml
from offramp.config.promise import Promise
from offramp.data.splits import DESIGN_SHARE
from offramp.proof.recommend import recommend

DRAWS, IMAGES = 200, 5000


def main(project: Path, dataset: str) -> None:
    settings = load_settings(read_yaml(project / "config.yaml"))
    models, key = (
        [project / "results/models" / m for m in settings.models_of(dataset)],
        ("onnxruntime", "fp32"),
    )
    pair = open_pairs(
        [m / "costs/local/onnxruntime/fp32" for m in models], [m / "scores/fp32" for m in models]
    )[key]
    val, test = pair.scores("val"), pair.scores("test")
    logits = {name: np.concatenate([val.logits[name], test.logits[name]]) for name in val.logits}
    pool, reference = (
        Scores(np.concatenate([val.labels, test.labels]), logits),
        settings.reference_of(dataset),
    )
    promise, results = Promise(max_accuracy_drop=settings.max_accuracy_drop), []
    for seed in range(DRAWS):
        drawn = pool.take(np.random.default_rng(seed).integers(len(pool), size=IMAGES))
        plan = recommend(
            {key: (pair.table, drawn)},
            drawn,
            int(DESIGN_SHARE * IMAGES),
            reference,
            ["fp32"],
            settings,
            promise,
        ).chosen.choice.plan
        outcome = route(plan, pool)
        speed = (
            pair.table.costs[reference].alone_s
            / pair.table.along(plan.levels).latency_s[outcome.exits].mean()
        )
        results.append((outcome.wrong.mean() - pool.wrong(reference).mean(), len(plan.steps) > 1, speed))
    losses, cascades, speeds = np.transpose(results)
    print(
        f"Over budget {(losses > promise.max_accuracy_drop).sum()} times of {DRAWS}; a cascade "
        f"{cascades.sum():.0f} times. Median loss {100 * np.median(losses):.2f} points. Speed by the cost "
        f"table at the 10th, 50th and 90th percentile: {np.quantile(speeds, [0.1, 0.5, 0.9]).round(1)}"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
