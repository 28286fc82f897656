"""Probe every pretrained net and copy that could be a scout for photos, and keep those that can win."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from onnx import ModelProto

from offramp.cascade.scores import ENOUGH_LABELS, UNLABELLED
from offramp.data.photos import are_photos
from offramp.data.prepared import Split, open_prepared
from offramp.errors import OfframpError, Unsupported
from offramp.graphs.edit import work_of
from offramp.graphs.inference import CHECK_IMAGES, REFUSALS, Runner
from offramp.graphs.shrinking import input_size, shrunk
from offramp.importers.evidence import attempt_of
from offramp.importers.last_layer import refitted
from offramp.levels.copies import at_size
from offramp.levels.ladder import DEAREST_SHARE, Probe, is_outdone, ladder
from offramp.levels.records import Shortlist
from offramp.levels.starts import Start, own_start, pretrained_starts
from offramp.progress import note, progress
from offramp.stored import write_json
from offramp.training.batch_norm import renormalised, with_batch_norms

FITTING_IMAGES, JUDGING_IMAGES = 1000, 600
log = logging.getLogger(__name__)


def shortlist_scouts(
    out: Path,
    data: Path,
    model: Path,
    name: str,
    resolutions: list[float],
    pretrained: bool | Path,
    most: int,
) -> None:
    """Write `rung<number>.onnx` for each one kept, and every probe's result in `shortlist.json`."""
    prepared, whole, found, rungs = open_prepared(data), onnx.load(model / "model.onnx"), {}, []
    if are_photos(prepared):
        classes, train = len(prepared.classes), prepared.to_distil_from(name)
        fitting_images = max(FITTING_IMAGES, 4 * classes)
        fitting = _with_labels(prepared.train, train, fitting_images, fitting_images / 2, whole)
        judging = _with_labels(
            prepared.design.labelled, prepared.design, JUDGING_IMAGES, ENOUGH_LABELS, whole
        )
        folder, shape = pretrained if isinstance(pretrained, Path) else None, prepared.image_shape
        starts = [
            *(pretrained_starts(whole, folder, shape) if pretrained else ()),
            own_start(whole, resolutions, shape),
        ]
        error = 1 - attempt_of(whole, judging).accuracy
        found = _probed(starts, fitting, judging, classes, work_of(whole), error, name)
        rungs = ladder(list(found), error, most)
        note(
            "%s: of %d scouts probed, these are trained: %s.",
            name,
            len(found),
            ", ".join(rung.name for rung in rungs) or "none",
        )
    for number, rung in enumerate(rungs, 1):
        onnx.save(found[rung], out / f"rung{number}.onnx")
    write_json(out / "shortlist.json", asdict(Shortlist(list(found), rungs)))


def _with_labels(labelled: Split, every: Split, count: int, enough: float, model: ModelProto) -> Split:
    """Return `count` images at most. If too few are labelled, the model's answers stand in for the others."""
    if len(labelled) >= min(enough, len(every)):
        return labelled.spread(count)
    some = every.spread(count)
    answers = Runner(model)(some.images)[0].argmax(axis=1)
    return Split(some.images, np.where(some.labels == UNLABELLED, answers, some.labels))


def _probed(
    starts: Sequence[Start],
    fitting: Split,
    judging: Split,
    classes: int,
    model_work: int,
    model_error: float,
    name: str,
) -> dict[Probe, ModelProto]:
    """Return each probe with its graph."""
    found: dict[Probe, ModelProto] = {}

    @cache
    def at(size: tuple[int, int]) -> list[Split]:
        return [Split(shrunk(split.images, size), split.labels) for split in (fitting, judging)]

    with progress(
        f"Probing scouts for {name}", "net", total=sum(len(start.sizes) for start in starts)
    ) as bar:
        for start in (start for start in starts if start.sizes):
            sample = fitting.spread(CHECK_IMAGES // 2).images
            normalised = with_batch_norms(start.graph, shrunk(sample, input_size(start.graph)))
            for size in start.sizes:
                bar.update()
                try:
                    small = at_size(normalised, size)
                    share = work_of(small) / model_work
                    if share > DEAREST_SHARE or is_outdone(share, found, model_error):
                        continue
                    Runner(small)(at(size)[0].images[:1])
                    # Features have other means and variances at another size.
                    with suppress(Unsupported):
                        small = renormalised(small, at(size)[0].spread(CHECK_IMAGES).images)
                    small = refitted(small, at(size)[0], classes, keep=not start.net)
                except (*REFUSALS, OfframpError, onnx.shape_inference.InferenceError) as reason:
                    log.info("%s cannot be used: %s", start.level(size), reason)
                    continue
                error = 1 - attempt_of(small, at(size)[1]).accuracy
                found[Probe(start.level(size), start.net, share, error, start.credit)] = small
    return found
