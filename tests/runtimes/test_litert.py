import cv2
import numpy as np
import onnx
import pytest
from ai_edge_litert.interpreter import Interpreter
from hypothesis import given
from hypothesis import strategies as st

from offramp.errors import Unsupported
from offramp.graphs.edit import LOGITS, MIN_OPSET, PIXELS, Builder, float_tensor
from offramp.graphs.inference import Runner, relative_error
from offramp.int8.quantiser import quantised
from offramp.runtimes.onnx2tf import find_python
from offramp.runtimes.tflite_operators import OPERATORS, as_tflite
from support import mobile, nets
from support.bundles import answers, bundle_alone, bundled
from support.onnx_text import IMAGES, parsed
from support.profiles import LEVELS, profiled

RNG = np.random.default_rng(0)
CONSTANTS = {
    "k": np.float32(RNG.normal(0, 0.02, (4, 3, 1, 1))),
    "each": np.float32(RNG.uniform(0.5, 2, 4)),
    "by_channel": np.float32(RNG.uniform(0.5, 2, (4, 1, 1))),
    "dense": np.float32(RNG.normal(size=(4, 5))),
    "square": np.float32(RNG.normal(size=(8, 8))),
    "half": np.float32(0.5),
    "zero": np.float32(0),
    "six": np.float32(6),
    "sides": [2, 3],
    "starts": [1, -5],
    "ends": [99, -1],
    "steps": [2, 1],
    "rows": [1, 2, -1],
    "sizes": [1, 4, 5, 11],
    "pads": [0, 1, 2, 0, 0, 0, 1, 3],
}


def after_a_convolution(body, last="Flatten"):
    start = "x = Transpose <perm = [0, 3, 1, 2]> (pixels) c = Conv (x, k)"
    model = parsed(
        f"{start} {body} logits = {last} (y)", "float[] logits", "float[1, 8, 8, 3] pixels", **CONSTANTS
    )
    del model.opset_import[1:]
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return onnx.shape_inference.infer_shapes(model)


def in_litert(model, images):
    interpreter = Interpreter(model_content=as_tflite(model))
    interpreter.allocate_tensors()
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    rows = []
    for image in images:
        interpreter.set_tensor(source["index"], np.float32(image[None]))
        interpreter.invoke()
        rows.append(interpreter.get_tensor(result["index"]))
    return np.concatenate(rows)


@pytest.mark.parametrize(
    "body",
    [
        *(f"y = {name} (c)" for name in ("Relu", "Tanh", "Neg", "Sigmoid", "HardSwish", "HardSigmoid")),
        *(f"y = {name} (by_channel, c)" for name in ("Add", "Sub", "Mul", "Max", "Min")),
        "a = Abs (c) b = Sqrt (a) y = Div (b, by_channel)",
        "y = Clip (c, zero, six)",
        "y = Clip (c, , half)",
        "y = BatchNormalization (c, each, each, each, each)",
        "g = GlobalAveragePool (c) y = Mul (c, g)",
        "g = GlobalMaxPool (c) f = Squeeze (g, sides) y = MatMul (f, dense)",
        "g = ReduceMean <axes = [-1, 2], keepdims = 0> (c) y = Gemm (g, dense, half)",
        "y = ReduceMax <axes = [1]> (c)",
        "y = MatMul (c, square)",
        "y = MatMul (square, c)",
        "t = Transpose <perm = [0, 1, 3, 2]> (c) y = Add (c, t)",
        "y = Concat <axis = 1> (c, x)",
        "y = Softmax <axis = 1> (c)",
        "y = Slice (c, starts, ends, sides, steps)",
        "y = Reshape (c, rows)",
        "y = Pad (c, pads)",
        "y = Pad (c, pads, half)",
        'y = Resize <mode = "linear"> (c, , , sizes)',
        "y = MaxPool <kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1> (c)",
        "r = Relu (c) y = MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (r)",
        "y = AveragePool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (c)",
        "y = AveragePool <kernel_shape = [3, 3], pads = [1, 1, 1, 1], count_include_pad = 1> (c)",
    ],
)
def test_an_operator_gives_what_onnx_runtime_does(body):
    model = after_a_convolution(body)
    assert in_litert(model, IMAGES[:2]) == pytest.approx(Runner(model)(IMAGES[:2])[0], abs=1e-4)


