"""Test the promises on a finished project's real scores: with every label, with a few, and with none.

    python benchmarks/promise.py PROJECT

Validation and test images together are the population, and must all have labels. Each validation set is drawn
from it with replacement, so a plan's loss on the whole pool is its true loss. Each draw of design images
serves several draws of proof images.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from draws import Pool

from offramp.config.promise import Promise
from offramp.data.unlabelled.roles import LEAST_LEARNT_SHARE, design_counts
from offramp.proof.design import Design
from offramp.proof.recommend import recommend

DESIGNS, PROOFS = 20, 10
FEW_LABELS, MOST_ANSWERS, AT_A_TIME = 300, 400, 100
NO_LABELS = Promise(max_changed_answers=0.05, max_accuracy_drop=0.05)


def draws(pool: Pool, labelled: int | None, promise: Promise) -> Iterator[tuple[Design, Any, Any, Any]]:
    """Yield the design, the tables, the validation set, and the true labels of its proof images."""
    first, images, rng = pool.data.design_images, len(pool.data.val), np.random.default_rng(0)
    if labelled is not None:
        # A run learns from some of its unlabelled images, which then prove nothing.
        unlabelled = round((images - labelled) * (1 - LEAST_LEARNT_SHARE))
        first, images = sum(design_counts(labelled, unlabelled)), labelled + unlabelled
    for _ in range(DESIGNS):
        rows, design = rng.integers(len(pool.labels), size=images), None
        for _ in range(PROOFS):
            rows[first:] = rng.integers(len(pool.labels), size=len(rows) - first)
            tables, validation = pool.drawn(rows, first, labelled)
            design = design or pool.designed(tables, validation, promise)
            yield design, tables, validation, pool.labels[rows[first:]]


def labelling(design: Design, tables: Any, validation: Any, truth: Any) -> Iterator[tuple[int, Any]]:
    """Play a labeller who answers the top of the list, and runs again. Yield their count and each result."""
    answers: dict[int, int] = {}
    while True:
        result = recommend(design, tables, replace(validation, answers=answers))
        yield len(answers), result.chosen.choice
        if len(answers) >= MOST_ANSWERS or not (rows := result.to_label and result.to_label.rows):
            return
        answers |= {
            validation.design_images + row: truth[row]
            for row in rows[: min(AT_A_TIME, MOST_ANSWERS - len(answers))]
        }


def main(project: Path) -> None:
    pool, found = Pool(project), []
    for design, tables, validation, _ in draws(pool, None, pool.settings):
        found.append(("every label", 0, recommend(design, tables, validation).chosen.choice))
    for design, tables, validation, truth in draws(pool, FEW_LABELS, pool.settings):
        results = list(labelling(design, tables, validation, truth))
        first_pass = next((entry for entry in results if entry[1] != results[0][1]), results[-1])
        found += [
            (f"{FEW_LABELS} labels, no answers", *results[0]),
            ("  stopping at the first new pass", *first_pass),
            (f"  at most {MOST_ANSWERS} answers", *results[-1]),
        ]
    for design, tables, validation, _ in draws(pool, 0, NO_LABELS):
        found.append(("no labels, 5% changed", 0, recommend(design, tables, validation).chosen.choice))

    rows = []
    for case, answers, choice in found:
        figures, promise = pool.figures(choice), NO_LABELS if case.startswith("no") else pool.settings
        broken = not promise.is_kept(figures.loss, figures.changed)
        rows.append({"case": case, "broken": broken, "answers": answers, **figures._asdict()})
    table = pd.DataFrame(rows).groupby("case", sort=False)
    summary = table.agg(
        draws=("broken", "size"),
        broken=("broken", "sum"),
        answers=("answers", "median"),
        changed=("changed", "median"),
    )
    print("The quantiles are of the speed, by the cost table.")
    print(summary.join(table["speed"].quantile([0.1, 0.5, 0.9]).unstack()).round(2).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
