"""Choose the plan to deploy for one data set and device."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from offramp.cascade.scores import UNLABELLED, read_scores
from offramp.cascade.tables import float_folders, open_pairs
from offramp.config.promise import Promise
from offramp.config.search import Objective
from offramp.data.prepared import open_prepared
from offramp.data.unlabelled.answers import read_answers
from offramp.data.unlabelled.store import unlabelled_names
from offramp.errors import OfframpError
from offramp.importers.checks import is_near_chance
from offramp.importers.evidence import Attempt
from offramp.proof.design import design_proof, most_accurate
from offramp.proof.evidence import Validation
from offramp.proof.recommend import recommend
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
    answers: Path | None = None,
) -> None:
    validation = open_validation(data, scores, answers)
    reference = reference or most_accurate(
        validation.scores, list(float_folders(scores)), validation.design_images
    )
    labelled = validation.scores.labelled
    if len(labelled) and is_near_chance(attempt := Attempt(labelled.logits[reference], labelled.labels)):
        raise OfframpError(
            f"the reference, {reference}, scores {attempt.accuracy:.1%} on validation, which is near chance, "
            "so a promise would mean nothing. Train it for more epochs, or check the labels."
        )
    _require_a_runtime(reference, costs)
    tables = {key: (pair.table, pair.scores("val")) for key, pair in open_pairs(costs, scores).items()}
    design = design_proof(tables, validation, reference, precisions, objective, promise)
    result = recommend(design, tables, validation)
    extra = {
        "promise": promise.model_dump(),
        "validation_images": len(validation.scores),
        "unlabelled_proof_images": int(np.sum(validation.scores.labels[validation.proof] == UNLABELLED)),
        "answers": len(validation.answers),
    }
    write_json(out / "recommendation.json", asdict(result) | extra)
    write_json(out / "answers.json", {"by_row": list(validation.answers.items())})


def open_validation(data: Path, scores: list[Path], answers: Path | None = None) -> Validation:
    """Only answers for proof images count: any other would let them choose the plans that they test."""
    prepared, by_row = open_prepared(data), {}
    if answers:
        names, rows = unlabelled_names(data)
        given = read_answers(answers, names, prepared.classes)
        by_row = {rows[name]: given[name] for name in given if rows.get(name, -1) >= prepared.design_images}
    return Validation(
        read_scores(float_folders(scores).values(), "val"),
        prepared.design_images,
        prepared.val_groups,
        prepared.largest_group,
        by_row,
    )


def _require_a_runtime(reference: str, costs: list[Path]) -> None:
    records = (read_json(folder / "costs.json") for folder in costs)
    tried = [record for record in records if (record["model"], record["precision"]) == (reference, "fp32")]
    if not any(reference in record["costs"] for record in tried):
        reasons = " ".join(f"{record['runtime']}: {record['skipped'][reference]}." for record in tried)
        raise OfframpError(
            f"no runtime on {tried[0]['device']} can run the reference, {reference}, in FP32. {reasons} Add "
            "another to runtimes, such as onnxruntime, or name another reference."
        )
