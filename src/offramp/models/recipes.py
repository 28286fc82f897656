"""Optimisers and their schedules."""

import keras

from offramp.models.muon import Muon

DEFAULT_EPOCHS = {"fast": 20, "paper": 200}


class _Triangle(keras.optimizers.schedules.LearningRateSchedule):
    """A short warm-up, then a straight line down to zero."""

    def __init__(self, peak: float, steps: int) -> None:
        self.peak, self.steps = peak, steps

    def __call__(self, step: int) -> float:
        done = (keras.ops.cast(step, "float32") + 0.5) / self.steps
        return self.peak * keras.ops.minimum(done / 0.05, (1 - done) / 0.95)


def fast_optimizer(steps: int, peak_rate: float = 0.012) -> keras.Optimizer:
    optimizer = Muon(_Triangle(peak_rate, steps), weight_decay=0.1)
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    return optimizer


def paper_optimizer() -> keras.Optimizer:
    return keras.optimizers.RMSprop(keras.optimizers.schedules.InverseTimeDecay(1e-4, 1, 1e-6))
