"""Find the image in a folder that each row of a labels table means."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from offramp.data.labels.folders import Place, plain_split
from offramp.data.labels.tables import Row, label_of, whole
from offramp.data.walking import is_image
from offramp.errors import OfframpError


def _endings(name: str) -> Iterator[str]:
    """Yield a/b/c, b/c and c for a/b/c.png."""
    name = unicodedata.normalize("NFC", name).lower().replace("\xa0", " ")
    steps = re.split(r"[/\\]+", name.rpartition(".")[0] if is_image(name) else name)
    return ("/".join(steps[start:]) for start in range(len(steps)))


class Matcher:
    """A row may leave out an image's suffix and folders, or have the folders of another machine."""

    def __init__(self, root: Path, images: Mapping[str, Place]) -> None:
        self.root, self.images = root, images
        self.by_ending = defaultdict[str, list[str]](list)
        own_name = root.resolve().name
        for image in images:
            for ending in _endings(f"{own_name}/{image}"):
                self.by_ending[ending].append(image)

    def match(self, table: Path, rows: Iterable[Row]) -> dict[str, Row]:
        """Return each image's row: the one that shares the most of its path. Other rows are passed over."""
        folder = table.parent.relative_to(self.root).as_posix() if table.is_relative_to(self.root) else ""
        own_split, claims = plain_split(table.stem), defaultdict[str, list[tuple[int, Row]]](list)
        for row in rows:
            if ending := next((end for end in _endings(whole(row.name)) if end in self.by_ending), None):
                image = self._one_of(self.by_ending[ending], row, folder, row.split or own_split)
                claims[image].append((len(ending), row._replace(label=label_of(row))))
        found = {}
        for image, own in claims.items():
            longest = max(length for length, _ in own)
            first, *others = (row for length, row in own if length == longest)
            if other := next((r for r in others if (r.label, r.split) != (first.label, first.split)), None):
                raise OfframpError(
                    f"lines {first.line} and {other.line} give {image} two labels or splits. Keep one."
                )
            found[image] = first
        return found

    def _one_of(self, images: list[str], row: Row, folder: str, split: str) -> str:
        for fits in (
            lambda image: image.startswith(f"{folder}/"),
            lambda image: self.images[image].split == split,
            lambda image: not self.images[image].label,
            lambda image: Path(image).suffix == Path(row.name).suffix,
        ):
            if len(images) > 1:
                images = list(filter(fits, images)) or images
        if len(images) > 1:
            raise OfframpError(
                f"{row.name} on line {row.line} could be {images[0]} or {images[1]}. Give its whole path."
            )
        return images[0]
