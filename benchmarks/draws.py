"""A finished project's held-out images as one pool, from which other validation sets can be drawn."""

from pathlib import Path
from typing import Any

import numpy as np

from offramp.cascade.plan import Choice
from offramp.cascade.routing import route
from offramp.cascade.scores import Scores
from offramp.cascade.tables import open_pairs
from offramp.config.load import load_settings, read_yaml
from offramp.data.prepared import open_prepared
from offramp.proof.evidence import Validation
from offramp.proof.recommend import recommend

FP32 = ("onnxruntime", "fp32")


class Pool:
    """Its rows are the design images, the proof images and the test images, in that order."""

    def __init__(self, project: Path, dataset: str) -> None:
        self.settings = settings = load_settings(read_yaml(project / "config.yaml"))
        self.data = open_prepared(project / "results/datasets" / dataset / "data")
        self.reference = settings.reference_of(dataset) or settings.models_of(dataset)[0]
        models = [project / "results/models" / model for model in settings.models_of(dataset)]
        costs, scores, self.levels = (
            [model / part / precision for model in models for precision in {"fp32", *settings.precisions}]
            for part in ("costs/local/onnxruntime", "scores", "levels")
        )
        pairs = open_pairs(costs, scores)
        self.tables = {key: pair.table for key, pair in pairs.items()}
        self.scores = {key: _joined(pair.scores("val"), pair.scores("test")) for key, pair in pairs.items()}
        self.labels = self.scores[FP32].labels

    def recommended(self, validation: Any) -> Choice:
        tables = {key: (table, self.scores[key].take(validation)) for key, table in self.tables.items()}
        how = self.settings.precisions, self.settings, self.settings
        return recommend(
            tables, Validation(tables[FP32][1], self.data.design_images), self.reference, *how
        ).chosen.choice

    def loss_and_speed(self, choice: Choice) -> tuple[float, float]:
        """Over the whole pool, by the scores and the cost table."""
        key = choice.runtime, choice.precision
        outcome = route(choice.plan, self.scores[key])
        seconds = self.tables[key].along(choice.plan.levels).latency_s[outcome.exits].mean()
        loss = outcome.wrong.mean() - self.scores[FP32].wrong(self.reference).mean()
        return loss, self.tables[FP32].costs[self.reference].alone_s / seconds

    def images(self, rows: Any) -> Any:
        val, test = self.data.val.images, self.data.test.images
        return np.stack([val[row] if row < len(val) else test[row - len(val)] for row in rows])


def _joined(first: Scores, second: Scores) -> Scores:
    logits = {name: np.concatenate([first.logits[name], second.logits[name]]) for name in first.logits}
    return Scores(np.concatenate([first.labels, second.labels]), logits)
