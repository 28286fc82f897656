"""Find how a model needs photos resized and cropped, before any photo is stored."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from offramp.agent.run import decode_image, opaque_8_bit
from offramp.config.preprocess import Preprocess
from offramp.errors import OfframpError, about
from offramp.framing.views import TRIAL_FILE, Trial, stated_framing
from offramp.graphs.inference import REFUSALS
from offramp.importers.geometry import try_framings, usual_framings
from offramp.importers.onnx_file import load_onnx
from offramp.importers.onnx_graph import inspect
from offramp.progress import note
from offramp.stored import read_json, write_json


def find_geometry(
    out: Path,
    survey: Path,
    name: str,
    preprocess: Preprocess,
    new_classifier: bool,
    fine_tuned: bool,
    file: Path | None = None,
    exported: Path | None = None,
) -> None:
    """A model that is `fine_tuned` will learn any framing, so only its size counts.

    With no labels, and so no classes, nothing can be tried.
    """
    record = read_json(survey / "survey.json")
    if not record["labels"]:
        return
    if exported:
        preprocess = Preprocess(**read_json(exported / "input.json")["preprocess"])

    def photo(at: int) -> NDArray[np.uint8]:
        pixels = opaque_8_bit(decode_image(survey / f"photo{at}"), record["bit_depth"])
        return np.broadcast_to(pixels, (*pixels.shape[:2], record["channels"]))

    with about(f"models.{name}"):
        given = load_onnx(exported / "model.onnx" if exported else Path(str(file)))
        untried = fine_tuned or not record["classes"]
        source = inspect(given, None if new_classifier or untried else len(record["classes"]))
        try:
            if untried:
                trial = Trial(stated_framing(preprocess) or usual_framings(source, preprocess, False)[0])
            else:
                labels = np.array(record["labels"])
                trial = try_framings(source, preprocess, photo, labels, record["classes"], new_classifier)
        except REFUSALS as error:
            raise OfframpError(f"ONNX Runtime cannot run it on these images: {error}") from error
    if not preprocess.resize:
        note("%s: preprocess has no resize, so it gets photos as {%s}.", name, trial.framing)
    write_json(out / TRIAL_FILE, asdict(trial))
