"""Compute every level's logits for the validation and test images."""

from pathlib import Path

import numpy as np
import onnx

from offramp.cascade.levels import read_levels
from offramp.cascade.scores import HELD_OUT, Scores, write_scores
from offramp.data.prepared import open_prepared
from offramp.errors import OfframpError
from offramp.graphs.inference import Runner
from offramp.importers.checks import check_unseen
from offramp.stored import read_json, write_json


def score(out: Path, data: Path, levels: Path) -> None:
    prepared, about, known = open_prepared(data), read_json(levels / "levels.json"), read_levels([levels])
    runners = {trunk: Runner(onnx.load(levels / file)) for trunk, file in about["trunks"].items()}
    wrong = []
    for name in HELD_OUT:
        split = getattr(prepared, name)
        outputs = {trunk: run(split.images) for trunk, run in runners.items()}
        scores = Scores(
            split.labels, {key: outputs[level.trunk][level.depth] for key, level in known.items()}
        )
        for key, logits in scores.logits.items():
            if not np.isfinite(logits).all():
                raise OfframpError(f"{key} gives infinite or NaN scores on {name} images. Check its weights.")
        write_scores(out, name, scores)
        wrong.append(scores.wrong(about["model"]))
    check_unseen(about["model"], *wrong)
    write_json(out / "about.json", {key: about[key] for key in ("model", "precision")})
