"""A finished project's held-out images as one pool, from which other validation sets can be drawn."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from offramp.cascade.plan import Choice
from offramp.cascade.routing import routes
from offramp.cascade.scores import UNLABELLED, Scores
from offramp.cascade.tables import open_pairs
from offramp.config.load import load_settings, read_yaml
from offramp.config.promise import Promise
from offramp.data.prepared import open_prepared
from offramp.proof.design import Design, design_proof
from offramp.proof.evidence import Validation
from offramp.proof.recommend import recommend
from offramp.search.frontier import Tables

FP32 = ("onnxruntime", "fp32")


class Figures(NamedTuple):
    """A plan over the whole pool, by the scores and the cost table."""

    loss: float
    changed: float
    speed: float


class Pool:
    """Its rows are the design images, the proof images and the test images, in that order."""

    def __init__(self, project: Path) -> None:
        self.settings = settings = load_settings(read_yaml(project / "config.yaml"))
        (dataset,) = settings.used_datasets
        self.bundle = project / "results/deploy" / dataset / "local"
        self.data = open_prepared(project / "results/datasets" / dataset / "data")
        self.reference = settings.reference_of(dataset) or settings.models_of(dataset)[0]
        models = [project / "results/models" / model for model in settings.models_of(dataset)]
        costs, scores, self.levels = (
            [model / part / precision for model in models for precision in {"fp32", *settings.precisions}]
            for part in ("costs/local/onnxruntime", "scores", "levels")
        )
        self.pairs = pairs = open_pairs(costs, scores)
        self.tables = {key: pair.table for key, pair in pairs.items()}
        self.scores = {key: _joined(pair.scores("val"), pair.scores("test")) for key, pair in pairs.items()}
        self.labels = self.scores[FP32].labels
        self.figures = cache(self._figures)

    def drawn(self, rows: Any, design_images: int, labelled: int | None = None) -> tuple[Tables, Validation]:
        """Make these rows the validation images. Only the first `labelled` of them come with labels."""
        labels = self.labels[rows]
        labels[len(rows) if labelled is None else labelled :] = UNLABELLED
        tables = {
            key: (table, replace(self.scores[key].take(rows), labels=labels))
            for key, table in self.tables.items()
        }
        return tables, Validation(tables[FP32][1], design_images)

    def designed(self, tables: Tables, validation: Validation, promise: Promise | None = None) -> Design:
        settings = self.settings
        return design_proof(
            tables, validation, self.reference, settings.precisions, settings, promise or settings
        )

    def recommended(self, rows: Any) -> Choice:
        drawn = self.drawn(rows, self.data.design_images)
        return recommend(self.designed(*drawn), *drawn).chosen.choice

    def _figures(self, choice: Choice) -> Figures:
        key, reference = (
            (choice.runtime, choice.precision),
            self.scores[FP32].logits[self.reference].argmax(1),
        )
        exits, answers = routes(choice.plan, self.scores[key])
        seconds = self.tables[key].along(choice.plan.levels).latency_s[exits].mean()
        return Figures(
            np.mean(reference == self.labels) - np.mean(answers == self.labels),
            np.mean(answers != reference),
            self.tables[FP32].costs[self.reference].alone_s / seconds,
        )

    def images(self, rows: Any) -> Any:
        val, test = self.data.val.images, self.data.test.images
        return np.stack([val[row] if row < len(val) else test[row - len(val)] for row in rows])


def _joined(first: Scores, second: Scores) -> Scores:
    logits = {name: np.concatenate([first.logits[name], second.logits[name]]) for name in first.logits}
    return Scores(np.concatenate([first.labels, second.labels]), logits)
