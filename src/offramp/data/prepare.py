"""From a data set's source to the prepared format."""

import logging
import math
import os
import shutil
from collections.abc import Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.lib.format import write_array_header_1_0

from offramp.agent.run import fit_image
from offramp.config.dataset import Source
from offramp.data.collection import Collection, Rows
from offramp.data.prepared import SPLITS
from offramp.data.sources import opened
from offramp.data.splits import design_and_proof, stratified, validation_share
from offramp.errors import OfframpError, about
from offramp.framing.views import Wanted, read_trial, shared_view, whole_image
from offramp.progress import progress
from offramp.stored import write_json

MIN_HELD_OUT = 4
HELD_OUT_SHARE = 0.4
NO_MODELS = Wanted()
CHUNK_BYTES = 32 * 2**20
log = logging.getLogger(__name__)


def prepare(
    out: Path,
    name: str,
    source: Source,
    seed: int,
    wanted: Wanted = NO_MODELS,
    survey: Path | None = None,
    geometries: list[Path] = [],  # noqa: B006
) -> None:
    """Photos are stored as the models see them: as `wanted` states, and as was found in `geometries`."""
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
        "classes": found.classes,
        "images": {split: len(splits[split]) for split in SPLITS},
        "came_split": set(found.splits) != {"train"},
        "design_images": design_images,
        "grouped": found.groups is not None,
        "framing": framing,
        "framed_for_models": for_models,
    }
    if found.groups is not None:
        record["largest_group"] = int(np.unique(found.groups, return_counts=True)[1].max())
    write_json(out / "dataset.json", record)


@contextmanager
def split_up(
    name: str, source: Source, seed: int, room: Path, survey: Path | None = None
) -> Iterator[tuple[Collection, dict[str, Rows], int]]:
    """Give the images, the rows of each split, and how many design images validation starts with."""
    with (
        about(f"datasets.{name} ({source.path or source.held_out or source.name})"),
        opened(source, room) as found,
    ):
        if len(found.classes) < 2:
            raise OfframpError("it has only one class. A classifier needs two or more.")
        if found.files and survey:
            found.files.load_scans(survey)
        splits = _three_splits(found, source.split, seed)
        design, proof = _design_and_proof(found, splits["val"], seed)
        yield found, splits | {"val": np.concatenate([design, proof])}, len(design)


def _distinct(found: Collection) -> dict[str, Rows]:
    """Drop repeated images that would be held out: they would inflate accuracy and the bound."""
    first: dict[Hashable, int] = {}
    kept, unsplit = dict[str, Rows](), set(found.splits) == {"train"}
    for name in (split for split in ("train", "test", "val") if split in found.splits):
        rows = found.splits[name]
        firsts = np.array([first.setdefault(found.identity(row), row) for row in rows])
        repeats = np.flatnonzero((firsts != rows) & (name != "train" or unsplit))
        if len(repeats):
            example = f"{found.name(rows[repeats[0]])} is the same as {found.name(firsts[repeats[0]])}"
            if len(repeats) > len(rows) / 2 and not unsplit:
                raise OfframpError(f"most {name} images repeat others ({example}). Hold out new ones.")
            log.warning("Left out %d repeated images: %s.", len(repeats), example)
        kept[name] = np.delete(rows, repeats)
    return kept


def _three_splits(found: Collection, method: str, seed: int) -> dict[str, Rows]:
    splits = _distinct(found)
    groups = found.groups
    for one, other in combinations(splits, 2) if groups is not None else ():
        if len(both := np.intersect1d(groups[splits[one]], groups[splits[other]])):  # type: ignore[index]
            raise OfframpError(f"the group {both[0]} is in both {one} and {other}. Keep it in one split.")

    def count_of(rows: Rows) -> int:
        return len(rows) if groups is None else len(set(groups[rows]))

    def move(donor: str, taker: str, share: float) -> None:
        rows = splits[donor]
        taken, rest = stratified(found.labels[rows], share, seed, None if groups is None else groups[rows])
        splits[taker], splits[donor] = rows[taken], rows[rest]

    if "test" not in splits and "val" in splits:
        splits["test"] = splits.pop("val")
    if "test" not in splits:
        move("train", "test", HELD_OUT_SHARE / (2 if method == "paper" else 1))
    if "val" not in splits:
        if method == "paper" and "train" in splits:
            move("train", "val", 1 / 5)
        else:
            move("test", "val", validation_share(count_of(splits["test"])))
    for name, rows in splits.items():
        count, kind = count_of(rows), "images" if groups is None else "groups"
        if count < MIN_HELD_OUT:
            raise OfframpError(f"the {name} split has {count} {kind}. It needs {MIN_HELD_OUT} or more.")
        if missing := [found.classes[label] for label in np.setdiff1d(found.labels, found.labels[rows])]:
            log.warning("The %s split lacks %d classes: %s.", name, len(missing), ", ".join(missing[:10]))
    return {"train": np.arange(0)} | splits


def _design_and_proof(found: Collection, val: Rows, seed: int) -> tuple[Rows, Rows]:
    groups = None if found.groups is None else found.groups[val]
    design, proof = design_and_proof(found.labels[val], seed, groups)
    return val[design], val[proof]


def _write(out: Path, name: str, found: Collection, splits: dict[str, Rows]) -> None:
    shape, counts = found.image(0).shape, {split: len(splits[split]) for split in SPLITS}
    if (size := math.prod(shape) * sum(counts.values())) > (free := shutil.disk_usage(out).free):
        raise OfframpError(f"it needs {size / 2**30:.1f} GiB of disk, and {free / 2**30:.1f} GiB are free.")
    chunk = min(max(CHUNK_BYTES // math.prod(shape), 1), 1024)
    bar = progress(f"Preparing {name}", "image", total=sum(counts.values()), delay=2)
    with bar, ThreadPoolExecutor(int(os.environ.get("OMP_NUM_THREADS", "1"))) as pool:
        for split, rows in splits.items():
            np.save(out / f"{split}.labels.npy", found.labels[rows])
            with (out / f"{split}.images.npy").open("wb") as file:
                write_array_header_1_0(
                    file, {"descr": "|u1", "fortran_order": False, "shape": (len(rows), *shape)}
                )
                for start in range(0, len(rows), chunk):
                    images = np.stack(list(pool.map(found.image, rows[start : start + chunk])))
                    file.write(images.tobytes())
                    bar.update(len(images))
    if found.groups is not None:
        np.save(out / "val.groups.npy", np.unique(found.groups[splits["val"]], return_inverse=True)[1])