@given(st.sampled_from(["plain", "depthwise", "grouped", "MaxPool"]), st.data())
def test_a_window_of_any_size_stride_and_padding_gives_what_onnx_runtime_does(kind, data):
    def pair(low, high):
        return [data.draw(st.integers(low, high)) for _ in range(2)]

    graph, kernel, settings = Builder(""), pair(1, 4), {"strides": pair(1, 3)}
    settings["pads"] = [data.draw(st.integers(0, size - 1)) for size in 2 * kernel]
    images = np.random.default_rng(0).normal(size=(1, *pair(7, 10), 4))
    x = graph.add("Transpose", PIXELS, perm=[0, 3, 1, 2])
    if kind == "MaxPool":
        x = graph.add(kind, x, kernel_shape=kernel, **settings)
    else:
        group = {"plain": 1, "grouped": 2, "depthwise": 4}[kind]
        weights = graph.constant(np.random.default_rng(1).normal(size=(8, 4 // group, *kernel)))
        x = graph.add("Conv", x, weights, group=group, dilations=pair(1, 2), **settings)
    graph.add("Flatten", x, output=LOGITS)
    model = graph.model([float_tensor(PIXELS, images.shape)], [LOGITS], MIN_OPSET)
    assert in_litert(model, images) == pytest.approx(Runner(model)(images)[0], abs=1e-4)


def test_an_int8_mobilenet_runs_wholly_on_xnnpack_in_integers():
    images = np.stack([cv2.resize(x, (64, 64)) for x in nets.fashion(64, 1)["x_train"]])[..., None]
    integer = quantised(model := mobile.net(64, channels=1, spread=1), images[:48]).full
    assert (
        relative_error(in_litert(integer.model, images[48:]), Runner(model)(images[48:])[0])
        < 2 * integer.error
    )
    interpreter = Interpreter(model_content=as_tflite(integer.model))
    interpreter.allocate_tensors()
    operators, tensors = interpreter._get_ops_details(), interpreter.get_tensor_details()
    results = [tensors[each["outputs"][0]]["dtype"] for each in operators if "CONV" in each["op_name"]]
    assert results == 26 * [np.int8]
    (delegate,) = (each for each in operators if each["op_name"] == "DELEGATE")
    assert list(delegate["outputs"]) == [interpreter.get_output_details()[0]["index"]]


def test_an_int8_cascade_answers_nearly_as_exact_integer_arithmetic_does(net, tmp_path):
    _, expected = bundled(net, tmp_path, "int8", runtime="litert")
    probabilities, levels = answers(tmp_path, net.prepared.test.images)
    assert np.mean(levels == expected.exits) > 0.95
    assert np.mean(probabilities.argmax(axis=1) == expected.answers) > 0.98


def test_every_level_is_profiled_in_int8(net, tmp_path):
    record = profiled(net, tmp_path, "litert", "int8")
    assert (list(record["costs"]), record["int8_form"]) == (LEVELS, [])


def test_an_operator_that_is_not_written_is_named_in_int8(tmp_path):
    with pytest.raises(Unsupported, match="cannot write its Softplus"):
        bundle_alone(after_a_convolution("y = Softplus (c)"), tmp_path, "litert", "int8")


@pytest.mark.long
def test_onnx2tf_converts_a_float_cascade_whose_later_stages_have_such_an_operator(
    net, tmp_path, monkeypatch
):
    if not find_python():
        pytest.skip("needs python3.12 on PATH")
    monkeypatch.delitem(OPERATORS, "Add")
    _, expected = bundled(net, tmp_path, runtime="litert")
    probabilities, _ = answers(tmp_path, net.prepared.test.images)
    assert probabilities == pytest.approx(expected.probabilities, abs=1e-4)
