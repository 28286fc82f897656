import zipfile

import numpy as np
import pytest
import tensorflow as tf

from offramp.errors import OfframpError
from offramp.graphs.inference import Runner
from offramp.runtimes.tflite_file import TfliteFile, plain
from offramp.sources.convert import Origin, converted
from support import nets

RNG = np.random.default_rng(0)
KERNEL, WEIGHTS = np.float32(RNG.normal(size=(3, 3, 3, 64))), np.float32(RNG.normal(size=(64, 3)) / 5)


def net(images):
    maps = tf.nn.conv2d(images, KERNEL, 2, "SAME")
    # The converter makes one HARD_SWISH of this, as in MobileNetV3.
    features = tf.reduce_mean(maps * tf.nn.relu6(maps + 3) * (1 / 6), [1, 2], keepdims=True)
    # It also drops this reshape, and gives the dense layer four axes.
    return tf.nn.softmax(tf.reshape(tf.nn.tanh(features), [1, 64]) @ WEIGHTS + [1, 0, -1])


def saved(file, optimised=False, types=()):
    function = tf.function(net).get_concrete_function(tf.TensorSpec((1, 8, 8, 3)))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
    converter.optimizations = [tf.lite.Optimize.DEFAULT] * optimised
    converter.target_spec.supported_types = types
    file.write_bytes(converter.convert())
    return file


@pytest.mark.parametrize("half", [False, True])
def test_a_float_file_answers_as_its_net_and_brings_its_labels(half, tmp_path):
    file = saved(tmp_path / "net.tflite", half, [tf.float16] * half)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "rock\npaper\nscissors\n")
    source, images = converted(Origin(file)), RNG.random((4, 8, 8, 3), np.float32)
    expected = np.concatenate([net(image[None]) for image in images])
    np.testing.assert_allclose(nets.run(source.model, images), expected, atol=2e-3)
    assert source.classes == ["rock", "paper", "scissors"]


def test_a_quantised_or_damaged_file_is_refused(tmp_path):
    file = saved(tmp_path / "net.tflite", optimised=True)
    with pytest.raises(OfframpError, match="already quantised"):
        converted(Origin(file))
    for content in (b"", b"no model at all", file.read_bytes()[:200]):
        file.write_bytes(content)
        with pytest.raises(OfframpError, match=r"not a valid \.tflite file"):
            converted(Origin(file))


@pytest.mark.parametrize(("low", "operator"), [(0, "RELU_0_TO_1"), (-1, "RELU_N1_TO_1")])
def test_an_operator_that_clips_is_converted(tmp_path, low, operator):
    file = TfliteFile()
    given, clipped = (file.tensor((1, 2, 2, 3), plain(4)) for _ in range(2))
    file.add(operator, [given], clipped)
    (tmp_path / "net.tflite").write_bytes(file.packed({"image": given}, {"scores": clipped}))
    images = np.random.default_rng(0).normal(size=(4, 2, 2, 3))
    model = converted(Origin(tmp_path / "net.tflite", None)).model
    np.testing.assert_allclose(Runner(model)(images)[0], images.clip(low, 1), atol=1e-6)
