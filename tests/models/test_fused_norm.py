import keras
import numpy as np
import pytest
import tensorflow as tf

from offramp.models.fused_norm import fuse_normalisation


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-3), ("mixed_bfloat16", 5e-2)])
@pytest.mark.parametrize("frozen", [False, True])
def test_fused_normalisation_trains_to_keras_own_weights(frozen, dtype, tolerance):
    rng, weights = np.random.default_rng(0), []
    x, y = np.float32(rng.normal(1, 2, (32, 8, 8, 3))), np.float32(rng.normal(size=(32, 8, 8, 4)))
    for fused in (False, True):
        keras.utils.set_random_seed(0)
        norm = keras.layers.BatchNormalization(momentum=0.8, trainable=not frozen, dtype=dtype)
        model = keras.Sequential([keras.Input((8, 8, 3)), keras.layers.Conv2D(4, 1, dtype=dtype), norm])
        if fused:
            fuse_normalisation(model)
        model.compile(keras.optimizers.SGD(0.1), "mse")
        for _ in range(3):
            model.train_on_batch(x, y)
        weights.append(np.concatenate([weight.ravel() for weight in model.get_weights()]))
    assert weights[1] == pytest.approx(weights[0], rel=tolerance, abs=tolerance)


def test_training_runs_the_fused_operator_even_in_a_nested_model():
    model = keras.Sequential([keras.Input((8, 8, 3)), keras.Sequential([keras.layers.BatchNormalization()])])
    fuse_normalisation(model)
    graph = tf.function(lambda x: model(x, training=True)).get_concrete_function(tf.zeros((2, 8, 8, 3))).graph
    assert "FusedBatchNormV3" in {op.type for op in graph.get_operations()}
