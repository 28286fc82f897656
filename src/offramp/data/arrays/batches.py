"""Read the files in which MNIST, CIFAR and their relatives are published."""

import gzip
import math
import pickle
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offramp.data.arrays.npz import MAX_UNPACKED_BYTES
from offramp.data.walking import CIFAR_FILE, IDX_FILE
from offramp.errors import OfframpError
from offramp.tabular import read_text

Arrays = dict[str, NDArray[Any]]
_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_CIFAR_SHAPE = (3, 32, 32)


def read_batches(files: list[Path]) -> Arrays | None:
    """Return the arrays in some files, or None if they are of neither kind."""
    if idx := [(match, file) for file in files if (match := IDX_FILE.fullmatch(file.name))]:
        found: dict[str, Path] = {}
        for match, file in idx:
            key = f"{'x' if match[2] == 'images' else 'y'}_{'train' if match[1] == 'train' else 'test'}"
            if found.setdefault(key, file).name != file.name.removesuffix(".gz") and found[key] != file:
                raise OfframpError(f"{found[key].name} and {file.name} are of two data sets. Keep one.")
        if lacking := {f"{side}{key[1:]}" for key in found for side in "xy"} - set(found):
            raise OfframpError(f"it has no IDX file for {min(lacking)}, as images and labels come in pairs.")
        return {key: _idx(file) for key, file in found.items()}
    cifar = {file.name: file for file in files if CIFAR_FILE.fullmatch(file.name)}
    return _cifar(cifar) if any(name.startswith("test") and ".txt" not in name for name in cifar) else None


def _idx(path: Path) -> NDArray[Any]:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            *_, code, rank = file.read(4)
            dtype, shape = np.dtype(_IDX_TYPES[code]), np.frombuffer(file.read(4 * rank), ">u4").tolist()
            if (size := math.prod(shape) * dtype.itemsize) > MAX_UNPACKED_BYTES:
                raise OfframpError(f"{path} is past the limit of {MAX_UNPACKED_BYTES // 2**30} GiB.")
            return np.frombuffer(file.read(size), dtype).reshape(shape)
    except (KeyError, ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise OfframpError(f"{path} is cut short, or is not an IDX file.") from error


class _ArraysOnly(pickle.Unpickler):
    """A pickle runs whatever it names, so this one may name only what rebuilds an array."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {"_reconstruct": np.zeros(0).__reduce__()[0], "ndarray": np.ndarray, "dtype": np.dtype}
        if not module.startswith("numpy") or name not in allowed:
            raise pickle.UnpicklingError(f"it would run {module}.{name}")
        return allowed[name]


def _pickled(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return _ArraysOnly(file, encoding="latin1").load()


def _cifar(files: dict[str, Path]) -> Arrays:
    arrays: Arrays = {}
    try:
        for split, starts in {"train": ("data_batch", "train"), "test": ("test",)}.items():
            if batches := [
                _batch(files[n]) for n in sorted(files) if n.startswith(starts) and ".txt" not in n
            ]:
                images, arrays[f"y_{split}"] = map(np.concatenate, zip(*batches, strict=True))
                arrays[f"x_{split}"] = images.reshape(-1, *_CIFAR_SHAPE).transpose(0, 2, 3, 1)
        for name in files.keys() & {"batches.meta.txt", "fine_label_names.txt"}:
            arrays["classes"] = np.array(re.findall(r"\S.*", read_text(files[name], max_mib=1)))
        for meta in (_pickled(files[name]) for name in files.keys() & {"batches.meta", "meta"}):
            arrays["classes"] = np.array(meta.get("fine_label_names") or meta["label_names"])
    except (pickle.UnpicklingError, AttributeError, EOFError, KeyError, TypeError, ValueError) as error:
        raise OfframpError(
            f"its files are named like CIFAR's, but cannot be read as such: {error}"
        ) from error
    return arrays


def _batch(path: Path) -> tuple[NDArray[np.uint8], NDArray[Any]]:
    if path.suffix != ".bin":
        batch = _pickled(path)
        return batch["data"], np.array(batch.get("fine_labels") or batch["labels"])
    # A record is its labels, finest last, then three planes. CIFAR-100 has two labels.
    labels = 1 if "batch" in path.name else 2
    records = np.fromfile(path, np.uint8).reshape(-1, labels + math.prod(_CIFAR_SHAPE))
    return records[:, labels:], records[:, labels - 1]
