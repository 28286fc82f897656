"""Number the classes of listed image files."""

from collections import defaultdict

import numpy as np

from offramp.data.collection import Collection
from offramp.data.listing import Listed
from offramp.errors import OfframpError
from offramp.framing.scan import ImageFiles


def read_files(listed: list[Listed], bit_depth: int | None) -> Collection:
    files, names = [item.file for item in listed], {item.label for item in listed}
    spellings: dict[str, str] = {}
    for name in sorted(names):
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            raise OfframpError(f"the classes {other} and {name} differ only in case. Give them one name.")
    classes = sorted(sorted(names), key=int) if all(name.isdecimal() for name in names) else sorted(names)
    number, splits = {name: index for index, name in enumerate(classes)}, defaultdict(list)
    for row, item in enumerate(listed):
        splits[item.split].append(row)
    images = ImageFiles(files, bit_depth)
    return Collection(
        classes,
        np.array([number[item.label] for item in listed], np.int64),
        {split: np.array(rows) for split, rows in splits.items()},
        images.read,
        lambda row: images.scans[row].digest,
        lambda row: str(files[row]),
        np.array([item.group or str(item.file) for item in listed]) if any(i.group for i in listed) else None,
        images,
    )
