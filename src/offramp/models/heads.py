"""Train a head for each exit, from cached features."""

from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import ModelProto

from offramp.cascade.routing import exit_levels, readings
from offramp.config.coarse import Effort, Heads
from offramp.data.prepared import open_prepared
from offramp.graphs.edit import LOGITS, macs_to
from offramp.graphs.inference import CHECK_IMAGES, Runner
from offramp.models import backend
from offramp.models.distilling import BATCH_SIZE, distil
from offramp.models.export import to_onnx
from offramp.stored import read_json, write_json
from offramp.zoo.blocks import head

STEPS = {"quick": 1500, "full": 4000}
MAX_EPOCHS = {"quick": 2, "full": 8}


def build_head(heads: Heads, shape: tuple[int, ...], classes: int, later_macs: float) -> keras.Model:
    """`shape` is [C, H, W], or [features] where the exit has no feature map."""
    features = x = keras.Input(shape)
    if heads.kind == "conv" and len(shape) == 3:
        x = keras.layers.Permute((2, 3, 1))(x)
    return keras.Model(features, head(x, str(heads.kind), heads.hidden, classes, later_macs))


def gain_test(cost: float, next_cost: float, reaching: float, going_on: float) -> dict[str, float]:
    """Return both sides of CDL's test: what the images that stop save, and what the others pay for it."""
    return {"saved_macs": (next_cost - cost) * (reaching - going_on), "spent_macs": cost * going_on}


def train_heads(
    out: Path, scratch: Path, data: Path, features: Path, name: str, heads: Heads, effort: Effort, seed: int
) -> None:
    """A conditional head that fails the gain test, or that no image reaches, gets no file."""
    prepared, about = open_prepared(data), read_json(features / "features.json")
    teacher = np.load(features / "logits.npy", mmap_mode="r")
    labels = np.tile(prepared.all_train.labels, about["views"])
    steps = heads.steps or max(min(STEPS[effort], MAX_EPOCHS[effort] * len(labels) // BATCH_SIZE), 100)
    trunk_macs = [about["macs"] * share for share in (*(exit["share"] for exit in about["exits"]), 1)]
    curves, stages, reaching = {}, [], np.arange(len(labels))
    for index in range(1, len(about["exits"]) + 1):
        if len(reaching) < 2:
            break
        backend.start(seed)
        cached, level = np.load(features / f"features{index}.npy", mmap_mode="r"), f"{name}/exit{index}"
        later_macs = trunk_macs[-1] - trunk_macs[index - 1]
        net, curves[level] = distil(
            partial(build_head, heads, cached.shape[1:], len(prepared.classes), later_macs),
            lambda rows, _, cached=cached, reaching=reaching: cached[reaching[rows]],  # type: ignore[misc]
            teacher[reaching] if heads.conditional else teacher,
            labels[reaching],
            steps=min(steps, max(20 * len(reaching) // BATCH_SIZE, 100)) if heads.conditional else steps,
            seed=seed,
            title=f"Training {level}",
            scratch=scratch / f"head{index}",
            independent=bool(heads.conditional),
        )
        graph = to_onnx(net, cached[:CHECK_IMAGES], level)
        if heads.conditional:
            going_on = reaching[_goes_on(graph, cached, heads.conditional.threshold)[reaching]]
            shares = {"reaching": len(reaching) / len(labels), "going_on": len(going_on) / len(labels)}
            cost = trunk_macs[index - 1] + macs_to(graph, [LOGITS])[0]
            sides = gain_test(cost, trunk_macs[index], **shares)
            kept = sides["saved_macs"] > sides["spent_macs"] or not heads.conditional.gain_test
            stages.append({"level": level, **shares, **sides, "kept": kept})
            if not kept:
                continue
            reaching = going_on
        onnx.save(graph, out / f"head{index}.onnx")
    write_json(out / "history.json", {"curves": curves, "stages": stages})


def _goes_on(graph: ModelProto, features: NDArray[Any], threshold: float) -> NDArray[np.bool_]:
    parts = (readings(logits[None], "one_class") for (logits,) in Runner(graph).chunks(features))
    return np.concatenate([exit_levels(*part, [threshold]) > 0 for part in parts])
