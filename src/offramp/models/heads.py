"""Train a head for each exit, from cached features."""

import math
from functools import partial
from pathlib import Path

import keras
import numpy as np
import onnx
from keras import layers

from offramp.config.coarse import Effort, Heads
from offramp.data.prepared import open_prepared
from offramp.graphs.inference import CHECK_IMAGES
from offramp.models import backend
from offramp.models.blocks import convolution
from offramp.models.distilling import BATCH_SIZE, distil
from offramp.models.export import to_onnx
from offramp.stored import read_json, write_json

STEPS = {"quick": 1500, "full": 4000}
MAX_EPOCHS = {"quick": 2, "full": 8}
CONV_HEAD_SHARE = 0.025


def build_head(heads: Heads, shape: tuple[int, ...], classes: int, model_macs: int) -> keras.Model:
    """`shape` is [C, H, W], or [features] where the exit has no feature map."""
    features = x = keras.Input(shape)
    if heads.kind == "conv" and len(shape) == 3 and min(shape[1:]) >= 4:
        # Operations are 9 * area * (C * width + width^2 / 4); solve for the width that the share allows.
        allowed = CONV_HEAD_SHARE * model_macs / (9 * shape[1] * shape[2])
        width = 16 * min(max(round(2 * (math.sqrt(shape[0] ** 2 + allowed) - shape[0]) / 16), 1), 16)
        x = convolution(convolution(layers.Permute((2, 3, 1))(x), width), width, stride=2)
        x = layers.Dropout(0.1)(layers.Flatten()(x))
    elif heads.kind == "linear":
        x = layers.BatchNormalization(momentum=0.9)(layers.Flatten()(x))
    else:
        x = layers.Dense(heads.hidden, use_bias=False)(layers.Flatten()(x))
        x = layers.Dropout(0.2)(layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x)))
    return keras.Model(features, layers.Dense(classes, dtype="float32")(x))


def train_heads(
    out: Path, scratch: Path, data: Path, features: Path, name: str, heads: Heads, effort: Effort, seed: int
) -> None:
    prepared, about = open_prepared(data), read_json(features / "features.json")
    teacher = np.load(features / "logits.npy", mmap_mode="r")
    labels = np.tile(prepared.train.labels, about["views"])
    steps = heads.steps or max(min(STEPS[effort], MAX_EPOCHS[effort] * len(labels) // BATCH_SIZE), 100)
    curves = {}
    for index in range(1, len(about["exits"]) + 1):
        backend.start(seed)
        cached, level = np.load(features / f"features{index}.npy", mmap_mode="r"), f"{name}/exit{index}"
        head, curves[level] = distil(
            partial(build_head, heads, cached.shape[1:], len(prepared.classes), about["macs"]),
            lambda rows, _, cached=cached: cached[rows],  # type: ignore[misc]
            teacher,
            labels,
            steps=steps,
            seed=seed,
            title=f"Training {level}",
            scratch=scratch / f"head{index}",
        )
        onnx.save(to_onnx(head, cached[:CHECK_IMAGES], level), out / f"head{index}.onnx")
    write_json(out / "history.json", {"curves": curves})
