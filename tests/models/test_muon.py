import numpy as np
import pytest

from offramp.models.muon import _orthogonalised


@pytest.mark.parametrize(("shape", "block"), [((144, 32), 32), ((32, 144), 32), ((1200, 301), 151)])
def test_each_block_of_a_step_points_as_its_polar_factor_does(shape, block):
    matrix = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    step = np.asarray(_orthogonalised(matrix))
    if shape[0] > shape[1]:
        matrix, step = matrix.T, step.T
    for start in range(0, len(matrix), block):
        left, _, right = np.linalg.svd(matrix[start : start + block], full_matrices=False)
        rotated = left.T @ step[start : start + block] @ right.T
        assert np.abs(rotated - np.diag(rotated.diagonal())).max() < 1e-3
        assert 0.6 < rotated.diagonal().min() <= rotated.diagonal().max() < 1.25
