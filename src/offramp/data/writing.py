"""Write a split in the prepared format, a few images at a time."""

import math
import os
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import write_array_header_1_0
from numpy.typing import NDArray
from tqdm import tqdm

from offramp.errors import OfframpError

CHUNK_BYTES = 32 * 2**20


def require_room(folder: Path, images: int, shape: tuple[int, ...]) -> None:
    if (size := math.prod(shape) * images) > (free := shutil.disk_usage(folder).free):
        raise OfframpError(f"it needs {size / 2**30:.1f} GiB of disk, and {free / 2**30:.1f} GiB are free.")


def write_images(
    path: Path,
    shape: tuple[int, ...],
    image: Callable[[Any], NDArray[np.uint8]],
    keys: Sequence[Any] | NDArray[np.intp],
    bar: tqdm,
) -> None:
    chunk = min(max(CHUNK_BYTES // math.prod(shape), 1), 1024)
    with path.open("wb") as file, ThreadPoolExecutor(int(os.environ.get("OMP_NUM_THREADS", "1"))) as pool:
        write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": (len(keys), *shape)})
        for start in range(0, len(keys), chunk):
            images = np.stack(list(pool.map(image, keys[start : start + chunk])))
            file.write(images.tobytes())
            bar.update(len(images))
