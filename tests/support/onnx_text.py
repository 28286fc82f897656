"""Small graphs in ONNX's text syntax, around one classifier whose answers NumPy can work out."""

import numpy as np
from onnx import numpy_helper, parser

_RNG = np.random.default_rng(0)
IMAGES = _RNG.integers(0, 256, (12, 8, 8, 3), np.uint8) // _RNG.integers(1, 5, (12, 1, 1, 3), np.uint8)
# Float16 holds these exactly.
KERNEL, DENSE = (
    np.float32(_RNG.integers(-40, 40, (6, 3, 1, 1)) / 8),
    np.float32(_RNG.integers(-9, 9, (6, 4)) / 8),
)
FEATURES = np.maximum(IMAGES / 255 @ KERNEL[..., 0, 0].T, 0).mean(axis=(1, 2))
SCORES = FEATURES @ DENSE
BODY = """
    c = Conv <kernel_shape = [1, 1]> (x, k)
    r = Relu (c)
    g = GlobalAveragePool (r)
    f = Flatten (g)
    s = MatMul (f, w)
"""


def parsed(body, outputs="float[1, 4] s", inputs="float[1, 3, 8, 8] x", opset=17, **constants):
    imports = f'"": {opset}, "ai.onnx.ml": 1, "vendor": 1'
    model = parser.parse_model(
        f"<ir_version: 10, opset_import: [{imports}]> net ({inputs}) => ({outputs}) {{{body}}}"
    )
    for name, value in ({"k": KERNEL, "w": DENSE} | constants).items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return model
