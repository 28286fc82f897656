"""List the unlabelled images whose labels would help, and write the page for labelling them."""

import csv
from itertools import zip_longest
from pathlib import Path

import numpy as np

from offramp.data.prepared import open_prepared
from offramp.data.unlabelled.answers import answer_rows
from offramp.data.unlabelled.store import unlabelled_names
from offramp.proof.to_label import ToLabel
from offramp.report.labelling.page import Question, write_labelling_page
from offramp.stored import read_json
from offramp.tabular import guarded

MOST_ON_THE_PAGE = 2000


def list_to_label(
    out: Path, data: Path, recommendations: list[Path], dataset: str, answers: Path | None = None
) -> None:
    """Each device's recommendation has a list. They take turns."""
    prepared, name_of = open_prepared(data), {row: name for name, row in unlabelled_names(data)[1].items()}
    records = (read_json(folder / "recommendation.json")["to_label"] for folder in recommendations)
    lists = [ToLabel(**record) for record in records if record and record["rows"]]
    suggestions: dict[int, set[int]] = {}
    for turn in zip_longest(*(zip(own.rows, own.suggestions, strict=True) for own in lists)):
        for row, classes in filter(None, turn):
            suggestions.setdefault(prepared.design_images + row, set()).update(classes)

    with (out / f"{dataset}.csv").open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        csv.writer(file).writerows([["path"], *([guarded(name_of[row])] for row in suggestions)])
    shown = list(suggestions)[:MOST_ON_THE_PAGE]
    write_labelling_page(
        out / f"{dataset}.html",
        dataset,
        prepared.classes,
        [Question(name_of[row], prepared.val.images[row], sorted(suggestions[row])) for row in shown],
        {row.name: row.label for row in answer_rows(answers)} if answers else {},
        {
            int(label): prepared.train.images[row]
            for label, row in zip(*np.unique(prepared.train.labels, return_index=True), strict=True)
        },
        lists[0].outlook if lists else "No further label would help.",
    )
