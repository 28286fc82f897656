import numpy as np
import onnx
from onnx import helper

from offramp.config.preprocess import Preprocess
from offramp.graphs.inference import Runner
from offramp.jobs.models.import_model import import_model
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


def test_a_model_gets_a_new_classifier(net, tmp_path):
    file = pretrained(tmp_path, 128, {"op": "GlobalAveragePool"})
    import_model(tmp_path, net.data, "net", Preprocess(), False, file=file, new_classifier=True)
    assert top1(tmp_path / "model.onnx", net.prepared.test) > 0.6
