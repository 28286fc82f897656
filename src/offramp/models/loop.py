"""The training loop: seeded by step, with progress, and resumable after any epoch."""

import json
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np

from offramp.errors import OfframpError
from offramp.progress import note, progress
from offramp.training.batches import History

Batch = tuple[Any, Any]
log = logging.getLogger(__name__)


def fit(
    model: keras.Model,
    batches: Callable[[np.random.Generator], Iterator[Batch]],
    *,
    epochs: int,
    steps: int,
    seed: int,
    title: str,
    scratch: Path,
    evaluate: Callable[[], dict[str, float]] = dict,
) -> History:
    """Train a compiled model. `batches` yields one epoch of `steps` batches."""
    model.optimizer.build(model.trainable_variables)
    state = [*model.variables, *model.optimizer.variables]
    scratch.mkdir(exist_ok=True)
    checkpoint = scratch / "checkpoint.npz"
    history = _restore(checkpoint, state) if checkpoint.exists() else []
    if history:
        note("%s: resuming after epoch %d.", title, len(history))
    with progress(title, "step", total=epochs * steps, initial=len(history) * steps) as bar:
        for epoch in range(len(history), epochs):
            losses = []
            for x, y in batches(np.random.default_rng([seed, epoch])):
                model.reset_metrics()
                losses.append(model.train_on_batch(x, y, return_dict=True)["loss"])
                bar.update()
            if not np.isfinite(losses).all():
                raise OfframpError(f"{title}: the loss is not finite in epoch {epoch + 1}. Try another seed.")
            history.append({"loss": float(np.mean(losses)), **evaluate()})
            bar.set_postfix(history[-1], refresh=False)
            log.info("epoch %d: %s", epoch + 1, history[-1])
            _save(checkpoint, state, history)
    return history


def _save(path: Path, state: list[keras.Variable], history: History) -> None:
    partial = path.with_suffix(".partial.npz")
    np.savez(partial, *(variable.numpy() for variable in state), history=json.dumps(history))
    partial.replace(path)


def _restore(path: Path, state: list[keras.Variable]) -> History:
    with np.load(path) as saved:
        for index, variable in enumerate(state):
            variable.assign(saved[f"arr_{index}"])
        return json.loads(str(saved["history"]))
