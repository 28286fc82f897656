import tempfile

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnxruntime.quantization import QuantType, quantize_static

from offramp.graphs.edit import LOGITS, MIN_OPSET, PIXELS, Builder, float_tensor, tensor_shapes
from offramp.graphs.inference import Runner
from offramp.int8.stems import with_wide_stems
from support.calibration import Feeds


def channels_into_the_wide_stem(width=16, colours=3, kernel=(3, 3), bias=True, **settings):
    """Also check that the rewritten net gives the same numbers."""
    rng, graph = np.random.default_rng(0), Builder("")
    x = graph.add("Transpose", graph.add("Sub", PIXELS, graph.constant(100)), perm=[0, 3, 1, 2])
    weights = rng.normal(size=(6, colours // settings.get("group", 1), *kernel))
    x = graph.add("Conv", x, graph.constant(weights), *[graph.constant(range(6))] * bias, **settings)
    graph.add("Relu", x, output=LOGITS)
    images = rng.integers(256, size=(8, 9, width, colours), dtype=np.uint8)
    model = graph.model([float_tensor(PIXELS, (1, *images.shape[1:]))], [LOGITS], MIN_OPSET)
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        options = {"per_channel": True, "activation_type": QuantType.QUInt8}
        quantize_static(model, file.name, Feeds(images), **options)
        before = onnx.load(file.name)
    after = with_wide_stems(before)
    np.testing.assert_array_equal(Runner(after)(images)[0], Runner(before)(images)[0])
    return tensor_shapes(after)[next(node.input[0] for node in after.graph.node if node.op_type == "Conv")][1]


@pytest.mark.parametrize(
    ("settings", "channels"),
    [
        ({"pads": [1] * 4}, 12),
        ({"pads": [1] * 4, "colours": 1, "bias": False}, 4),
        ({"pads": [0, 0, 1, 1], "strides": [2, 2]}, 12),
        ({"pads": [1] * 4, "strides": [2, 2], "kernel": (4, 4)}, 12),
        ({"pads": [3] * 4, "strides": [2, 2], "kernel": (7, 7)}, 12),
        ({"pads": [1] * 4, "width": 18}, 3),
        ({"pads": [1] * 4, "group": 3}, 3),
        ({"pads": [2] * 4, "dilations": [2, 2]}, 3),
        ({"auto_pad": "SAME_UPPER", "strides": [2, 2], "kernel": (4, 4)}, 3),
        ({}, 3),
    ],
)
def test_the_usual_stems_are_widened_and_the_others_are_left(settings, channels):
    assert channels_into_the_wide_stem(**settings) == channels


@given(st.integers(1, 7), st.integers(1, 4), st.integers(1, 3), st.sampled_from([1, 3]), st.data())
def test_a_stem_that_keeps_the_images_extent_is_widened_at_any_size_and_padding(
    size, across, down, colours, data
):
    left = data.draw(st.integers(0, size - 1))
    settings = {"pads": [1, left, 0, size - 1 - left], "strides": [down, across], "kernel": (2, size)}
    assert channels_into_the_wide_stem(12, colours, **settings) == colours * (1 if across == 3 else 4)
