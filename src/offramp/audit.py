"""Say whether new images are like those that a bundle's promise was proven on."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from scipy.stats import fisher_exact

from offramp.agent.run import Audit, BundleError, Cascade
from offramp.data.unlabelled.frames import listed_frames, pixels_of
from offramp.digests import file_digest
from offramp.errors import OfframpError
from offramp.graphs.inference import Runner
from offramp.progress import progress

FEWEST_IMAGES, MOST_IMAGES, BY_CHANCE = 30, 2000, 0.01
_HINTS = {
    "level": "Other levels answer them, so the speed and the accuracy differ too.",
    "confidence": "The bundle is not as sure of them as usual, or surer.",
    "red less blue": "Their colours differ. If they are OpenCV's frames, pass bgr=True.",
    "changed": "More of their answers differ from the reference's.",
}


def audit(bundle: Path, images: list[Path]) -> int:
    """Print the findings. The exit status is 1 if the promise may not apply."""
    try:
        counter = Audit(cascade := Cascade(bundle))
    except (BundleError, ImportError) as error:
        raise OfframpError(f"Cannot audit {bundle}: {error}.") from error
    reference, changed, unknown = _reference_beside(bundle, cascade), 0, 0
    for path in images:
        path.stat()
    with tempfile.TemporaryDirectory() as room, listed_frames(images, None, Path(room)) as frames:
        if len(frames) < FEWEST_IMAGES:
            raise OfframpError(
                f"An audit needs {FEWEST_IMAGES} images, and 200 do well. These are {len(frames)}."
            )
        some = frames[:: len(frames) // (MOST_IMAGES + 1) + 1]
        fitted = pixels_of(some, (cascade.framing or {}).get("bit_depth"), cascade.fit)
        for _, image in progress("Auditing", "image", fitted, total=len(some), delay=2):
            probabilities = counter(image).probabilities
            unknown += cascade.label(probabilities) is None
            changed += bool(reference and reference(image) != probabilities.argmax())

    usual, count, unusual = counter.usual, counter.images, counter.unusual()
    print(f"{count:,} images{'':<31}{'now':>6}{'usual':>8}")
    shares = zip(counter.counts["level"] / count, usual["signals"]["level"]["shares"], strict=True)
    for level, (now, before) in enumerate(shares):
        print(f"{f'Answered by level {level}':<40}{now:6.1%}{before:8.1%}")
    print(f"{'Unknown':<40}{unknown / count:6.1%}{usual['unknown']:8.1%}")
    if reference:
        print(f"{'Not answered as the reference does':<40}{changed / count:6.1%}{usual['changed']:8.1%}")
        before = round(usual["changed"] * usual["images"])
        table = [[changed, count - changed], [before, round(usual["images"]) - before]]
        unusual += ["changed"] * bool(fisher_exact(table, alternative="greater").pvalue < BY_CHANCE)
    if unusual:
        print("The promise may not apply: these are unlike the images that it was proven on.")
        print(*(f"  {_HINTS[name]}" for name in unusual), sep="\n")
        print("Name such images as unlabelled in the config, and run offramp again.")
    elif cascade.manifest["provenance"]["promise_proven"]:
        print("The promise still applies: nothing tells these from the images that it was proven on.")
    else:
        print("Nothing tells these from the bundle's usual images. But its promise was never proven.")
    return int(bool(unusual))


def _reference_beside(bundle: Path, cascade: Cascade) -> Callable[[NDArray[np.uint8]], int] | None:
    """It is at hand while the bundle is in its project, and the model is still the same."""
    place = cascade.manifest["usual"]["reference"]
    files = (folder / place["file"] for folder in bundle.absolute().parents)
    if not (
        file := next(
            (file for file in files if file.is_file() and file_digest(file) == place["digest"]), None
        )
    ):
        return None
    run = Runner(onnx.load(file))
    return lambda image: int(run(image[None])[-1].argmax())
