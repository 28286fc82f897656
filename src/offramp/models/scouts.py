"""Scouts: small stand-alone nets that answer the easy images before the model is asked."""

import math
from functools import partial
from pathlib import Path

import keras
import numpy as np
import onnx
from keras import layers

from offramp.config.coarse import Effort
from offramp.config.dataset import Augmentation
from offramp.config.preprocess import Preprocess
from offramp.data.augment import augmented
from offramp.data.photos import are_few_photos
from offramp.data.prepared import open_prepared
from offramp.graphs.inference import CHECK_IMAGES
from offramp.importers.onnx_graph import inspect, with_logits, wrapped
from offramp.models import backend
from offramp.models.distilling import BATCH_SIZE, distil
from offramp.models.export import to_onnx
from offramp.models.feeding import preprocessed
from offramp.stored import read_json, write_json
from offramp.zoo.blocks import convolution, pixels
from offramp.zoo.layouts import Layout, macs_of, scout_layout

STEPS = {"quick": 3000, "full": 16_000}
MAX_EPOCHS = {"quick": 12, "full": 100}
LARGEST_SIDE = 96


def build_scout(layout: Layout, image_shape: tuple[int, ...], classes: int) -> keras.Model:
    image, x = pixels(image_shape)
    for conv in layout:
        x = convolution(x, *conv)
    # A shallow net gains much from knowing where a feature lies, but many classes make that dear.
    affordable = math.prod(x.shape[1:]) * classes <= macs_of(layout, image_shape) / 10
    x = layers.Flatten()(x) if affordable else layers.GlobalAveragePooling2D()(x)
    return keras.Model(image, layers.Dense(classes, dtype="float32")(x))


def train_scout(
    out: Path,
    scratch: Path,
    data: Path,
    teacher: Path,
    name: str,
    size: float,
    steps: int | None,
    augment: Augmentation,
    effort: Effort,
    seed: int,
    unless_few_photos: bool = False,
) -> None:
    prepared, about = open_prepared(data), read_json(teacher / "teacher.json")
    if unless_few_photos and are_few_photos(prepared):
        write_json(out / "history.json", {"curves": {}})
        return
    backend.start(seed)
    train, title = prepared.all_train, f"{name}'s {size:.0%} scout"
    *sides, channels = prepared.image_shape
    shrink = min(LARGEST_SIDE / max(sides), 1)
    how = Preprocess(resize=[max(round(side * shrink), 1) for side in sides], divide=1)
    shape = (*(how.final_size or sides), channels)
    layout = scout_layout(shape, size * about["macs"])
    scout, history = distil(
        partial(build_scout, layout, shape, len(prepared.classes)),
        lambda rows, rng: preprocessed(augmented(train.images[rows], augment, rng), how, shape),
        np.load(teacher / "logits.npy", mmap_mode="r"),
        train.labels,
        steps=steps or max(min(STEPS[effort], MAX_EPOCHS[effort] * len(train) // BATCH_SIZE), 100),
        seed=seed,
        title=f"Training {title}",
        scratch=scratch,
    )
    sample = train.spread(CHECK_IMAGES).images
    graph = to_onnx(scout, preprocessed(sample, how, shape), title)
    if shrink < 1:
        graph = with_logits(wrapped(inspect(graph), how, prepared.image_shape), None, sample)
    onnx.save(graph, out / "model.onnx")
    write_json(out / "history.json", {"curves": {title: history}})
