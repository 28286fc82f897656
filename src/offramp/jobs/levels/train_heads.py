"""Train a head for each exit, from cached features."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import ModelProto

from offramp.cascade.routing import exit_levels, readings
from offramp.config.coarse import Effort, Heads
from offramp.data.prepared import open_prepared
from offramp.graphs.edit import LOGITS, macs_to
from offramp.graphs.inference import Runner
from offramp.levels.budget import head_steps, steps_within
from offramp.levels.new_nets import new_head
from offramp.levels.records import Features
from offramp.stored import read_as, write_json
from offramp.training.loop import Examples, trained
from offramp.training.recipes import from_scratch

MOST_CONDITIONAL_EPOCHS = 20
"""Few images may reach a late head."""


def gain_test(cost: float, next_cost: float, reaching: float, going_on: float) -> dict[str, float]:
    """Return both sides of CDL's test: what the images that stop save, and what the others pay for it."""
    return {"saved_macs": (next_cost - cost) * (reaching - going_on), "spent_macs": cost * going_on}


def train_heads(
    out: Path, scratch: Path, data: Path, features: Path, name: str, heads: Heads, effort: Effort, seed: int
) -> None:
    """A conditional head that fails the gain test, or that no image reaches, gets no file."""
    prepared, about = open_prepared(data), read_as(Features, features / "features.json")
    teacher = np.load(features / "logits.npy", mmap_mode="r")
    labels = np.tile(prepared.all_train.labels, about.views)
    steps = heads.steps or head_steps(len(labels), effort)
    trunk_macs = [about.macs * share for share in (*(exit.share for exit in about.exits), 1)]
    curves, stages, reaching = {}, [], np.arange(len(labels))
    for index in range(1, len(about.exits) + 1):
        if len(reaching) < 2:
            break
        cached, level = np.load(features / f"features{index}.npy", mmap_mode="r"), f"{name}/exit{index}"
        later_macs = trunk_macs[-1] - trunk_macs[index - 1]
        examples = Examples(
            lambda rows, _, cached=cached, reaching=reaching: cached[reaching[rows]],  # type: ignore[misc]
            labels[reaching],
            teacher[reaching] if heads.conditional else teacher,
        )
        own_steps = (
            steps_within(steps, MOST_CONDITIONAL_EPOCHS, len(reaching)) if heads.conditional else steps
        )
        graph, curves[level] = trained(
            new_head(heads, cached.shape[1:], len(prepared.classes), later_macs, seed),
            examples,
            from_scratch(min(steps, own_steps), independent=bool(heads.conditional)),
            seed,
            f"Training {level}",
            scratch / f"head{index}",
        )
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
