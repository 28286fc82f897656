"""Choose the plan to deploy for one data set and device."""

from dataclasses import asdict
from pathlib import Path

from offramp.cascade.scores import read_scores
from offramp.cascade.tables import open_pairs
from offramp.config.promise import Promise
from offramp.config.search import Objective
from offramp.data.prepared import open_prepared
from offramp.proof.recommend import most_accurate, recommend
from offramp.stored import read_json, write_json


def recommend_plan(
    out: Path,
    data: Path,
    costs: list[Path],
    scores: list[Path],
    reference: str | None,
    precisions: list[str],
    objective: Objective,
    promise: Promise,
) -> None:
    about = {folder: read_json(folder / "about.json") for folder in scores}
    in_float = {record["model"]: folder for folder, record in about.items() if record["precision"] == "fp32"}
    prepared, float_scores = open_prepared(data), read_scores(in_float.values(), "val")
    design_images, groups = prepared.design_images, prepared.val_groups
    reference = reference or most_accurate(float_scores, list(in_float), design_images)
    tables = {key: (pair.table, pair.scores("val")) for key, pair in open_pairs(costs, scores).items()}
    result = recommend(tables, float_scores, design_images, reference, precisions, objective, promise, groups)
    extra = {"promise": promise.model_dump(), "validation_images": len(float_scores)}
    write_json(out / "recommendation.json", asdict(result) | extra)
