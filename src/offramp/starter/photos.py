"""The labelled images that `init` may try a model on: design and training images, as in a run."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from offramp.config.dataset import Source
from offramp.data.archives import is_archive
from offramp.data.collection import Collection, Rows
from offramp.data.labels.folders import places
from offramp.data.labels.tables import is_label_table
from offramp.data.splits import choosing_rows
from offramp.data.splitting import split_up
from offramp.data.walking import data_files, is_image, is_table


@dataclass(frozen=True)
class Photos:
    found: Collection
    rows: Rows
    """Those of `found` that may choose things, in the order in which a run tries them."""

    @property
    def labels(self) -> NDArray[np.int64]:
        return self.found.labels[self.rows]

    @property
    def need_framing(self) -> bool:
        """Small images of one size are stored as they are."""
        return bool(self.found.files and not self.found.files.kept_size)

    @property
    def have_held_out(self) -> bool:
        return set(self.found.splits) != {"train"}

    def photo(self, at: int) -> NDArray[np.uint8]:
        pixels, files = self.found.image(int(self.rows[at])), self.found.files
        return np.broadcast_to(pixels, (*pixels.shape[:2], files.channels)) if files else pixels

    def of_each_class(self, count: int, classes: int | None = None) -> Rows:
        """Return places in `rows`, for all classes or for the first so many."""
        labels = self.labels
        return np.concatenate([np.flatnonzero(labels == one)[:count] for one in np.unique(labels)[:classes]])


@contextmanager
def open_photos(name: str, source: Source) -> Iterator[Photos]:
    # It is closed without the caller's errors, which split_up would take for the data set's.
    with TemporaryDirectory() as room, closing(ExitStack()) as stack:
        found, splits, designs = stack.enter_context(split_up(name, source, 0, Path(room)))
        design, train = choosing_rows(designs, len(splits["train"]), len(found.labels))
        yield Photos(found, np.concatenate([splits["val"][design], splits["train"][train]]))


def has_no_labels(path: Path) -> bool:
    """Whether it is a video, or a folder of photos with neither class folders nor a table of labels."""
    if not path.is_dir():
        return not (is_archive(path) or is_table(path.name) or path.suffix.lower() == ".npz")
    names = [name for name, _ in data_files(path)]
    if any(is_table(name) and is_label_table(path / name) for name in names):
        return False
    folders = {tuple(name.split("/")[:-1]) for name in names if is_image(name)}
    return len({place.label for place in places(folders).values()}) == 1
