"""From a data set's source to the prepared format."""

import logging
import math
import os
import shutil
from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.lib.format import write_array_header_1_0
from tqdm import tqdm

from offramp.config.dataset import Source
from offramp.data.arrays import as_collection
from offramp.data.collection import Collection, Rows
from offramp.data.files import read_files
from offramp.data.listing import is_listable
from offramp.data.npz import read_npz
from offramp.data.prepared import SPLITS
from offramp.data.public import read_public
from offramp.data.splits import stratified
from offramp.errors import OfframpError
from offramp.stored import write_json

MIN_HELD_OUT = 4
HELD_OUT_SHARE = 0.4
CHUNK_BYTES = 32 * 2**20
log = logging.getLogger(__name__)


def prepare(out: Path, name: str, source: Source, seed: int) -> None:
    try:
        if source.path and is_listable(source.path):
            found = read_files(source.path, source.held_out, source.source_size)
        else:
            found = as_collection(
                read_npz(source.path) if source.path else read_public(str(source.name), source.mirror)
            )
        if len(found.classes) < 2:
            raise OfframpError("it has only one class. A classifier needs two or more.")
        _write(out, name, found, _three_splits(found, source.split, seed))
    except OfframpError as error:
        raise OfframpError(f"datasets.{name} ({source.path or source.name}): {error}") from error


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
    if "train" not in splits:
        raise OfframpError("it has no train split. Exits, scouts and INT8 learn from training images.")

    def move(donor: str, taker: str, share: float) -> None:
        taken, rest = stratified(found.labels[splits[donor]], share, seed)
        splits[taker], splits[donor] = splits[donor][taken], splits[donor][rest]

    if "test" not in splits and "val" in splits:
        splits["test"] = splits.pop("val")
    if "test" not in splits:
        move("train", "test", HELD_OUT_SHARE / (2 if method == "paper" else 1))
    if "val" not in splits:
        move(*(("train", "val", 1 / 5) if method == "paper" else ("test", "val", 1 / 2)))
    for name, rows in splits.items():
        if len(rows) < MIN_HELD_OUT:
            raise OfframpError(f"the {name} split has {len(rows)} images. It needs {MIN_HELD_OUT} or more.")
        if missing := [found.classes[label] for label in np.setdiff1d(found.labels, found.labels[rows])]:
            log.warning("The %s split lacks %d classes: %s.", name, len(missing), ", ".join(missing[:10]))
    return splits


def _write(out: Path, name: str, found: Collection, splits: dict[str, Rows]) -> None:
    shape, counts = found.image(0).shape, {split: len(splits[split]) for split in SPLITS}
    if (size := math.prod(shape) * sum(counts.values())) > (free := shutil.disk_usage(out).free):
        raise OfframpError(f"it needs {size / 2**30:.1f} GiB of disk, and {free / 2**30:.1f} GiB are free.")
    chunk = min(max(CHUNK_BYTES // math.prod(shape), 1), 1024)
    bar = tqdm(desc=f"Preparing {name}", total=sum(counts.values()), unit="image", mininterval=1, delay=2)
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
    about = {"classes": found.classes, "images": counts, "came_split": set(found.splits) != {"train"}}
    write_json(out / "dataset.json", about)
