"""Pick the reader for a data set's source."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from offramp.config.dataset import Source
from offramp.data.archives import is_archive, unpack
from offramp.data.arrays import as_collection
from offramp.data.batches import read_batches
from offramp.data.collection import Collection
from offramp.data.image_files import read_files
from offramp.data.listing import Listed, in_table, is_table, listed
from offramp.data.npz import read_npz
from offramp.data.public import PUBLIC_SETS, downloaded
from offramp.data.walking import IDX_FILE, data_files, is_image
from offramp.errors import OfframpError
from offramp.tabular import MissingColumns


@contextmanager
def opened(source: Source, room: Path) -> Iterator[Collection]:
    """Archives are unpacked under `room` for as long as the collection is open."""
    path = downloaded(source.name, source.mirror) if source.name else source.path
    with tempfile.TemporaryDirectory(dir=room) as temporary:
        try:
            path, held_out = (
                _unpacked(given, Path(temporary, key)) if given and is_archive(given) else given
                for key, given in (("path", path), ("held_out", source.held_out))
            )
            yield _read(source, path, held_out)
        except OfframpError as error:
            raise OfframpError(re.sub(f"{re.escape(temporary)}/\\w+/", "", str(error))) from error


def _unpacked(archive: Path, room: Path) -> Path:
    """Return the folder, or the list of paths and labels in it."""
    (folder := room / archive.name).mkdir(parents=True)
    unpack(archive, folder)
    lists = []
    for table in (file for file in sorted(folder.rglob("[!.]*.[cCtT][sS][vV]")) if is_table(file)):
        with suppress(MissingColumns):
            if not all(item.file.resolve().is_relative_to(folder.resolve()) for item in in_table(table)):
                raise OfframpError(f"{table} names files outside its archive.")
            lists.append(table)
    if len(lists) > 1:
        raise OfframpError(f"{lists[0]} and {lists[1].name} both list images. Unpack it, and name each.")
    return lists[0] if lists else folder


def _read(source: Source, path: Path | None, held_out: Path | None) -> Collection:
    if path and IDX_FILE.fullmatch(path.name):
        raise OfframpError("name the folder that has the IDX files.")
    if path and path.is_file() and not is_table(path):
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
    return read_files(_listed(source, path, held_out), source.source_size)


def _listed(source: Source, path: Path | None, held_out: Path | None) -> list[Listed]:
    # With both, the labels file is for the held-out images, as ImageNet's is.
    found = listed(path, None if held_out else source.labels, source.group) if path else []
    if held_out:
        if any(item.split != "train" for item in found):
            raise OfframpError("it has val or test images already. Remove held_out.")
        found += [item._replace(split="test") for item in listed(held_out, source.labels, source.group)]
    return found
