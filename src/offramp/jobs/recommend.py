"""Choose the plan to deploy for one data set and device."""

from dataclasses import asdict
from pathlib import Path

from offramp.cascade.scores import read_scores
from offramp.cascade.tables import float_folders, open_pairs
from offramp.config.promise import Promise
from offramp.config.search import Objective
from offramp.data.prepared import open_prepared
from offramp.errors import OfframpError
from offramp.importers.checks import is_near_chance
from offramp.importers.evidence import Outcome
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
    in_float = float_folders(scores)
    prepared, float_scores = open_prepared(data), read_scores(in_float.values(), "val")
    design_images, groups = prepared.design_images, prepared.val_groups
    reference = reference or most_accurate(float_scores, list(in_float), design_images)
    if is_near_chance(outcome := Outcome(float_scores.logits[reference], float_scores.labels)):
        raise OfframpError(
            f"the reference, {reference}, scores {outcome.accuracy:.1%} on validation, which is near chance, "
            "so a promise would mean nothing. Train it for more epochs, or check the labels."
        )
    _require_a_runtime(reference, costs)
    tables = {key: (pair.table, pair.scores("val")) for key, pair in open_pairs(costs, scores).items()}
    result = recommend(
        tables,
        float_scores,
        design_images,
        reference,
        precisions,
        objective,
        promise,
        groups,
        prepared.largest_group,
    )
    extra = {"promise": promise.model_dump(), "validation_images": len(float_scores)}
    write_json(out / "recommendation.json", asdict(result) | extra)


def _require_a_runtime(reference: str, costs: list[Path]) -> None:
    records = (read_json(folder / "costs.json") for folder in costs)
    tried = [record for record in records if (record["model"], record["precision"]) == (reference, "fp32")]
    if not any(reference in record["costs"] for record in tried):
        reasons = " ".join(f"{record['runtime']}: {record['skipped'][reference]}." for record in tried)
        raise OfframpError(
            f"no runtime on {tried[0]['device']} can run the reference, {reference}, in FP32. {reasons} Add "
            "another to runtimes, such as onnxruntime, or name another reference."
        )
