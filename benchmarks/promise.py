"""Test the accuracy promise on a finished project's real scores.

    python benchmarks/promise.py PROJECT DATASET [DRAWS]

Validation and test images together are the population. Each validation set is drawn from it with
replacement, so a plan's loss on the whole pool is its true loss.
"""

import sys
from pathlib import Path

import numpy as np
from draws import Pool


def main(project: Path, dataset: str, draws: int = 200) -> None:
    pool, results = Pool(project, dataset), []
    for seed in range(draws):
        choice = pool.recommended(
            np.random.default_rng(seed).integers(len(pool.labels), size=len(pool.data.val))
        )
        results.append((*pool.loss_and_speed(choice), len(choice.plan.steps) > 1))
    losses, speeds, cascades = np.transpose(results)
    print(
        f"Over budget {(losses > pool.settings.max_accuracy_drop).sum()} times of {draws}; a cascade "
        f"{cascades.sum():.0f} times. Median loss {100 * np.median(losses):.2f} points. Speed by the cost "
        f"table at the 10th, 50th and 90th percentile: {np.quantile(speeds, [0.1, 0.5, 0.9]).round(1)}"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:]))
