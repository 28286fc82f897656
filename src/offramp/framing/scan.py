"""Decode a data set's image files, and learn what they have in common."""

import hashlib
import logging
import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from offramp.agent.run import BundleError, decode_image, opaque_8_bit
from offramp.errors import OfframpError
from offramp.progress import progress
from offramp.stored import read_json, write_json

LARGEST_KEPT_SIDE, LOOKED_AT = 256, 200
FEWEST_SHADES = 16
log = logging.getLogger(__name__)


class Scan(NamedTuple):
    digest: str
    """Equal for files with the same pixels, whatever their format."""
    height: int
    width: int
    is_grey: bool
    deep_range: tuple[int, int] | None
    """The darkest and the brightest value of a 16-bit file."""


class ImageFiles:
    def __init__(self, paths: list[Path], bit_depth: int | None) -> None:
        self.paths, self._stated_depth = paths, bit_depth

    def read(self, row: int) -> NDArray[np.uint8]:
        return read_file(self.paths[row], self.bit_depth)

    @cached_property
    def scans(self) -> list[Scan]:
        bar, scans = progress("Reading images", "image", total=len(self.paths), delay=2), list[Scan]()
        with bar, ThreadPoolExecutor(int(os.environ.get("OMP_NUM_THREADS", "1"))) as pool:
            for start in range(0, len(self.paths), LOOKED_AT):
                scans += pool.map(_scan, self.paths[start : start + LOOKED_AT])
                bar.update(len(scans) - start)
        return scans

    def save_scans(self, folder: Path) -> None:
        write_json(folder / "scans.json", {"scans": self.scans})

    def load_scans(self, folder: Path) -> None:
        self.scans = [Scan(*scan) for scan in read_json(folder / "scans.json")["scans"]]

    @property
    def sizes(self) -> Counter[tuple[int, int]]:
        return Counter((scan.height, scan.width) for scan in self.scans)

    @property
    def kept_size(self) -> tuple[int, int] | None:
        return _small_and_alike({(scan.height, scan.width) for scan in _some(self.scans)})

    @property
    def channels(self) -> int:
        return 1 if all(scan.is_grey for scan in self.scans) else 3

    @cached_property
    def bit_depth(self) -> int | None:
        """One depth serves all 16-bit files, so that a dark image stays darker than a bright one."""
        ranges = [scan.deep_range for scan in self.scans if scan.deep_range]
        if not ranges:
            return None
        low, high = int(np.min(ranges)), int(np.max(ranges))
        if self._stated_depth:
            if high >= 2**self._stated_depth:
                raise OfframpError(f"bit_depth is {self._stated_depth}, but a pixel is {high}. Raise it.")
            return self._stated_depth
        depth = next(bits for bits in (8, 10, 12, 14, 16) if high < 2**bits)
        if depth > 8 and (high - low) >> (depth - 8) < FEWEST_SHADES:
            raise OfframpError(
                f"its 16-bit images run only from {low} to {high}, which leaves next to nothing in 8 bits. "
                "Save them as 8-bit images, scaled as your model takes them, or set bit_depth to go on."
            )
        if depth < 16:
            log.warning(
                "The 16-bit images reach only %d, so they are read as %d-bit. If not, set bit_depth.",
                *(high, depth),
            )
        return depth


def read_file(path: Path, bit_depth: int | None) -> NDArray[np.uint8]:
    return opaque_8_bit(_decoded(path), bit_depth)


def are_small_and_alike(paths: Sequence[Path]) -> bool:
    """Tell from a few files' headers whether images will be stored as they are."""
    sizes = set()
    for path in _some(paths):
        try:
            with Image.open(path) as opened:
                sizes.add(opened.size)
        except OSError, ValueError, Image.DecompressionBombError:
            return False
    return _small_and_alike(sizes) is not None


def _some(items: Sequence[Any]) -> Sequence[Any]:
    return items[:: len(items) // LOOKED_AT + 1]


def _small_and_alike(sizes: set[tuple[int, int]]) -> tuple[int, int] | None:
    return min(sizes) if len(sizes) == 1 and max(min(sizes)) <= LARGEST_KEPT_SIDE else None


def _decoded(path: Path) -> NDArray[Any]:
    try:
        return decode_image(path)
    except BundleError as error:
        raise OfframpError(f"{error}. Convert it to JPEG or PNG, or remove it.") from error


def _scan(path: Path) -> Scan:
    raw = _decoded(path)
    pixels, deep_range = opaque_8_bit(raw), None
    if raw.dtype == np.uint16:
        deep_range = int(raw[..., :3].min()), int(raw[..., :3].max())
        # Unless it is an 8-bit image saved wider, its low bytes tell it from others.
        pixels = pixels if (raw % 257 == 0).all() else raw
    has_no_colour = all((pixels[..., 0] == pixels[..., at]).all() for at in range(1, pixels.shape[2]))
    content = (pixels[..., 0] if has_no_colour else pixels).tobytes()
    digest = hashlib.sha256(repr(raw.shape[:2]).encode() + content).hexdigest()[:32]
    is_grey = raw.shape[2] == 1 or (raw.shape[2] == 4 and has_no_colour and _has_grey_header(path))
    return Scan(digest, raw.shape[0], raw.shape[1], is_grey, deep_range)


def _has_grey_header(path: Path) -> bool:
    """OpenCV gives grey with transparency as RGBA."""
    try:
        with Image.open(path) as opened:
            return Image.getmodebase(opened.mode) == "L"
    except OSError, Image.DecompressionBombError:
        return False
