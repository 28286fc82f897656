"""Muon for convolutional nets. Keras' own version leaves convolution kernels to AdamW."""

from typing import Any

import keras
from keras import ops

from offramp.training.muon import LEAST_OUTPUTS, MOMENTUM, muon_step


class Muon(keras.optimizers.Adam):
    """Steps hidden kernels along their orthogonalised momentum, and all else as Adam does."""

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        if len(variable.shape) < 2 or variable.shape[-1] < LEAST_OUTPUTS:
            super().update_step(gradient, variable, learning_rate)
            return
        momentum = self._momentums[self._get_variable_index(variable)]
        self.assign(momentum, MOMENTUM * momentum + gradient)
        matrix = ops.reshape(gradient + MOMENTUM * momentum, (-1, variable.shape[-1]))
        self.assign_sub(variable, learning_rate * ops.reshape(muon_step(matrix, ops), variable.shape))
