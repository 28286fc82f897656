"""Pick the reader for a data set's source."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from offramp.config.dataset import Source
from offramp.data.archives import is_archive, unpack
from offramp.data.arrays.batches import read_batches
from offramp.data.arrays.conversion import as_collection
from offramp.data.arrays.npz import read_npz
from offramp.data.arrays.public import PUBLIC_SETS, downloaded
from offramp.data.collection import Collection
from offramp.data.image_files import read_files
from offramp.data.labels.tables import file_named, is_label_table, names_in
from offramp.data.listing import Listed, listed
from offramp.data.unlabelled.frames import listed_frames
from offramp.data.unlabelled.store import sample_of
from offramp.data.walking import IDX_FILE, data_files, is_image, is_table
from offramp.errors import OfframpError
from offramp.tabular import MissingColumns


@contextmanager
def opened(source: Source, room: Path) -> Iterator[Collection]:
    """Archives are unpacked under `room` for as long as the collection is open.

    Unlabelled images are not in it, unless there are no others. It is then a sample of them.
    """
    path = downloaded(source.name, source.mirror) if source.name else source.path
    with tempfile.TemporaryDirectory(dir=room) as temporary:
        try:
            path, held_out = (
                _unpacked(given, Path(temporary, key)) if given and is_archive(given) else given
                for key, given in (("path", path), ("held_out", source.held_out))
            )
            if source.has_labels:
                yield _read(source, path, held_out)
            else:
                with listed_frames(source.unlabelled, source.group, Path(temporary)) as frames:
                    yield sample_of(frames, source.bit_depth, Path(temporary))
        except OfframpError as error:
            raise OfframpError(re.sub(f"{re.escape(temporary)}/\\w+/", "", str(error))) from error


def _unpacked(archive: Path, room: Path) -> Path:
    """Return the folder, or the list of paths and labels in it."""
    (folder := room / archive.name).mkdir(parents=True)
    unpack(archive, folder)
    tables = [folder / name for name, _ in data_files(folder) if is_table(name)]
    lists = [t for t in tables if is_label_table(t) and any(file_named(t, name) for name in names_in(t))]
    if len(lists) == 1:
        with suppress(MissingColumns):
            if not all(item.file.resolve().is_relative_to(folder.resolve()) for item in listed(lists[0])):
                raise OfframpError(f"{lists[0]} names files outside its archive.")
            return lists[0]
    return folder


def _read(source: Source, path: Path | None, held_out: Path | None) -> Collection:
    if path and IDX_FILE.fullmatch(path.name):
        raise OfframpError("name the folder that has the IDX files.")
    if path and path.is_file() and not is_table(path.name):
        return as_collection(read_npz(path))
    if path and path.is_dir():
        files = data_files(path)
        if not any(is_image(name) for name, _ in files) and (
            arrays := read_batches([path / name for name, _ in files])
        ):
            if held_out or source.source_size or source.labels or source.group:
                raise OfframpError("held_out, source_size, labels and group are for image files.")
            if names := source.name and PUBLIC_SETS[source.name].classes:
                arrays["classes"] = np.array(names)
            return as_collection(arrays)
    return read_files(_listed(source, path, held_out), source.bit_depth)


def _listed(source: Source, path: Path | None, held_out: Path | None) -> list[Listed]:
    # With both, the labels file is for the held-out images, as ImageNet's is.
    labels, apart = None if held_out else source.labels, source.unlabelled
    found = listed(path, labels, source.group, apart=apart) if path else []
    if held_out:
        if any(item.split != "train" for item in found):
            raise OfframpError("it has val or test images already. Remove held_out.")
        found += listed(held_out, source.labels, source.group, held_out=True, apart=apart)
    trained = {item.label.casefold() for item in found if item.split == "train"}
    for split in ("val", "test"):
        own = [item for item in found if item.split == split]
        if trained and own and trained.isdisjoint(item.label.casefold() for item in own):
            raise OfframpError(
                f"the {split} images have none of the training images' classes: {own[0].file} has "
                f"{own[0].label}, and they have such as {min(trained)}. Name the classes alike."
            )
    return found
