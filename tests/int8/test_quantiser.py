import tempfile
from collections import Counter

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.quantization import QuantType, quantize_static

from offramp.cascade.levels import Level
from offramp.graphs.edit import LOGITS, PIXELS, Builder, float_tensor, settings_of
from offramp.graphs.inference import Runner, relative_error
from offramp.int8 import quantiser
from offramp.int8.bias_correction import bias_corrected
from offramp.int8.channels import equalised, padded
from offramp.int8.integer_ops import with_clipped_gates, with_convolved_hard_swish, with_integer_hard_swish
from offramp.int8.quantiser import quantised
from offramp.levels import in_int8
from support import mobile, nets
from support.calibration import Feeds

IMAGES = np.stack([cv2.resize(image, (64, 64)) for image in nets.fashion(160, 1)["x_train"]])[..., None]
SEEN, FRESH = IMAGES[:96], IMAGES[96:]
MODEL = mobile.net(64, channels=1, spread=1)


def error_of(model):
    return relative_error(Runner(model)(FRESH)[0], Runner(MODEL)(FRESH)[0])


def plain_int8(model=MODEL, **options):
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        options |= {"per_channel": True, "activation_type": QuantType.QUInt8}
        quantize_static(onnx.load_from_string(model.SerializeToString()), file.name, Feeds(SEEN), **options)
        return onnx.load(file.name)


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda model: equalised(model, SEEN),
        padded,
        with_clipped_gates,
        lambda model: with_integer_hard_swish(model)[0],
        lambda model: with_convolved_hard_swish(model, [node.output[0] for node in model.graph.node]),
    ],
)
def test_a_rewrite_changes_the_weights_and_keeps_the_results(rewrite):
    changed = rewrite(MODEL)
    assert {t.raw_data for t in changed.graph.initializer} != {t.raw_data for t in MODEL.graph.initializer}
    assert error_of(changed) < 1e-4


def test_depthwise_layers_get_multiples_of_sixteen_channels():
    groups = [settings_of(node).get("group", 1) for node in padded(MODEL).graph.node]
    assert [count for count in groups if count > 1] == [32, 32, 48, 48, 80]


def test_it_is_closer_to_the_float_model_than_onnx_runtimes_own_int8():
    assert error_of(quantised(MODEL, SEEN).full.model) < 0.7 * error_of(plain_int8())


def test_bias_correction_lowers_the_error():
    plain = plain_int8(reduce_range=True)
    assert error_of(bias_corrected(plain, MODEL, SEEN[:32])) < 0.9 * error_of(plain)


def test_a_correction_that_harms_is_left_out(monkeypatch):
    monkeypatch.setattr(quantiser, "bias_corrected", lambda *_: mobile.net(64, channels=1, width=2))
    result = quantised(MODEL, SEEN[:24])
    assert max(error_of(result.full.model), error_of(result.narrow.model)) < 0.2


def test_a_channel_whose_weights_have_died_keeps_its_bias():
    graph, kernel = Builder(""), np.random.default_rng(0).normal(size=(4, 1, 3, 3)) / 255
    kernel[0] *= 1e-12
    x = graph.add("Transpose", PIXELS, perm=[0, 3, 1, 2])
    x = graph.add("Relu", graph.add("Conv", x, graph.constant(kernel), graph.constant([2, 0, 0, 0])))
    x = graph.add("Flatten", graph.add("GlobalAveragePool", x))
    graph.add("Gemm", x, graph.constant(np.eye(4)), output=LOGITS)
    model = graph.model([float_tensor(PIXELS, (1, 64, 64, 1))], [LOGITS], 13)
    corrected = bias_corrected(plain_int8(model), model, SEEN[:32])
    assert Runner(corrected)(FRESH)[0][:, 0] == pytest.approx(2, abs=0.05)


def test_a_mobilenet_stays_in_integers_from_its_first_layer_to_its_last(tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "run.onnx"), 4
    onnxruntime.InferenceSession(quantised(MODEL, SEEN).full.model.SerializeToString(), options)
    counts = Counter(node.op_type for node in onnx.load(tmp_path / "run.onnx").graph.node)
    assert (counts["QuantizeLinear"], counts["DequantizeLinear"], counts["QLinearConv"]) == (1, 1, 26)


@pytest.mark.parametrize(("good_error", "names"), [(1e-6, ["net", "net/fp32"]), (10, ["net"])])
def test_a_net_that_int8_changes_much_gets_a_float_twin(good_error, names, monkeypatch):
    monkeypatch.setattr(in_int8, "GOOD_ERROR", good_error)
    trunks, _, levels, _ = in_int8.in_int8(
        {"net": MODEL}, [Level("net", "net", "whole", "net", 0, 1)], SEEN[:12]
    )
    assert [level.name for level in levels] == list(trunks) == names
    assert [error_of(trunks[name]) == 0 for name in names] == [False, True][: len(names)]
