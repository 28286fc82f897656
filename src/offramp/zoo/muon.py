"""Muon for convolutional nets. Keras' own version leaves convolution kernels to AdamW."""

import math
from typing import Any

import keras
from keras import ops

# The quintic Newton-Schulz iteration of Jordan et al., "Muon" (2024).
_A, _B, _C = 3.4445, -4.7750, 2.0315
_MOMENTUM = 0.9
_MIN_SIDE, _BLOCK_ROWS = 16, 256


def _orthogonalised(matrix: Any) -> Any:
    """The work grows with the square of the short side, so a long one is taken in blocks of rows."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = ops.transpose(matrix) if tall else matrix
    rows, columns = x.shape
    blocks = math.ceil(rows / _BLOCK_ROWS)
    x = ops.reshape(ops.pad(x, ((0, -rows % blocks), (0, 0))), (blocks, -1, columns))
    x = x / (ops.sqrt(ops.sum(ops.square(x), (1, 2), keepdims=True)) + 1e-7)
    for _ in range(4):
        gram = x @ ops.transpose(x, (0, 2, 1))
        x = _A * x + (_B * gram + _C * gram @ gram) @ x
    x = ops.reshape(x, (-1, columns))[:rows]
    return ops.transpose(x) if tall else x


class Muon(keras.optimizers.Adam):
    """Steps hidden kernels along their orthogonalised momentum, and all else as Adam does."""

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        if len(variable.shape) < 2 or variable.shape[-1] < _MIN_SIDE:
            super().update_step(gradient, variable, learning_rate)
            return
        momentum = self._momentums[self._get_variable_index(variable)]
        self.assign(momentum, _MOMENTUM * momentum + gradient)
        matrix = ops.reshape(gradient + _MOMENTUM * momentum, (-1, variable.shape[-1]))
        # This scale gives the step the size of an Adam step, so that one rate serves both.
        step = _orthogonalised(matrix) * 0.2 * max(matrix.shape) ** 0.5
        self.assign_sub(variable, learning_rate * ops.reshape(step, variable.shape))
