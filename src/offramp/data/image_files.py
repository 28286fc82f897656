"""Read image files, each at the size that the data set is stored at."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from offramp.agent.run import BundleError, read_image
from offramp.data.collection import Collection
from offramp.data.listing import Listed
from offramp.digests import file_digest
from offramp.errors import OfframpError

USUAL_SIDE, LARGEST_KEPT_SIDE, LOOKED_AT = 224, 256, 200


def read_files(listed: list[Listed], size: tuple[int, int] | None) -> Collection:
    files, names = [item.file for item in listed], {item.label for item in listed}
    spellings: dict[str, str] = {}
    for name in sorted(names):
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            raise OfframpError(f"the classes {other} and {name} differ only in case. Give them one name.")
    classes = sorted(sorted(names), key=int) if all(name.isdecimal() for name in names) else sorted(names)
    number, splits = {name: index for index, name in enumerate(classes)}, defaultdict(list)
    for row, item in enumerate(listed):
        splits[item.split].append(row)
    shape = _shape(files, size)

    def image(row: int) -> NDArray[np.uint8]:
        try:
            return read_image(files[row], shape)
        except BundleError as error:
            raise OfframpError(f"{error}. Convert it to JPEG or PNG, or remove it.") from error

    return Collection(
        classes,
        np.array([number[item.label] for item in listed], np.int64),
        {split: np.array(rows) for split, rows in splits.items()},
        image,
        lambda row: file_digest(files[row]),
        lambda row: str(files[row]),
        np.array([item.group or str(item.file) for item in listed]) if any(i.group for i in listed) else None,
    )


def _shape(files: list[Path], size: tuple[int, int] | None) -> tuple[int, int, int]:
    """Small images of one size keep it. Images are grey only if every file is."""

    def header(file: Path) -> tuple[tuple[int, int], bool]:
        try:
            with Image.open(file) as opened:
                return opened.size[::-1], Image.getmodebase(opened.mode) == "L"
        except (OSError, Image.DecompressionBombError):
            # Reading its pixels will say what is wrong.
            return (0, 0), True

    sizes = {header(file)[0] for file in files[:: len(files) // LOOKED_AT + 1]} - {(0, 0)}
    kept = sizes.pop() if len(sizes) == 1 else None
    height, width = size or (kept if kept and max(kept) <= LARGEST_KEPT_SIDE else (USUAL_SIDE, USUAL_SIDE))
    return height, width, 1 if all(header(file)[1] for file in files) else 3
