import keras
import numpy as np
import pytest

from offramp.zoo.muon import Muon
from offramp.zoo.recipes import FineTuning


def test_each_kernel_steps_along_its_own_momentum():
    """A second gradient of -0.81 / 1.9 times the first, plus a new part, leaves only that part."""
    kernels, optimizer = [keras.Variable(np.zeros((64, 16), np.float32)) for _ in range(2)], Muon(1.0)
    first, new = np.float32(np.random.default_rng(0).normal(size=(2, 2, 64, 16)))
    optimizer.apply(list(map(keras.ops.convert_to_tensor, first)), kernels)
    before = np.array(kernels)
    optimizer.apply(list(map(keras.ops.convert_to_tensor, new / 10 - 0.81 / 1.9 * first)), kernels)
    for step, part in zip(before - np.array(kernels), new, strict=True):
        left, _, right = np.linalg.svd(part, full_matrices=False)
        assert np.corrcoef(step.ravel(), (left @ right).ravel())[0, 1] > 0.97


def test_fine_tuning_moves_new_weights_twenty_times_as_far():
    old, new = (keras.Variable(np.zeros(3, np.float32)) for _ in range(2))
    FineTuning(10, [new]).apply([keras.ops.ones(3)] * 2, [old, new])
    assert new.numpy() / old.numpy() == pytest.approx(20)
