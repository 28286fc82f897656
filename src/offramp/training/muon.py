"""The step of the Muon optimiser (Jordan et al., 2024), for tensors of PyTorch or of Keras."""

import math
from types import ModuleType
from typing import Any

MOMENTUM = 0.9
LEAST_OUTPUTS = 16
"""A layer with fewer is most likely the last one, and is left to Adam."""
_A, _B, _C = 3.4445, -4.7750, 2.0315
"""These make a quintic Newton-Schulz iteration."""
_BLOCK_ROWS = 256


def muon_step(matrix: Any, ops: ModuleType) -> Any:
    """Return `matrix` orthogonalised, at the size of an Adam step, so that one rate serves both.

    `ops` is `torch` or `keras.ops`. The work grows with the square of the short side, so a long one is taken
    in blocks of rows.
    """
    rows, columns = matrix.shape
    if rows > columns:
        return ops.swapaxes(muon_step(ops.swapaxes(matrix, 0, 1), ops), 0, 1)
    size = math.ceil(rows / math.ceil(rows / _BLOCK_ROWS))
    blocks = [_orthogonalised(matrix[start : start + size], ops) for start in range(0, rows, size)]
    return ops.concatenate(blocks) * 0.2 * math.sqrt(columns)


def _orthogonalised(x: Any, ops: ModuleType) -> Any:
    x = x / (ops.sqrt(ops.sum(x * x)) + 1e-7)
    for _ in range(4):
        gram = x @ ops.swapaxes(x, 0, 1)
        x = _A * x + (_B * gram + _C * gram @ gram) @ x
    return x
