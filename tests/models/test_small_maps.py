from itertools import product

import keras
import numpy as np

from offramp.models.small_maps import pad_small_maps


def test_padding_first_changes_no_output():
    for sides, size, stride in product([(1, 1), (2, 2), (4, 3), (2, 9)], [2, 3, 5], [1, 2]):
        model = keras.Sequential(
            [keras.Input((*sides, 3)), keras.layers.Conv2D(4, size, stride, padding="same")]
        )
        x = np.random.default_rng(0).normal(size=(2, *sides, 3)).astype(np.float32)
        expected = np.asarray(model(x))
        pad_small_maps(model)
        np.testing.assert_allclose(model(x), expected, atol=1e-5)
