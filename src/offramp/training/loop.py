"""The one loop in which levels learn: every layer of an ONNX graph, from labels and a teacher's logits."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from onnx import ModelProto

from offramp.errors import OfframpError
from offramp.graphs.folding import simplified
from offramp.processor import has_bfloat16
from offramp.progress import note, progress
from offramp.training.batches import History, shuffled_batches, steps_per_epoch
from offramp.training.losses import Loss
from offramp.training.optimiser import optimisers_for
from offramp.training.recipes import Recipe
from offramp.training.torch_graph import TorchGraph

_TRANSFORMER_SLOWING = 20
"""Their dense weights have no batch normalisation behind them, and need shorter steps."""


@dataclass(frozen=True)
class Examples:
    inputs: Callable[[NDArray[np.intp], np.random.Generator], NDArray[Any]]
    """Gives the inputs at some rising rows of `labels` and `teacher`."""
    labels: NDArray[np.int64]
    teacher: NDArray[Any] | None = None
    plain: NDArray[Any] | None = None
    """Inputs as the net will meet them, not augmented. They set its batch normalisations at the end."""


def trained(
    model: ModelProto, examples: Examples, recipe: Recipe, seed: int, title: str, scratch: Path
) -> tuple[ModelProto, History]:
    """It resumes from `scratch` after any epoch."""
    scratch.mkdir(exist_ok=True)
    if os.environ.get("OFFRAMP_GPU") == "1" and torch.cuda.is_available():
        with torch.device("cuda"):
            return _trained(model, examples, recipe, seed, title, scratch, in_bfloat16=False)
    return _trained(model, examples, recipe, seed, title, scratch, recipe.from_scratch and has_bfloat16())


def _trained(
    model: ModelProto,
    examples: Examples,
    recipe: Recipe,
    seed: int,
    title: str,
    scratch: Path,
    in_bfloat16: bool,
) -> tuple[ModelProto, History]:
    net, count = TorchGraph(model), len(examples.labels)
    is_transformer = any(node.op_type in ("LayerNormalization", "Softmax") for node in model.graph.node)
    rate = recipe.rate / (_TRANSFORMER_SLOWING if is_transformer else 1)
    epochs = math.ceil(recipe.steps / steps_per_epoch(count, recipe.batch_size))
    per_epoch, loss_of = recipe.steps // epochs, Loss(examples.labels, examples.teacher, recipe)
    optimisers, checkpoint = optimisers_for(net.parameters(), recipe), scratch / "checkpoint.pt"
    history = _restore(checkpoint, [net, *optimisers]) if checkpoint.exists() else []
    if history:
        note("%s: resuming after epoch %d.", title, len(history))
    with progress(title, "step", total=epochs * per_epoch, initial=len(history) * per_epoch) as bar:
        for epoch in range(len(history), epochs):
            rng, losses = np.random.default_rng([seed, epoch]), []
            torch.manual_seed(seed + epoch)
            for step, rows in enumerate(islice(shuffled_batches(count, recipe.batch_size, rng), per_epoch)):
                with torch.autocast("cpu", torch.bfloat16, in_bfloat16):
                    logits = net(torch.tensor(examples.inputs(rows, rng)).float())
                loss = loss_of(logits.float(), rows)
                loss.backward()
                done = (epoch + (step + 0.5) / per_epoch) / epochs
                _step(optimisers, rate * min(done / recipe.warm_up, (1 - done) / (1 - recipe.warm_up)))
                losses.append(loss.item())
                bar.update()
            if not np.isfinite(losses).all():
                raise OfframpError(f"{title}: the loss is not finite in epoch {epoch + 1}. Try another seed.")
            history.append({"loss": float(np.mean(losses))})
            _save(checkpoint, [net, *optimisers], history)
    if examples.plain is not None:
        net.fix_statistics(torch.tensor(examples.plain).float())
    return simplified(net.to_onnx()), history


def _step(optimisers: list[torch.optim.Optimizer], rate: float) -> None:
    for optimiser in optimisers:
        for group in optimiser.param_groups:
            group["lr"] = rate
        optimiser.step()
        optimiser.zero_grad()


def _save(checkpoint: Path, parts: list[Any], history: History) -> None:
    torch.save(([part.state_dict() for part in parts], history), partial := checkpoint.with_stem("partial"))
    partial.replace(checkpoint)


def _restore(checkpoint: Path, parts: list[Any]) -> History:
    states, history = torch.load(checkpoint, map_location="cpu")
    for part, state in zip(parts, states, strict=True):
        part.load_state_dict(state)
    return history
