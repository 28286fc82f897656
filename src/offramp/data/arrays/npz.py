"""Read the arrays of an `.npz` file."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offramp.data.prepared import SPLITS
from offramp.errors import OfframpError

MAX_UNPACKED_BYTES = 16 * 2**30
KEYS = ("x_train", "y_train", "x_val", "y_val", "x_test", "y_test", "classes")
_OTHER_WORDS = {"valid": "val", "validation": "val", "images": "x", "labels": "y"}


def _usual_key(key: str) -> str:
    """Turn `X_train`, `train_images` and `y_valid` into the names in KEYS."""
    words = [_OTHER_WORDS.get(word, word) for word in key.strip().lower().split("_")]
    return "_".join(sorted(words, key=lambda word: word not in ("x", "y")))


def read_npz(path: Path) -> dict[str, NDArray[Any]]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_UNPACKED_BYTES:
            raise OfframpError(
                f"it unpacks to {size / 2**30:.0f} GiB, past the limit of {MAX_UNPACKED_BYTES // 2**30} GiB. "
                "Save fewer or smaller images."
            )
        with np.load(path) as stored:
            arrays = {}
            for key in stored.files:
                if _usual_key(key) in arrays:
                    raise OfframpError(f"it has two arrays that mean {_usual_key(key)}. Keep one.")
                if _usual_key(key) in KEYS:
                    arrays[_usual_key(key)] = stored[key]
            found = ", ".join(stored.files)
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise OfframpError(
            f"it is not an .npz file of plain arrays ({error}). Save it with numpy.savez, with images of "
            "one size, and text as str rather than object arrays."
        ) from error
    splits = [split for split in SPLITS if split == "test" or {f"x_{split}", f"y_{split}"} & set(arrays)]
    needed = [f"{side}_{split}" for split in splits for side in "xy"]
    if missing := [key for key in needed if key not in arrays]:
        raise OfframpError(f"it has no {' or '.join(missing)}. Its arrays are: {found}.")
    return arrays
