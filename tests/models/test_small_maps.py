from itertools import product

import keras
import numpy as np
import tensorflow as tf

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


def test_only_a_map_smaller_than_the_kernel_is_padded_first_even_in_a_nested_model():
    steps = [keras.layers.Conv2D(4, 3, 2, padding="same") for _ in range(2)]
    model = keras.Sequential([keras.Input((4, 4, 3)), keras.Sequential(steps)])
    pad_small_maps(model)
    graph = tf.function(lambda x: model(x)).get_concrete_function(tf.zeros((1, 4, 4, 3))).graph
    assert [op.get_attr("padding") for op in graph.get_operations() if op.type == "Conv2D"] == [
        b"SAME",
        b"VALID",
    ]
