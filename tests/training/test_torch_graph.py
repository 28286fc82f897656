import numpy as np
import pytest
import torch
from onnx import TensorProto

from offramp.errors import Unsupported
from offramp.graphs.edit import LOGITS, PIXELS, Builder, float_tensor
from offramp.graphs.inference import Runner
from offramp.training.batch_norm import renormalised, with_batch_norms
from offramp.training.operators import OPERATORS
from offramp.training.torch_graph import TorchGraph
from support import mobile

RNG = np.random.default_rng(0)
SHAPE = (1, 4, 7, 6)


def floats(*shape):
    return np.float32(RNG.normal(size=shape))


def ints(*values):
    return np.array(values, np.int64)


WINDOW = {"kernel_shape": [3, 3], "strides": [2, 2]}
CASES = [
    *(
        (op, [], {})
        for op in ("Relu", "Sigmoid", "Tanh", "Erf", "Sqrt", "Abs", "Neg", "Exp", "Log", "Identity")
    ),
    *((op, [], {}) for op in ("Reciprocal", "HardSwish", "Softplus", "Mish", "Elu", "LeakyRelu", "Gelu")),
    *((op, [], {}) for op in ("GlobalAveragePool", "GlobalMaxPool", "Flatten", "Softmax", "Transpose")),
    *((op, [floats(4, 1, 1)], {}) for op in ("Add", "Sub", "Mul", "Div", "Max", "Min", "PRelu")),
    *((op, [ints(2, 3)], {"keepdims": 0}) for op in ("ReduceMax", "ReduceMean", "ReduceSum")),
    ("Pow", [np.float32(2)], {}),
    ("MatMul", [floats(6, 3)], {}),
    ("Cast", [], {"to": TensorProto.FLOAT}),
    ("Clip", [np.float32(0), np.float32(0.5)], {}),
    ("Concat", [floats(*SHAPE)], {"axis": 1}),
    ("HardSigmoid", [], {"alpha": 1 / 6}),
    ("Gelu", [], {"approximate": "tanh"}),
    ("Conv", [floats(6, 2, 3, 3), floats(6)], {"group": 2, "pads": [0, 0, 1, 1], "strides": [2, 2]}),
    ("Conv", [floats(5, 4, 3, 3)], {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
    ("Conv", [floats(5, 4, 2, 2)], {"auto_pad": "SAME_LOWER"}),
    ("Conv", [floats(5, *SHAPE[1:]), floats(5)], {}),
    ("Conv", [floats(4, 1, 11, 9)], {"group": 4, "pads": [5, 4, 5, 4], "strides": [2, 2]}),
    ("Conv", [floats(5, 4, 3, 3)], {"dilations": [2, 2], "pads": [2] * 4}),
    ("MaxPool", [], WINDOW | {"pads": [0, 0, 1, 1]}),
    ("MaxPool", [], WINDOW | {"ceil_mode": 1}),
    ("AveragePool", [], WINDOW | {"pads": [1] * 4}),
    ("AveragePool", [], WINDOW | {"pads": [0, 0, 1, 1], "count_include_pad": 1}),
    ("Gather", [np.int64(0)], {"axis": 1}),
    ("LayerNormalization", [floats(6), floats(6)], {}),
    ("Pad", [ints(0, 1, 0, 2, 0, 0, 1, 0)], {}),
    ("Pad", [ints(0, 0, 1, 2, 0, 0, 1, 0)], {"mode": "reflect"}),
    ("Reshape", [ints(0, -1, 3)], {}),
    ("Slice", [ints(1, 0), ints(6, 99), ints(2, 3), ints(2, 1)], {}),
    ("Slice", [ints(-1), ints(-99), ints(1), ints(-1)], {}),
    ("Resize", [floats(0), floats(0), ints(1, 4, 5, 9)], {"mode": "linear"}),
    ("Resize", [floats(0), np.float32([1, 2, 2, 1])], {"mode": "nearest"}),
    ("Split", [ints(4)], {"axis": 1}),
    ("Squeeze", [ints(0)], {}),
    ("Unsqueeze", [ints(1, -1)], {}),
]


@pytest.mark.parametrize(("op", "constants", "attributes"), CASES)
def test_an_operator_gives_what_onnx_runtime_does(op, constants, attributes):
    graph = Builder("")
    x = graph.add(op, PIXELS, *(graph.constant(value, value.dtype) for value in constants), **attributes)
    graph.add("Flatten", x, axis=0, output=LOGITS)
    model, images = graph.model([float_tensor(PIXELS, SHAPE)], [LOGITS], 20), floats(3, *SHAPE[1:])
    result = TorchGraph(model)(torch.from_numpy(images)).detach()
    np.testing.assert_allclose(result, Runner(model)(images)[0], atol=1e-4, rtol=1e-4)


def test_every_operator_has_a_case():
    in_whole_nets = {"Gemm", "QuantizeLinear", "DequantizeLinear", "IsNaN", "Where"}
    assert {op for op, _, _ in CASES} == OPERATORS.keys() - in_whole_nets


def test_an_unknown_operator_is_named():
    graph = Builder("")
    graph.add("LRN", PIXELS, size=3, output=LOGITS)
    with pytest.raises(Unsupported, match="LRN"):
        TorchGraph(graph.model([float_tensor(PIXELS, SHAPE)], [LOGITS], 13))


def test_batch_norms_that_are_put_back_change_nothing_on_the_same_images():
    model, images = mobile.net(64), RNG.integers(256, size=(48, 64, 64, 3), dtype=np.uint8)
    normalised, (expected,) = with_batch_norms(model, images), Runner(model)(images)
    assert sum(node.op_type == "BatchNormalization" for node in normalised.graph.node) == 16
    np.testing.assert_allclose(Runner(normalised)(images)[0], expected, atol=1e-3)
    in_training = TorchGraph(normalised)(torch.tensor(images, dtype=torch.float32)).detach()
    np.testing.assert_allclose(in_training, expected, atol=1e-3)


def test_renormalising_undoes_a_change_of_contrast():
    model, images = mobile.net(64), RNG.integers(256, size=(48, 64, 64, 3))
    faint = (images - [124, 116, 104]) / 4 + [124, 116, 104]
    mended, (expected,) = renormalised(with_batch_norms(model, images), faint), Runner(model)(images)
    before, after = (np.abs(Runner(graph)(faint)[0] - expected).mean() for graph in (model, mended))
    assert after < before / 10
