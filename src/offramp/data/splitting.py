"""Open a data set's source, and give each image its split."""

import logging
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path

import numpy as np

from offramp.config.dataset import Source
from offramp.data.collection import Collection, Rows
from offramp.data.prepared import SPLITS
from offramp.data.sources import opened
from offramp.data.splits import MIN_HELD_OUT, design_and_proof, stratified, validation_share
from offramp.errors import OfframpError, about

HELD_OUT_SHARE = 0.4
log = logging.getLogger(__name__)


@contextmanager
def split_up(
    name: str, source: Source, seed: int, room: Path, survey: Path | None = None
) -> Iterator[tuple[Collection, dict[str, Rows], int]]:
    """Give the labelled images, the rows of each split, and how many design images validation starts with."""
    with (
        about(f"datasets.{name} ({source.path or source.held_out or source.name or source.unlabelled[0]})"),
        opened(source, room) as found,
    ):
        if not source.has_labels:
            yield found, dict.fromkeys(SPLITS, np.arange(0)), 0
            return
        if len(found.classes) < 2:
            raise OfframpError("it has only one class. A classifier needs two or more.")
        if found.files and survey:
            found.files.load_scans(survey)
        if not source.holds_out_labels:
            if held_out := sorted(found.splits.keys() - {"train"}):
                raise OfframpError(f"it has labelled {held_out[0]} images, so remove split: unlabelled.")
            yield found, dict.fromkeys(SPLITS, np.arange(0)) | _distinct(found), 0
            return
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
            more = f" and {len(missing) - 10} more" if len(missing) > 10 else ""
            log.warning("The %s split has no image of %s%s.", name, ", ".join(missing[:10]), more)
    return {"train": np.arange(0)} | splits


def _design_and_proof(found: Collection, val: Rows, seed: int) -> tuple[Rows, Rows]:
    groups = None if found.groups is None else found.groups[val]
    design, proof = design_and_proof(found.labels[val], seed, groups)
    return val[design], val[proof]
