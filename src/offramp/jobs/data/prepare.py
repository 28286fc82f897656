"""From a data set's source to the prepared format."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from offramp.agent.run import fit_image
from offramp.config.dataset import Source
from offramp.data.collection import Collection, Rows
from offramp.data.prepared import SPLITS
from offramp.data.splitting import split_up
from offramp.data.unlabelled.store import add_unlabelled
from offramp.data.writing import require_room, write_images
from offramp.errors import about
from offramp.framing.views import Wanted, read_trial, shared_view, whole_image
from offramp.progress import progress
from offramp.stored import read_json, write_json

NO_MODELS = Wanted()


def prepare(
    out: Path,
    name: str,
    source: Source,
    seed: int,
    wanted: Wanted = NO_MODELS,
    survey: Path | None = None,
    geometries: list[Path] = [],  # noqa: B006
    classes: Path | None = None,
) -> None:
    """Photos are stored as the models see them: as `wanted` states, and as was found in `geometries`.

    With no labelled images, the `classes` are a model's.
    """
    with split_up(name, source, seed, out, survey) as (found, splits, design_images):
        shape, framing, for_models = found.image(0).shape, None, False
        if files := found.files:
            whole = source.source_size or files.kept_size
            trials = [read_trial(folder) for folder in geometries if not whole]
            view = whole_image(whole, wanted) if whole else shared_view(wanted, trials, files.sizes)
            shape, for_models = (*view.crop, files.channels), not whole
            framing = asdict(view) | {"bit_depth": files.bit_depth}
            found = replace(found, image=lambda row: fit_image(files.read(row), shape, framing))
        _write(out, name, found, splits)
    record = {
        "classes": read_json(classes / "classes.json")["classes"] if classes else found.classes,
        "images": {split: len(splits[split]) for split in SPLITS},
        "came_split": set(found.splits) != {"train"} or source.split == "unlabelled",
        "design_images": design_images,
        "grouped": found.groups is not None,
        "framing": framing,
        "framed_for_models": for_models,
    }
    if found.groups is not None:
        record["largest_group"] = int(np.unique(found.groups, return_counts=True)[1].max())
    if source.unlabelled:
        with about(f"datasets.{name}"):
            record = add_unlabelled(out, source, record, seed)
    write_json(out / "dataset.json", record)


def _write(out: Path, name: str, found: Collection, splits: dict[str, Rows]) -> None:
    shape, count = found.image(0).shape, sum(map(len, splits.values()))
    require_room(out, count, shape)
    with progress(f"Preparing {name}", "image", total=count, delay=2) as bar:
        for split, rows in splits.items():
            np.save(out / f"{split}.labels.npy", found.labels[rows])
            write_images(out / f"{split}.images.npy", shape, found.image, rows, bar)
    if found.groups is not None:
        np.save(out / "val.groups.npy", np.unique(found.groups[splits["val"]], return_inverse=True)[1])
