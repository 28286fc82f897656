import numpy as np
import onnx
import pytest
from onnxruntime import quantization
from scipy.special import expit, softmax

from offramp.config.preprocess import Preprocess
from offramp.errors import OfframpError
from offramp.graphs.inference import Runner
from offramp.importers.last_layer import refitted
from offramp.importers.onnx_file import imported, source_scores
from offramp.importers.onnx_graph import inspect
from support.onnx_text import BODY, DENSE, IMAGES, KERNEL, SCORES, parsed

FROM_GIVEN = "x = Transpose <perm = [0, 3, 1, 2]> (given)"
SQUEEZE = """
    size{0} = Shape <start = -1> ({1})
    single{0} = Equal (size{0}, one)
    out{0} = If (single{0}) <
        then_branch = a () => (float[] y) {{ y = Squeeze ({1}, last) }},
        else_branch = b () => (float[] y) {{ y = Neg ({1}) }}
    >
"""
INDICES = {"one": np.array([1]), "last": np.array([-1])}
FORMS = {
    "named axes": parsed(BODY, "float[n, 4] s", "float[n, c, h, w] x"),
    "named axes, channels last": parsed(FROM_GIVEN + BODY, "float[n, 4] s", "float[n, h, w, c] given"),
    "float16": parsed(
        BODY, "float16[1, 4] s", "float16[1, 3, 8, 8] x", k=np.float16(KERNEL), w=np.float16(DENSE)
    ),
    "float16 weights": parsed(
        "k2 = Cast <to = 1> (half)" + BODY.replace("(x, k)", "(x, k2)"), half=np.float16(KERNEL)
    ),
    "integer weights": parsed(
        "k2 = DequantizeLinear <axis = 0> (q, step)" + BODY.replace("(x, k)", "(x, k2)"),
        q=np.int8(KERNEL * 8),
        step=np.full(6, 1 / 8, np.float32),
    ),
    "features first": parsed(BODY, "float[1, 6] f, float[1, 6, 8, 8] r, float[1, 4] s"),
    "auxiliary first": parsed(
        BODY + "aux_logits = MatMul (f, v)", "float[1, 4] aux_logits, float[1, 4] s", v=-DENSE
    ),
    "confidence first": parsed(BODY + "top = ReduceMax <axes = [1]> (s)", "float[1, 1] top, float[1, 4] s"),
    "only a label": parsed(BODY + "label = ArgMax <axis = 1> (s)", "int64[1, 1] label"),
    "only a ranking": parsed(
        BODY + "top, label = TopK (s, two)", "float[1, 2] top, int64[1, 2] label", two=[2]
    ),
    "a map": parsed(
        BODY + 'p = Softmax (s) m = ai.onnx.ml.ZipMap <classlabels_strings = ["a", "b", "c", "d"]> (p)',
        "seq(map(string, float)) m",
    ),
    "both branches of an If": parsed(
        BODY
        + "minus = Neg (s) tall = Unsqueeze (minus, last)"
        + SQUEEZE.format(1, "tall")
        + SQUEEZE.format(2, "out1"),
        "float[n, 4] out2",
        "float[n, 3, h, w] x",
        **INDICES,
    ),
}


def probabilities(model, classes=None, **how):
    graph = imported(inspect(model, classes), Preprocess(**how), IMAGES, None)
    return softmax(Runner(graph)(IMAGES)[0], axis=1)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_a_graph_gives_its_scores(form):
    assert probabilities(FORMS[form]) == pytest.approx(softmax(SCORES, axis=1), abs=1e-5)


def test_a_uint8_input_takes_the_pixels():
    model = parsed("x = Cast <to = 1> (given)" + BODY, inputs="uint8[1, 3, 8, 8] given", k=KERNEL / 255)
    assert probabilities(model, divide=1) == pytest.approx(softmax(SCORES, axis=1), abs=1e-5)


