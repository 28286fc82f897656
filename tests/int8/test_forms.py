import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from offramp.bundle.stages import Library
from offramp.graphs.edit import LOGITS, MIN_OPSET, PIXELS, Builder, float_tensor
from offramp.graphs.inference import Runner, relative_error
from support.bundles import answers, bundled


def trunk(net, precision, *form):
    return Library(net.levels.values(), precision).trunk("net", form)


def logits(net, model):
    return Runner(model)(net.prepared.test.images[:100])[-1]


def integers(model, slot):
    """Return the constants in one input of the dequantising nodes."""
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    names = (node.input[slot] for node in model.graph.node if node.op_type == "DequantizeLinear")
    return [values[name] for name in names if name in values]


def integer_convolution(weights):
    graph = Builder("")
    unit = graph.constant(1), graph.constant(0, np.uint8)
    x = graph.add("DequantizeLinear", graph.add("QuantizeLinear", PIXELS, *unit), *unit)
    scaling = graph.constant(np.ones(len(weights))), graph.constant(np.zeros(len(weights)), np.int8)
    x = graph.add(
        "Conv", x, graph.add("DequantizeLinear", graph.constant(weights, np.int8), *scaling, axis=0)
    )
    coarse = graph.constant(127 * 64), graph.constant(0, np.uint8)
    graph.add("DequantizeLinear", graph.add("QuantizeLinear", x, *coarse), *coarse, output=LOGITS)
    return graph.model([float_tensor(PIXELS, (1, weights.shape[1], 4, 4))], [LOGITS], MIN_OPSET)


def test_the_host_sums_8_bit_products_exactly_on_any_cpu():
    (sums,) = Runner(integer_convolution(np.full((16, 64, 1, 1), 127)))(np.full((1, 64, 4, 4), 255))
    assert (sums == 64 * 127 * 255).all()


def test_7_bit_weights_cannot_saturate(net):
    for form, largest in {(): 127, ("7-bit weights",): 64}.items():
        weights = [values for values in integers(trunk(net, "int8", *form), 0) if values.dtype == np.int8]
        assert max(np.abs(values).max() for values in weights) == largest


def test_signed_activations_are_the_same_numbers(net):
    signed = trunk(net, "int8", "signed activations")
    assert np.uint8 not in {zero.dtype.type for zero in integers(signed, 2)}
    assert relative_error(logits(net, signed), logits(net, trunk(net, "int8"))) < 0.01


def test_symmetric_ranges_have_only_signed_zero_points_of_zero(net):
    zeros = integers(trunk(net, "int8", "symmetric ranges"), 2)
    assert {(zero.dtype.type, zero.any()) for zero in zeros} == {(np.int8, False)}


@pytest.mark.parametrize("rewrite", ["7-bit weights", "symmetric ranges"])
def test_a_form_with_fewer_bits_stays_near_the_float_model(net, rewrite):
    expected = logits(net, trunk(net, "fp32"))
    errors = [relative_error(logits(net, trunk(net, "int8", *form)), expected) for form in ([], [rewrite])]
    assert errors[0] < errors[1] < 4 * errors[0]


@pytest.mark.parametrize(
    "form", [("7-bit weights", "wide stem", "signed activations"), ("symmetric ranges",)]
)
def test_the_one_file_and_the_stages_agree_in_any_form(net, tmp_path, form):
    bundled(net, tmp_path, "int8", form=form)
    onnx.checker.check_model(tmp_path / "cascade.onnx", full_check=True)
    whole, staged = (list(answers(tmp_path, net.prepared.test.images, staged=s)) for s in (False, True))
    assert np.mean(np.abs(whole[0] - staged[0]).max(axis=1) < 0.02) > 0.98
