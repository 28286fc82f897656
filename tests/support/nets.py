"""Small real classifiers, built without TensorFlow: fixed random filters under a fitted linear layer."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from offramp.home import HOME


def fashion(train, test):
    with np.load(HOME / "config/data/fashion-sample.npz") as sample:
        counts = {"x_train": train, "y_train": train, "x_test": test, "y_test": test, "classes": None}
        return {key: sample[key][:count] for key, count in counts.items()}


def graph(nodes, constants, shape, output, output_shape=None, opset=13):
    return helper.make_model(
        helper.make_graph(
            nodes,
            "net",
            [helper.make_tensor_value_info("input", TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, output_shape)],
            [numpy_helper.from_array(np.float32(value), name) for name, value in constants.items()],
        ),
        opset_imports=[helper.make_opsetid("", opset)],
        ir_version=7,
    )


def run(model, batch):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return np.concatenate([session.run(None, {session.get_inputs()[0].name: x[None]})[0] for x in batch])


def linear_layer(features, labels):
    x = features.reshape(len(features), -1).astype(np.float64)
    mean = x.mean(axis=0)
    gram = (x - mean).T @ (x - mean)
    weights = 8 * np.linalg.solve(
        gram + 0.1 * gram.diagonal().mean() * np.eye(len(gram)), (x - mean).T @ np.eye(10)[labels]
    )
    nodes = [
        helper.make_node("Flatten", ["features"], ["flat"]),
        helper.make_node("Gemm", ["flat", "w", "b"], ["logits"]),
    ]
    return nodes, {"w": weights, "b": -mean @ weights}


def linear_head(features, labels):
    nodes, constants = linear_layer(features, labels)
    nodes[0].input[0] = "input"
    return graph(nodes, constants, [1, *features.shape[1:]], "logits", [1, 10])


def residual_net(images, labels, width=16, blocks=2, seed=0):
    """Takes [N, 1, H, W] from 0 to 1, as PyTorch would export it."""
    rng, nodes, constants = np.random.default_rng(seed), [], {}

    def add(op, *inputs, **attributes):
        nodes.append(helper.make_node(op, inputs, [f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def conv(x, before):
        name = f"k{len(nodes)}"
        constants[name] = rng.normal(size=(width, before, 3, 3)) / np.sqrt(9 * before)
        constants[f"{name}b"] = rng.normal(size=width) / 10
        return add("Conv", x, name, f"{name}b", pads=[1] * 4, kernel_shape=[3, 3])

    x = add("MaxPool", add("Relu", conv("input", 1)), kernel_shape=[2, 2], strides=[2, 2])
    for _ in range(blocks):
        x = add("Relu", add("Add", x, conv(add("Relu", conv(x, width)), width)))
    nodes.append(helper.make_node("AveragePool", [x], ["features"], kernel_shape=[2, 2], strides=[2, 2]))
    shape = ["batch", 1, *images.shape[1:3]]
    features = run(graph(nodes, constants, shape, "features"), np.float32(images[:, None]) / 255)
    last, fitted = linear_layer(features, labels)
    model = graph(nodes + last, constants | fitted, shape, "logits", ["batch", 10])
    onnx.checker.check_model(model)
    return model
