"""Classify a camera's frames with a bundle: `python3 camera.py BUNDLE [SOURCE]`.

It prints frame, class, confidence and level. It needs OpenCV and the bundle's runtime, but not offramp.
"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np


def frames(source: str) -> "Iterator[np.ndarray]":
    camera = cv2.VideoCapture(int(source) if source.isdigit() else source)
    # If the loop is slower than the camera, old frames are dropped instead of queueing.
    camera.set(cv2.CAP_PROP_BUFFERSIZE, 1)
    is_read, frame = camera.read()
    if not is_read:
        sys.exit(f"No frame comes from {source}. Give a camera's number, a video or a stream's address.")
    while is_read:
        yield frame
        is_read, frame = camera.read()
    if not Path(source).is_file():
        sys.exit(f"{source} has stopped sending frames.")


def watch(bundle: Path, source: str, audit_every: int) -> None:
    if not (bundle / "run.py").is_file():
        sys.exit(f"{bundle} is not a bundle: it has no run.py.")
    sys.path.insert(0, str(bundle))
    import run

    try:
        cascade = run.Cascade(bundle)
        audit = run.Audit(cascade) if audit_every else None
    except (run.BundleError, ImportError) as error:
        sys.exit(f"Cannot load the bundle: {error}.")
    for number, frame in enumerate(frames(source)):
        # OpenCV gives blue, green, red. The bundle resizes and crops the frame itself.
        probabilities, level = (audit or cascade)(frame, bgr=True)
        name = cascade.label(probabilities)
        shown = "unknown" if name is None else name
        print(number, shown, f"{probabilities.max():.4f}", level, sep="\t", flush=True)
        if audit and audit.images == audit_every:
            if signals := audit.unusual():
                print(f"These frames differ from the proof images in: {', '.join(signals)}.", file=sys.stderr)
            audit.reset()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("source", nargs="?", default="0", help="a camera's number, a video or a stream")
    parser.add_argument(
        "--audit-every",
        type=int,
        default=0,
        metavar="FRAMES",
        help="warn when that many frames are unlike the images that proved the promise",
    )
    with suppress(KeyboardInterrupt):
        watch(**vars(parser.parse_args()))
