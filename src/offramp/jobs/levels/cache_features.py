"""Cache what heads learn from: pooled features and the whole model's logits."""

import math
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnx
from numpy.lib.format import open_memmap

from offramp.cascade.exits import choose_cuts
from offramp.config.coarse import Effort, Exits, HeadKind
from offramp.config.dataset import Augmentation
from offramp.data.augment import augmented
from offramp.data.photos import are_few_photos
from offramp.data.prepared import open_prepared
from offramp.errors import about
from offramp.graphs.cuts import add_pooling, classifier_inputs, find_cuts
from offramp.graphs.edit import LOGITS, Builder, macs_to, tensor_shapes
from offramp.graphs.inference import CHUNK, Runner
from offramp.levels.records import CachedExit, Features
from offramp.progress import progress
from offramp.stored import write_json

MAX_VIEWS = {"quick": 3, "full": 8}
CACHED_IMAGES = {"quick": 100_000, "full": 200_000}


def cache_features(
    out: Path,
    data: Path,
    model: Path,
    name: str,
    exits: Exits,
    kind: HeadKind,
    augment: Augmentation,
    effort: Effort,
    seed: int,
    unless_few_photos: bool = False,
) -> None:
    """Row `view * images + image` of each array is one view of one training image. View 0 is unchanged."""
    whole, prepared = onnx.load(model / "model.onnx"), open_prepared(data)
    with about(f"models.{name}.exits"):
        cuts = [] if unless_few_photos and are_few_photos(prepared) else choose_cuts(find_cuts(whole), exits)
    graph, target = Builder("pool/"), classifier_inputs(whole)
    graph.include(whole, "", {})
    outputs = [f"features{index + 1}" for index in range(len(cuts))]
    for cut, output in zip(cuts, outputs, strict=True):
        add_pooling(graph, cut, kind, target, output)
    tapped = graph.like(whole, [*outputs, LOGITS])
    onnx.save(tapped, out / "tapped.onnx")

    images = prepared.to_distil_from(name).images
    views = min(MAX_VIEWS[effort], math.ceil(CACHED_IMAGES[effort] / len(images))) if cuts else 0
    shapes, run, rng = tensor_shapes(tapped), Runner(tapped), np.random.default_rng(seed)
    rows, largest = views * len(images), np.finfo(np.float16).max
    caches = [
        open_memmap(out / f"{output}.npy", "w+", np.float16, (rows, *shapes[output][1:]))
        for output in [*outputs, LOGITS]
    ]
    with progress(f"Features of {name}", "image", total=rows) as bar:
        for view in range(views):
            for start in range(0, len(images), CHUNK):
                chunk, row = images[start : start + CHUNK], view * len(images) + start
                for cache, values in zip(
                    caches, run(augmented(chunk, augment, rng) if view else chunk), strict=True
                ):
                    cache[row : row + len(chunk)] = values.clip(-largest, largest)
                bar.update(len(chunk))
    found = [
        CachedExit(cut.tensor, cut.share, math.prod(cut.shape) / math.prod(shapes[output]))
        for cut, output in zip(cuts, outputs, strict=True)
    ]
    write_json(out / "features.json", asdict(Features(found, views, macs_to(whole, [LOGITS])[0])))
