"""Optimisers and their schedules."""

from collections.abc import Sequence
from typing import Any

import keras

from offramp.training.recipes import FROM_SCRATCH
from offramp.zoo.muon import Muon

_FINE_TUNING_RATE, _NEW_LAYERS_FACTOR = 1e-4, 20


class _Triangle(keras.optimizers.schedules.LearningRateSchedule):
    """A short warm-up, then a straight line down to zero."""

    def __init__(self, peak: float, steps: int) -> None:
        self.peak, self.steps = peak, steps

    def __call__(self, step: int) -> float:
        done = (keras.ops.cast(step, "float32") + 0.5) / self.steps
        return self.peak * keras.ops.minimum(done / 0.05, (1 - done) / 0.95)


def fast_optimizer(steps: int) -> keras.Optimizer:
    optimizer = Muon(_Triangle(FROM_SCRATCH.rate, steps), weight_decay=FROM_SCRATCH.weight_decay)
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    return optimizer


def paper_optimizer() -> keras.Optimizer:
    return keras.optimizers.RMSprop(keras.optimizers.schedules.InverseTimeDecay(1e-4, 1, 1e-6))


class FineTuning(keras.optimizers.Adam):
    """Moves trained weights gently, and those of new heads fast enough to learn."""

    def __init__(self, steps: int, new: Sequence[keras.Variable]) -> None:
        super().__init__(_Triangle(_FINE_TUNING_RATE, steps))
        self._new = {self._var_key(variable) for variable in new}

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        factor = _NEW_LAYERS_FACTOR if self._var_key(variable) in self._new else 1
        super().update_step(gradient, variable, factor * learning_rate)
