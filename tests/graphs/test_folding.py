import numpy as np
import pytest
from onnx import helper, numpy_helper

from offramp.graphs.edit import PIXELS, Builder, float_tensor
from offramp.graphs.folding import by_rows, folded
from offramp.graphs.inference import Runner
from support import nets


def shortcut(starts=(0, 0), ends=(99, 99), axes=(2, 3), steps=(2, 2), pads=(0, 2, 0, 0, 0, 3, 0, 0), fill=0):
    nodes = [
        helper.make_node("Slice", ["input", "starts", "ends", "axes", "steps"], ["picked"]),
        helper.make_node("Pad", ["picked", "pads", "fill"], ["out"]),
    ]
    model = nets.graph(nodes, {"fill": fill}, [1, 4, 7, 8], "out")
    integers = {"starts": starts, "ends": ends, "axes": axes, "steps": steps, "pads": pads}
    model.graph.initializer.extend(numpy_helper.from_array(np.int64(v), k) for k, v in integers.items())
    return model


@pytest.mark.parametrize(
    ("settings", "convolved"),
    [
        ({}, True),
        ({"axes": (-1, -2), "steps": (3, 1)}, True),
        ({"pads": (0, 0, 0, 0, 0, 4, 0, 0)}, True),
        ({"starts": (0, 1)}, False),
        ({"ends": (4, 99)}, False),
        ({"axes": (1, 2)}, False),
        ({"pads": (0, 2, 1, 0, 0, 2, 0, 0)}, False),
        ({"fill": 1}, False),
    ],
)
def test_a_padded_shortcut_becomes_a_convolution_only_where_that_is_the_same(settings, convolved):
    model, x = shortcut(**settings), np.random.default_rng(0).normal(size=(2, 4, 7, 8)).astype(np.float32)
    result = folded(model)
    assert [node.op_type for node in result.graph.node] == (["Conv"] if convolved else ["Slice", "Pad"])
    np.testing.assert_array_equal(nets.run(result, x), nets.run(model, x))


@pytest.mark.parametrize(
    ("image", "constant", "widened"),
    [
        ((3, 5, 6), (1, 3, 1, 1), (1, 3, 1, 6)),
        ((5, 6, 3), (3,), (1, 1, 6, 3)),
        ((3, 5, 6), (), ()),
        ((1, 5, 6), (), (1, 1, 1, 1)),
        ((3, 5, 6), (2, 3, 1, 1), (2, 3, 1, 1)),
    ],
)
def test_a_constant_for_each_colour_is_widened_to_a_row(image, constant, widened):
    rng = np.random.default_rng(0)
    node = helper.make_node("Sub", ["input", "mean"], ["out"])
    model = nets.graph([node], {"mean": rng.normal(size=constant)}, [1, *image], "out")
    result, x = by_rows(model), np.float32(rng.normal(size=(2, *image)))
    assert [tuple(tensor.dims) for tensor in result.graph.initializer] == [widened]
    np.testing.assert_array_equal(nets.run(result, x), nets.run(model, x))


def test_dense_normalisation_folds_into_one_operator():
    rng = np.random.default_rng(0)
    steps = [
        ("MatMul", ["input", "w"], ["a"]),
        ("Mul", ["scale", "a"], ["b"]),
        ("Add", ["b", "shift"], ["c"]),
    ]
    constants = {"w": rng.normal(size=(6, 4)), "scale": rng.normal(size=4), "shift": rng.normal(size=(1, 4))}
    result = folded(nets.graph([helper.make_node(*step) for step in steps], constants, [1, 6], "c"))
    x = np.float32(rng.normal(size=(5, 6)))
    assert [node.op_type for node in result.graph.node] == ["Gemm"]
    assert nets.run(result, x) == pytest.approx(
        x @ constants["w"] * constants["scale"] + constants["shift"], abs=1e-5
    )


@pytest.mark.parametrize(
    ("order", "settings", "left"),
    [
        (["Gemm", "BatchNormalization"], {"transB": 1}, 1),
        (["BatchNormalization", "Gemm"], {"transB": 1}, 1),
        (["BatchNormalization", "Gemm", "BatchNormalization"], {"transB": 1}, 1),
        (["Gemm", "BatchNormalization"], {}, 2),
        (["Gemm", "BatchNormalization"], {"transB": 1, "beta": 2.0}, 2),
    ],
)
def test_a_batch_normalisation_joins_the_dense_layer_beside_it(order, settings, left):
    graph, x, rng = Builder(""), PIXELS, np.random.default_rng(0)
    for op in order:
        shapes, own = ([(5, 5), 5], settings) if op == "Gemm" else ([5] * 4, {"epsilon": 0.1})
        x = graph.add(op, x, *(graph.constant(rng.random(shape)) for shape in shapes), **own)
    model, images = graph.model([float_tensor(PIXELS, (1, 5))], [x], 13), rng.normal(size=(3, 5))
    result = folded(model)
    assert len(result.graph.node) == left
    np.testing.assert_allclose(Runner(result)(images), Runner(model)(images), atol=1e-5)
