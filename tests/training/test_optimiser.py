import keras
import numpy as np
import pytest
import torch

from offramp.training.muon import muon_step
from offramp.training.optimiser import optimisers_for
from offramp.training.recipes import from_scratch
from offramp.zoo.muon import Muon

CONVERT = {torch: torch.tensor, keras.ops: keras.ops.convert_to_tensor}


@pytest.mark.parametrize("ops", CONVERT)
@pytest.mark.parametrize(("shape", "block"), [((144, 32), 32), ((32, 144), 32), ((1200, 301), 151)])
def test_each_block_of_a_step_points_as_its_polar_factor_does(shape, block, ops):
    matrix = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    step = np.asarray(muon_step(CONVERT[ops](matrix), ops)) / (0.2 * max(shape) ** 0.5)
    if shape[0] > shape[1]:
        matrix, step = matrix.T, step.T
    for start in range(0, len(matrix), block):
        left, _, right = np.linalg.svd(matrix[start : start + block], full_matrices=False)
        rotated = left.T @ step[start : start + block] @ right.T
        assert np.abs(rotated - np.diag(rotated.diagonal())).max() < 1e-3
        assert 0.6 < rotated.diagonal().min() <= rotated.diagonal().max() < 1.25


def test_a_kernel_moves_in_pytorch_as_it_does_in_keras():
    start, *gradients = np.float32(np.random.default_rng(0).normal(size=(4, 16, 8, 3, 3)))
    ours, theirs = torch.nn.Parameter(torch.tensor(start)), keras.Variable(start.T)
    (_, muon), in_keras = optimisers_for([ours], from_scratch(100)), Muon(0.1, weight_decay=0.1)
    muon.param_groups[0]["lr"] = 0.1
    for gradient in gradients:
        ours.grad = torch.tensor(gradient)
        muon.step()
        in_keras.apply([keras.ops.convert_to_tensor(gradient.T)], [theirs])
    np.testing.assert_allclose(ours.detach(), theirs.numpy().T, atol=1e-4)
    assert abs(theirs.numpy().T - start).mean() > 0.02
