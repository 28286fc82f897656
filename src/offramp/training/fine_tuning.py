"""Fine-tune every layer of an ONNX graph, on the labels and on a teacher's logits."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from onnx import ModelProto
from torch.nn import functional

from offramp.cascade.scores import UNLABELLED
from offramp.errors import OfframpError
from offramp.graphs.folding import simplified
from offramp.progress import note, progress
from offramp.training.batches import History, shuffled_batches, steps_per_epoch
from offramp.training.torch_graph import TorchGraph

Inputs = Callable[[NDArray[np.intp], np.random.Generator], NDArray[np.float32]]
_WARM_UP, _WEIGHT_DECAY, _SMOOTHING = 0.1, 0.05, 0.1
_TRANSFORMER_SLOWING = 20
"""Their dense weights have no batch normalisation behind them, and need shorter steps."""
_TEACHER_SHARE, _TEMPERATURE = 0.5, 2.0


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float = 1e-3
    batch_size: int = 32
    seed: int = 0


def fine_tuned(
    model: ModelProto,
    inputs: Inputs,
    labels: NDArray[np.int64],
    teacher: NDArray[Any] | None,
    schedule: Schedule,
    title: str,
    scratch: Path,
) -> tuple[ModelProto, History]:
    """`inputs` gives the images at some rising rows of `labels` and `teacher`. It resumes after any epoch."""
    net = TorchGraph(model)
    is_transformer = any(node.op_type in ("LayerNormalization", "Softmax") for node in model.graph.node)
    rate = schedule.rate / (_TRANSFORMER_SLOWING if is_transformer else 1)
    epochs = math.ceil(schedule.steps / steps_per_epoch(len(labels), schedule.batch_size))
    per_epoch = schedule.steps // epochs
    groups = [
        {
            "params": [p for p in net.parameters() if (p.ndim > 1) == decays],
            "weight_decay": decays * _WEIGHT_DECAY,
        }
        for decays in (True, False)
    ]
    optimizer = torch.optim.AdamW(groups, fused=True)
    checkpoint, history = scratch / "checkpoint.pt", []
    if checkpoint.exists():
        weights, moments, history = torch.load(checkpoint)
        net.load_state_dict(weights)
        optimizer.load_state_dict(moments)
        note("%s: resuming after epoch %d.", title, len(history))
    with progress(title, "step", total=epochs * per_epoch, initial=len(history) * per_epoch) as bar:
        for epoch in range(len(history), epochs):
            rng, losses = np.random.default_rng([schedule.seed, epoch]), []
            for step, rows in zip(
                range(per_epoch), shuffled_batches(len(labels), schedule.batch_size, rng), strict=False
            ):
                done = (epoch + (step + 0.5) / per_epoch) / epochs
                for group in optimizer.param_groups:
                    group["lr"] = rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
                logits = net(torch.from_numpy(inputs(rows, rng)))
                loss = _loss(logits, labels[rows], None if teacher is None else teacher[rows])
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                losses.append(loss.item())
                bar.update()
            if not np.isfinite(losses).all():
                raise OfframpError(f"{title}: the loss is not finite in epoch {epoch + 1}. Try another seed.")
            history.append({"loss": float(np.mean(losses))})
            torch.save((net.state_dict(), optimizer.state_dict(), history), partial := scratch / "partial.pt")
            partial.replace(checkpoint)
    return simplified(net.to_onnx()), history


def _loss(logits: torch.Tensor, labels: NDArray[np.int64], teacher: NDArray[Any] | None) -> torch.Tensor:
    on_labels = functional.cross_entropy(
        logits, torch.tensor(labels), ignore_index=UNLABELLED, reduction="none", label_smoothing=_SMOOTHING
    ).mean()
    if teacher is None:
        return on_labels
    softened = (torch.tensor(teacher, dtype=torch.float32) / _TEMPERATURE).softmax(1)
    on_teacher = _TEMPERATURE**2 * functional.cross_entropy(logits / _TEMPERATURE, softened)
    return torch.lerp(on_labels, on_teacher, _TEACHER_SHARE)
