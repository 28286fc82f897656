"""Read frames from a video file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from offramp.errors import OfframpError

FRAMES_A_SECOND, USUAL_RATE = 2, 25
"""Frames that are closer together are nearly copies."""


@contextmanager
def _opened(path: Path) -> Iterator[cv2.VideoCapture]:
    # FFmpeg would take a relative name with a colon in it for an address.
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    try:
        yield capture
    finally:
        capture.release()


def frame_numbers(path: Path) -> range:
    """Return those of the frames that are worth using."""
    with _opened(path) as capture:
        rate, count = capture.get(cv2.CAP_PROP_FPS), int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
        if not capture.grab():
            raise OfframpError(
                f"{path} is not a video that OpenCV can read. Convert it to MP4, or remove it."
            )
        if count < 1:
            # A bare stream, as a Raspberry Pi's camera records it, does not state its length.
            count = 1 + sum(1 for _ in iter(capture.grab, False))
    return range(0, count, max(round((rate if rate > 0 else USUAL_RATE) / FRAMES_A_SECOND), 1))


def read_frames(path: Path, numbers: Sequence[int]) -> Iterator[NDArray[np.uint8]]:
    """Yield the frames with these rising numbers, in RGB. A video that was cut short yields fewer."""
    wanted = set(numbers)
    with _opened(path) as capture:
        for number in range(numbers[-1] + 1):
            if not capture.grab():
                return
            if number in wanted:
                yield np.asarray(cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB), np.uint8)
