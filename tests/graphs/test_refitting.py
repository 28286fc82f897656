import numpy as np
import onnx
import pytest
from onnx import helper

from offramp.config.preprocess import Preprocess
from offramp.graphs.edit import LOGITS, macs_to
from offramp.graphs.inference import Runner
from offramp.importers.model import import_model
from offramp.levels.copies import shrink
from offramp.linear import fitted_layer
from support import nets


def top1(file, split):
    return (Runner(onnx.load(file))(split.images)[0].argmax(axis=1) == split.labels).mean()


def pretrained(folder, side, pooling):
    """Random filters under a classifier for three other classes."""
    rng, strided = np.random.default_rng(0), {"kernel_shape": [5, 5], "strides": [4, 4], "pads": [2] * 4}
    nodes = [
        helper.make_node("Conv", ["input", "k0"], ["a"], **strided),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("Conv", ["b", "k1"], ["c"], **strided),
        helper.make_node("Relu", ["c"], ["d"]),
        helper.make_node(pooling.pop("op"), ["d"], ["e"], **pooling),
        helper.make_node("Flatten", ["e"], ["f"]),
        helper.make_node("Gemm", ["f", "w"], ["out"], transB=1),
    ]
    shapes = {"k0": (16, 1, 5, 5), "k1": (128, 16, 5, 5), "w": (3, 128)}
    constants = {name: rng.normal(size=shape) / 10 for name, shape in shapes.items()}
    onnx.save(nets.graph(nodes, constants, [1, 1, side, side], "out", [1, 3]), folder / "given.onnx")
    return folder / "given.onnx"


def test_the_fitted_layer_recovers_the_one_that_made_the_labels():
    rng = np.random.default_rng(0)
    features, start, true = (
        rng.normal(3, 2, (20_000, 4)),
        rng.normal(size=(20_000, 3)),
        rng.normal(size=(4, 3)) / 4,
    )
    logits = start + (features - 3) @ true
    weights, bias = fitted_layer(
        features, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), np.float32(start)
    )
    assert np.ptp(start + features @ weights + bias - logits, axis=1).mean() < 0.2


def test_a_model_gets_a_new_classifier_and_then_smaller_copies(net, tmp_path):
    file = pretrained(tmp_path, 128, {"op": "GlobalAveragePool"})
    import_model(tmp_path, net.data, "net", Preprocess(), False, file=file, new_classifier=True)
    shrink(tmp_path, net.data, tmp_path, "net", [0.5, 0.55, 0.95])
    whole, small = (macs_to(onnx.load(tmp_path / name), [LOGITS])[0] for name in ("model.onnx", "64px.onnx"))
    assert [path.name for path in tmp_path.glob("*px.onnx")] == ["64px.onnx"]
    assert small == pytest.approx(whole / 4, rel=0.01)
    assert min(top1(tmp_path / name, net.prepared.test) for name in ("model.onnx", "64px.onnx")) > 0.6


@pytest.mark.parametrize(
    ("side", "pooling"),
    [(64, {"op": "GlobalAveragePool"}), (128, {"op": "AveragePool", "kernel_shape": [8, 8]})],
)
def test_a_small_or_fixed_size_gets_no_copies(side, pooling, net, tmp_path):
    file = pretrained(tmp_path, side, dict(pooling))
    import_model(tmp_path, net.data, "net", Preprocess(), False, file=file, new_classifier=True)
    shrink(tmp_path, net.data, tmp_path, "net", [0.5])
    assert not list(tmp_path.glob("*px.onnx"))