def test_the_number_of_classes_tells_the_scores_from_another_head():
    model = parsed(BODY + "box = MatMul (f, v)", "float[1, 3] box, float[1, 4] s", v=DENSE[:, :3])
    assert probabilities(model, classes=4) == pytest.approx(softmax(SCORES, axis=1), abs=1e-5)


def test_named_axes_of_a_grey_model():
    assert inspect(parsed(BODY, inputs="float[n, c, h, w] x", k=KERNEL[:, :1])).shape == (0, 0, 1)


@pytest.mark.parametrize(
    ("tail", "output"),
    [
        ("y = Identity (z)", "float[n, 1] y"),
        ("y = Sigmoid (z)", "float[n, 1] y"),
        ("p = Sigmoid (z) y = Squeeze (p, last)", "float[n] y"),
        ("m = Neg (z) p = Sigmoid (m) y = Sub (unit, p)", "float[n, 1] y"),
    ],
)
def test_one_output_is_the_second_of_two_classes(tail, output):
    middle, constants = np.float32(np.median(SCORES[:, 0])), INDICES | {"unit": np.float32(1)}
    body = f"{BODY} z = Sub (s, middle) {tail}"
    model = parsed(body, output, "float[n, 3, 8, 8] x", w=DENSE[:, :1], middle=middle, **constants)
    expected = expit(SCORES[:, 0] - middle)
    assert probabilities(model)[:, 1] == pytest.approx(expected, abs=1e-5)
    assert (source_scores(inspect(model), Preprocess(), IMAGES).argmax(axis=1) == (expected > 0.5)).all()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (parsed(BODY, inputs="float[1, 3, 8, 8] x, float[1] age"), r"2 inputs \(x, age\)"),
        (parsed(BODY, inputs="string[1] x"), "input has type string"),
        (parsed(BODY, inputs="float[n, 5, 8, 8] x"), r"shape \['n', 5, 8, 8\]"),
        (parsed(BODY + "y = vendor.Magic (s)", "float[1, 4] y"), "Magic from vendor"),
        (parsed(BODY + "y = RandomNormalLike (s)", "float[1, 4] y"), "evaluation mode"),
        (parsed(BODY + "y = Softmax (s)", "float[1, 1] y", w=DENSE[:, :1]), "always 1"),
        (
            parsed(
                BODY + SQUEEZE.format(1, "s").replace("Shape <start = -1>", "ArgMax <axis = 1>"),
                "float[1, 4] out1",
                **INDICES,
            ),
            "depends on the image's pixels",
        ),
    ],
)
def test_a_refusal_names_its_cause(model, cause):
    with pytest.raises(OfframpError, match=cause):
        probabilities(model)


@pytest.mark.parametrize("kind", ["QDQ", "QOperator", "dynamic"])
def test_a_quantised_file_is_refused_as_such(tmp_path, kind):
    class Calibration(quantization.CalibrationDataReader):
        def get_next(self):
            return feeds.pop() if feeds else None

    feeds, file, model = [{"x": np.ones((1, 3, 8, 8), np.float32)}], tmp_path / "net.onnx", parsed(BODY)
    del model.opset_import[1:]
    if kind == "dynamic":
        quantization.quantize_dynamic(model, file)
    else:
        quantization.quantize_static(model, file, Calibration(), quantization.QuantFormat[kind])
    with pytest.raises(OfframpError, match="already quantised"):
        inspect(onnx.load(file))


def test_a_convolutional_last_layer_is_refitted_on_the_pooled_map(net):
    body = "c = Conv (x, k) r = Relu (c) m = Conv (r, w) g = GlobalAveragePool (m) s = Flatten (g)"
    kernel = np.float32(np.random.default_rng(0).normal(size=(96, 1, 9, 9)))
    model = parsed(body, inputs="float[1, 1, 28, 28] x", k=kernel, w=np.ones((4, 96, 1, 1), np.float32))
    train, test = net.prepared.train, net.prepared.test
    graph = refitted(imported(inspect(model), Preprocess(), train.images[:4], None), train, 10, keep=False)
    assert (Runner(graph)(test.images)[0].argmax(axis=1) == test.labels).mean() > 0.6
