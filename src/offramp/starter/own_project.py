"""Write the config for a user's own model and images."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from offramp.config.dataset import Source
from offramp.config.load import load_settings
from offramp.config.model import Model, is_name
from offramp.errors import OfframpError, about
from offramp.graphs.inference import REFUSALS
from offramp.hub import fetch
from offramp.sources.convert import Origin, converted
from offramp.starter.config_text import Line, own_part, usual_part
from offramp.starter.findings import Findings, with_photos, without_labels
from offramp.starter.photos import Photos, has_no_labels, open_photos
from offramp.starter.sample import require_absent
from offramp.workflow.user_files import external_weights

DATASET, MODEL = "photos", "mine"
UNLABELLED_SPLIT = Line(
    "split", "unlabelled", "The model may have seen the labelled images, so none is held out."
)


@dataclass(frozen=True)
class Request:
    """The options of `offramp init`."""

    folder: Path
    model: str
    weights: str | None = None
    images: Path | None = None
    held_out: Path | None = None
    unlabelled: list[Path] = field(default_factory=list)
    unseen: bool = False
    new_classifier: bool = False


def init_own(asked: Request, stage: Callable[[str], None] = lambda name: None) -> str:
    """Return what to tell the user. `stage` is told what is being done."""
    require_absent(file := asked.folder / "config.yaml")
    paths, model = _checked(asked)
    assert model.file
    labelled = {key: paths[key] for key in ("path", "held_out") if key in paths}
    stage("Reading the images")
    with open_photos(DATASET, Source(**labelled)) if labelled else nullcontext() as photos:
        stage("Reading the model")
        with about(asked.model):
            for part in model.outside_files.values():
                fetch(part)
                for name in external_weights(part):
                    fetch(part.parent / name)
            source = converted(Origin(model.file, model.weights_file))
            stage("Finding its preprocessing")
            try:
                found = with_photos(model, source, photos) if photos else without_labels(model, source)
            except REFUSALS as error:
                raise OfframpError(f"ONNX Runtime cannot run it on these images: {error}") from error
        dataset = _dataset_lines(asked, paths, photos, model, found)
    lines = own_part(DATASET, dataset, MODEL, _model_lines(asked, model, found))
    asked.folder.mkdir(parents=True, exist_ok=True)
    file.write_text(
        "\n".join([*lines, usual_part(has_labels=bool(photos) and UNLABELLED_SPLIT not in dataset)]), "utf-8"
    )
    where = "" if asked.folder == Path() else f", in {asked.folder}"
    # A list of classes may take many lines.
    shown = [line.partition("\n")[0] + " ..." * ("\n" in line) for line in lines]
    return "\n".join([*shown, f"Wrote that and the promise to {file}. Next{where}: offramp run"])


def _checked(asked: Request) -> tuple[dict[str, Any], Model]:
    """Return the data set's paths by their keys, and the model. Faults get the messages of a config's."""
    images, unlabelled = asked.images, asked.unlabelled
    if images and images.exists() and has_no_labels(images):
        unlabelled = [images, *unlabelled]
        images = None
    given = {"path": images, "held_out": asked.held_out, "unlabelled": unlabelled}
    if not (paths := {key: value for key, value in given.items() if value}):
        raise OfframpError("Give --images too: a folder of photos, with a folder for each class if you can.")
    keys = {"file": asked.model, "weights": asked.weights, "new_classifier": asked.new_classifier}
    model = {key: value for key, value in keys.items() if value}
    try:
        return paths, load_settings({"datasets": {DATASET: paths}, "models": {MODEL: model}}).models[MODEL]
    except OfframpError as error:
        faults = str(error).partition("\n")[2]
        for key, option in _OPTIONS.items():
            faults = faults.replace(f"  {key}:", f"{option}:")
        raise OfframpError(faults) from error


_OPTIONS = {
    f"datasets.{DATASET}.path": "--images",
    f"datasets.{DATASET}.held_out": "--held-out",
    f"datasets.{DATASET}.unlabelled": "--unlabelled",
    f"models.{MODEL}.file": "--model",
    f"models.{MODEL}.weights": "--weights",
    f"models.{MODEL}": "--model",
}


def _from_project(path: Path, folder: Path) -> str:
    """A config's relative paths start where it is run."""
    written = (
        str(path)
        if path.is_absolute()
        else os.path.relpath(path.parent.resolve() / path.name, folder.resolve())
    )
    return f"./{written}" if written.startswith("~") else written


def _dataset_lines(
    asked: Request, paths: dict[str, Any], photos: Photos | None, model: Model, found: Findings
) -> list[Line]:
    counts = ""
    if photos:
        splits = ", ".join(f"{len(rows):,} {name}" for name, rows in photos.found.splits.items())
        images = splits if photos.have_held_out else f"{len(photos.found.labels):,}"
        counts = f"{len(photos.found.classes):,} classes. Images: {images}."
    lines: list[Line] = []
    for key, value in paths.items():
        written = [_from_project(path, asked.folder) for path in (value if key == "unlabelled" else [value])]
        lines.append(Line(key, written if len(written) > 1 else written[0], "" if lines else counts))
    # A published model that gets a new classifier was trained for other classes, so on other photos.
    is_published = found.new_classifier and is_name(Path(str(model.file))) and not model.weights_file
    if asked.unseen or (is_published and photos and not photos.have_held_out):
        lines.append(Line("unseen_by_model", True, "The model has trained on none of these images."))
    elif photos and not photos.have_held_out and "unlabelled" in paths:
        lines.append(UNLABELLED_SPLIT)
    elif photos and not photos.have_held_out:
        raise OfframpError(
            f"{asked.images} has no val or test folder, and if the model has trained on these images, every "
            "figure would be inflated. Add --held-out FOLDER, with labelled images that it has not seen, or "
            "--unlabelled FOLDER, with unlabelled ones. If it has seen none of these, add --unseen."
        )
    return lines


def _model_lines(asked: Request, model: Model, found: Findings) -> list[Line]:
    def written(typed: str, path: Path) -> str:
        if is_name(path):
            return str(path).replace("hf:", "hf://", 1) if str(path).startswith("hf:") else str(path)
        return typed if typed.startswith("hf://") else _from_project(path, asked.folder)

    lines = [Line("file", written(asked.model, Path(str(model.file))))]
    if model.weights_file:
        lines.append(Line("weights", written(str(asked.weights), model.weights_file)))
    if found.new_classifier:
        why = "Its last layer is fitted to your classes. To fine-tune every layer, write epochs: 5 instead."
        lines.append(Line("new_classifier", True, why))
    return [*lines, Line("preprocess", found.preprocess, found.account)]
