"""Try a model under the usual framings, to find its own or to check the one that the config states."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import cache

import numpy as np
from numpy.typing import NDArray

from offramp.agent.run import resized_and_cropped
from offramp.config.preprocess import Preprocess
from offramp.data.prepared import Split
from offramp.framing.views import USUAL_SIDE, Framing, Trial, stated_framing
from offramp.importers.class_order import carried_classes, class_order
from offramp.importers.evidence import Attempt, attempt_of, trial_images
from offramp.importers.feeding_checks import IMAGENET_MEAN
from offramp.importers.onnx_file import imported, source_scores
from offramp.importers.onnx_graph import Source

CENTRE_SHARE = 0.875
"""The 224 of 256 pixels that ImageNet models are tested on."""


def usual_framings(source: Source, how: Preprocess, square_photos: bool) -> list[Framing]:
    """Return them with the likeliest for the model's origin first."""
    size = how.final_size or (source.shape[0] or USUAL_SIDE, source.shape[1] or USUAL_SIDE)
    height, width = (round(side / CENTRE_SHARE) for side in size)
    centre, filling, stretched, stretched_centre = (
        Framing(resize, size, how.interpolation, how.antialias is not False)
        for resize in (min(height, width), min(size), size, (height, width))
    )
    from_torch = "torch" in source.model.producer_name.lower() or how.mean == IMAGENET_MEAN
    # On square photos stretching changes nothing, so a wide frame must not be stretched either.
    plain = [filling, stretched] if square_photos and size[0] == size[1] else [stretched, filling]
    return (
        [centre, *plain, stretched_centre] if from_torch or how.crop else [*plain, centre, stretched_centre]
    )


def try_framings(
    source: Source,
    how: Preprocess,
    photo: Callable[[int], NDArray[np.uint8]],
    labels: NDArray[np.int64],
    classes: list[str],
    new_classifier: bool,
    start: Framing | None = None,
) -> Trial:
    """Keep the stated framing, or else `start` or the likeliest one unless another fits better."""
    stated, usual = stated_framing(how), usual_framings(source, how, False)
    first = np.stack(_framed(photo(0), usual[:1]))
    # The size that the config states must be one that the model takes.
    how.model_copy(update={"resize": how.final_size, "crop": None}).sizes(first.shape[1:], source.shape)
    bare = how.model_copy(update={"resize": None, "crop": None, "antialias": False})
    listed = how.classes or carried_classes(source.class_names, classes)
    order = (
        None if new_classifier else class_order(listed, classes, source_scores(source, bare, first).shape[1])
    )
    model = imported(
        source, bare, np.stack([_framed(photo(at), usual[:1])[0] for at in range(min(8, len(labels)))]), order
    )

    own = stated or start
    framings = list(dict.fromkeys([*usual, *([own, own.with_aspect(not own.keeps_aspect)] if own else [])]))
    count = min(trial_images(model), len(labels))
    pixels, squares = np.empty((len(framings), count, *first.shape[1:]), np.uint8), 0
    for at in range(count):
        whole = photo(at)
        pixels[:, at], squares = _framed(whole, framings), squares + (whole.shape[0] == whole.shape[1])
    images = {framing: Split(part, labels[:count]) for framing, part in zip(framings, pixels, strict=True)}

    @cache
    def attempt(framing: Framing) -> Attempt:
        twin = next(
            other for other in framings if np.array_equal(images[other].images, images[framing].images)
        )
        new_classes = len(classes) if new_classifier else None
        return attempt_of(model, images[framing], new_classes) if twin == framing else attempt(twin)

    def beats(rival: Framing, other: Framing) -> bool:
        if not stated:
            return attempt(rival).fits_better_than(attempt(other))
        may = new_classifier or attempt(other).may_be_beaten(
            lambda rows: attempt_of(model, images[rival].take(rows))
        )
        return may and attempt(rival).clearly_beats(attempt(other))

    usual = usual_framings(source, how, squares == count)
    chosen, objection = own or usual[0], None
    if better := [rival for rival in usual if rival != chosen and beats(rival, chosen)]:
        best = max(better, key=lambda rival: attempt(rival).log_likelihoods.mean())
        if stated:
            objection = (
                f"it scores {attempt(stated).accuracy:.1%} with preprocess: {{{stated}}}, but "
                f"{attempt(best).accuracy:.1%} with {{{best}}}. That is probably how it was trained."
            )
        else:
            chosen = best
    other = attempt(chosen.with_aspect(not chosen.keeps_aspect))
    return Trial(chosen, attempt(chosen).clearly_beats(other), objection)


def _framed(photo: NDArray[np.uint8], framings: Iterable[Framing]) -> list[NDArray[np.uint8]]:
    return [resized_and_cropped(photo, *framing.crop, asdict(framing)) for framing in framings]
