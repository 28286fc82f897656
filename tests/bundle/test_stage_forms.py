import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from offramp.bundle.opsets import at_oldest_opset
from offramp.graphs.edit import opset_of
from offramp.graphs.for_opencv import for_opencv
from support import nets
from support.onnx_text import IMAGES, parsed

PIXELS = np.float32(IMAGES.transpose(0, 3, 1, 2)) / 255
CONSTANTS = {
    "k": np.float32(np.random.default_rng(0).normal(0, 6, (3, 3, 1, 1))),
    "axes": [-1, -2],
    "sides": [2, 3],
    "sizes": [1, 3, 5, 6],
    "pads": [0, 0, 1, 1, 0, 0, 1, 1],
    "zero": np.float32(0),
    "six": np.float32(6),
    "low": np.float32(-6),
}
IN_OPENCV = """
import sys, cv2, numpy
for file in sys.argv[2:]:
    net = cv2.dnn.readNetFromONNX(file)
    net.setInput(numpy.load(sys.argv[1]))
    numpy.save(file, net.forward())
"""


def after_a_convolution(body):
    model = parsed("c = Conv <kernel_shape = [1, 1]> (x, k) " + body, "float[] y", opset=21, **CONSTANTS)
    del model.opset_import[1:]
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return onnx.shape_inference.infer_shapes(model)


@pytest.mark.parametrize(
    ("body", "opset"),
    [
        ("y = ReduceMean <noop_with_empty_axes = 0> (c, axes)", 13),
        ("a = Constant <value = int64[1] {1}> () y = ReduceMax (c, a)", 13),
        ("y = AveragePool <kernel_shape = [2, 2], dilations = [1, 1]> (c)", 13),
        ("y = AveragePool <kernel_shape = [2, 2], dilations = [2, 2]> (c)", 19),
        ("y = HardSwish (c)", 14),
        ("b = Cast <to = 2> (x) d = Add (b, b) y = Cast <to = 1> (d)", 14),
        ('y = Resize <mode = "linear", antialias = 0> (c, , , sizes)', 13),
        ('y = Resize <mode = "linear", antialias = 1> (c, , , sizes)', 18),
        ('y = Pad <mode = "wrap"> (c, pads)', 19),
        ("y = Gelu (c)", 20),
    ],
)
def test_a_graph_keeps_its_results_in_the_oldest_opset_that_has_its_operators(body, opset):
    older = at_oldest_opset(model := after_a_convolution(body))
    onnx.checker.check_model(older, full_check=True)
    assert opset_of(older) == opset
    assert nets.run(older, PIXELS) == pytest.approx(nets.run(model, PIXELS), abs=1e-5)


@pytest.mark.parametrize("python", [sys.executable, "/usr/bin/python3"])
def test_opencv_computes_the_operators_of_mobilenets(tmp_path, python):
    if not Path(python).exists() or subprocess.run([python, "-c", "import cv2"]).returncode:
        pytest.skip("needs the system's OpenCV: apt install python3-opencv")
    bodies = [
        "m = ReduceMean (c, axes) g = HardSigmoid <alpha = 0.16666667, beta = 0.5> (m) y = Mul (c, g)",
        "y = HardSwish (c)",
        "y = Conv (c, k)",
        "y = Clip (c, zero, six)",
        "y = Clip (c, low, six)",
        "g = GlobalAveragePool (c) y = Squeeze (g, sides)",
        'y = Resize <mode = "linear"> (c, , , sizes)',
    ]
    models = {tmp_path / f"{at}.onnx": after_a_convolution(body) for at, body in enumerate(bodies)}
    for file, model in models.items():
        onnx.save(for_opencv(at_oldest_opset(model)), file)
    np.save(tmp_path / "x.npy", PIXELS[:1])
    subprocess.run([python, "-c", IN_OPENCV, tmp_path / "x.npy", *models], check=True)
    for file, model in models.items():
        assert np.load(f"{file}.npy") == pytest.approx(nets.run(model, PIXELS[:1]), abs=1e-4)
