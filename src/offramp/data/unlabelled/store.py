"""Add unlabelled images to a prepared data set."""

import hashlib
import logging
import tempfile
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from offramp.agent.run import fit_image
from offramp.cascade.scores import UNLABELLED
from offramp.config.dataset import Source
from offramp.data.collection import Collection
from offramp.data.prepared import SPLITS
from offramp.data.splits import MIN_HELD_OUT, stratified
from offramp.data.unlabelled.frames import Frame, Image, listed_frames, pixels_of
from offramp.data.unlabelled.roles import design_counts, roles
from offramp.data.writing import require_room, write_images
from offramp.errors import OfframpError
from offramp.framing.scan import LOOKED_AT, ImageFiles
from offramp.progress import progress
from offramp.stored import read_json, write_json

NAMES_FILE = "unlabelled.json"
log = logging.getLogger(__name__)


def sample_of(frames: Sequence[Frame], bit_depth: int | None, room: Path) -> Collection:
    """Return some of the images as a collection with no splits, which shows their sizes and colours."""
    some = frames[:: len(frames) // LOOKED_AT + 1]
    paths = [frame.file for frame in some if frame.number is None]
    # A video's frames are all of one size, so its first will do.
    firsts = {frame.file: frame._replace(number=0) for frame in some if frame.number is not None}
    for index, (_, image) in enumerate(pixels_of(list(firsts.values()), bit_depth, np.asarray)):
        paths.append(room / f"video{index}.png")
        cv2.imwrite(str(paths[-1]), image[..., ::-1])
    files = ImageFiles(paths, bit_depth)
    return Collection([], np.full(len(paths), UNLABELLED), {}, files.read, int, str, None, files)


def add_unlabelled(out: Path, source: Source, record: dict[str, Any], seed: int) -> dict[str, Any]:
    """`out` has the labelled splits, which `record` describes. Return the new record.

    Design images and proof images each start with their labelled ones.
    """
    labelled = {split: np.load(out / f"{split}.images.npy", mmap_mode="r") for split in SPLITS}
    shape, labels = labelled["val"].shape[1:], np.load(out / "val.labels.npy")
    groups = np.load(out / "val.groups.npy") if record["grouped"] else np.arange(len(labels))
    with (
        listed_frames(source.unlabelled, source.group, out) as frames,
        tempfile.TemporaryFile(dir=out) as file,
    ):
        by_role = roles(frames, len(labelled["train"]), len(labels), seed)
        wanted = list(chain(*by_role.values()))
        require_room(out, 2 * len(wanted) + len(labels), shape)
        places = _stored(wanted, shape, record["framing"], chain(*labelled.values()), file)
        train, val, test = ([f.name for f in own if f.name in places] for own in by_role.values())
        if not len(labels) and min(len(val), len(test)) < MIN_HELD_OUT / 2:
            raise OfframpError("nearly all of its unlabelled images are copies. Add different ones.")
        own, more = design_counts(len(labels), len(val))
        design, proof = _with_more_design(labels, groups, record["design_images"], own, seed)
        order: list[Any] = [*design, *val[:more], *proof, *val[more:]]
        pixels = np.memmap(file, np.uint8, "r", shape=(len(places), *shape))

        def image(key: int | str) -> Image:
            return pixels[places[key]] if isinstance(key, str) else labelled["val"][key]

        written = {"unlabelled": train, "val": order} | ({"test": test} if test else {})
        with progress("Storing images", "image", total=sum(map(len, written.values())), delay=2) as bar:
            for split, keys in written.items():
                write_images(partial := out / "partial.npy", shape, image, keys, bar)
                partial.replace(out / f"{split}.images.npy")
    rows = {key: row for row, key in enumerate(order) if isinstance(key, str)}
    np.save(out / "val.labels.npy", np.array([UNLABELLED if key in rows else labels[key] for key in order]))
    if test:
        np.save(out / "test.labels.npy", np.full(len(test), UNLABELLED))
    if record["grouped"]:
        numbers = [len(groups) + rows[key] if key in rows else groups[key] for key in order]
        np.save(out / "val.groups.npy", np.array(numbers))
    write_json(out / NAMES_FILE, {"names": [frame.name for frame in frames], "val_rows": rows})
    counts = record["images"] | {split: len(keys) for split, keys in written.items()}
    return record | {"images": counts, "design_images": len(design) + more}


def unlabelled_names(folder: Path) -> tuple[list[str], dict[str, int]]:
    """Return the names of all unlabelled images, and the validation row of each that has one."""
    if not (folder / NAMES_FILE).exists():
        return [], {}
    record = read_json(folder / NAMES_FILE)
    return record["names"], record["val_rows"]


def _with_more_design(
    labels: NDArray[np.int64], groups: NDArray[np.intp], design_images: int, wanted: int, seed: int
) -> tuple[list[int], list[int]]:
    """Return the labelled design and proof rows. Those that designed already may have chosen things."""
    design, proof = np.split(np.arange(len(labels)), [design_images])
    if wanted <= design_images:
        return design.tolist(), proof.tolist()
    moved, left = stratified(labels[proof], (wanted - design_images) / len(proof), seed, groups[proof])
    return [*design.tolist(), *proof[moved].tolist()], proof[left].tolist()


def _stored(
    frames: Sequence[Frame],
    shape: tuple[int, ...],
    framing: dict[str, Any] | None,
    known: Iterable[Image],
    file: Any,
) -> dict[str, int]:
    """Write the fitted images as bare pixels, and return the row of each by its name.

    A copy of one of the `known` images, or of an earlier frame, is left out.
    """
    seen, rows, repeats = {hashlib.sha256(image.tobytes()).digest() for image in known}, dict[str, int](), []
    fitted = pixels_of(
        frames, (framing or {}).get("bit_depth"), lambda whole: fit_image(whole, shape, framing)
    )
    for frame, image in progress("Reading unlabelled images", "image", fitted, total=len(frames), delay=2):
        if (digest := hashlib.sha256(image.tobytes()).digest()) in seen:
            repeats.append(frame.name)
            continue
        seen.add(digest)
        rows[frame.name] = len(rows)
        file.write(image.tobytes())
    if not rows:
        raise OfframpError(
            f"every unlabelled image repeats a labelled one, as {repeats[0]} does. Name new ones."
        )
    if repeats:
        log.warning("Left out %d unlabelled images that repeat others, such as %s.", len(repeats), repeats[0])
    file.flush()
    return rows
