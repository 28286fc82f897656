"""Compute every level's logits for the validation and test images."""

from pathlib import Path

import numpy as np
import onnx

from offramp.cascade.levels import FLOAT_TWIN, read_level_set
from offramp.cascade.scores import HELD_OUT, Scores, read_scores, write_scores
from offramp.data.prepared import open_prepared
from offramp.errors import OfframpError
from offramp.graphs.inference import Runner
from offramp.importers.checks import check_unseen
from offramp.stored import write_json


def score(out: Path, data: Path, levels: Path, in_float: Path | None = None) -> None:
    """Float twins take their scores from `in_float`, if it is given. A refused trunk's levels get none."""
    prepared, about = open_prepared(data), read_level_set(levels)
    known = {level.name: level for level in about.levels if level.trunk not in about.refused}
    twins = {trunk for trunk in about.trunks if in_float and trunk.endswith(FLOAT_TWIN)}
    runners = {
        trunk: Runner(onnx.load(levels / file))
        for trunk, file in about.trunks.items()
        if trunk not in about.refused.keys() | twins
    }
    wrong = []
    for name in HELD_OUT:
        split, floats = getattr(prepared, name), read_scores([in_float], name).logits if in_float else {}
        outputs = {trunk: run(split.images) for trunk, run in runners.items()}
        scores = Scores(
            split.labels,
            {
                key: floats[key.removesuffix(FLOAT_TWIN)]
                if key in twins
                else outputs[level.trunk][level.depth]
                for key, level in known.items()
            },
        )
        for key, logits in scores.logits.items():
            if not np.isfinite(logits).all():
                raise OfframpError(f"{key} gives infinite or NaN scores on {name} images. Check its weights.")
        write_scores(out, name, scores)
        if about.precision == "fp32":
            wrong.append(scores.labelled.wrong(about.model))
    if wrong and all(map(len, wrong)):
        check_unseen(about.model, *wrong)
    write_json(out / "about.json", {"model": about.model, "precision": about.precision})
