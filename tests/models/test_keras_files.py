import json

import h5py
import keras
import numpy as np
import pytest
from keras import layers

from offramp.errors import OfframpError
from offramp.graphs.inference import Runner
from offramp.models.export import to_onnx
from offramp.models.files import load_keras
from offramp.models.saving import save
from offramp.models.taps import Taps
from support.onnx_text import DENSE, IMAGES, KERNEL

PIXELS, SHAPE = np.float32(IMAGES), IMAGES.shape[1:]
BOTH_FORMATS = pytest.mark.parametrize("file", ["net.keras", "net.h5"])


def classifier(front, dtype="float32"):
    """Its scores change if the image is flipped."""
    keras.utils.set_random_seed(0)
    image = keras.Input(SHAPE)
    x = layers.Conv2D(2, 3, dtype=dtype)(front(image))
    return keras.Model(image, layers.Dense(4, dtype=dtype)(layers.Flatten()(x)))


def exported(path):
    return Runner(to_onnx(load_keras(path), PIXELS[:2], "it"))(PIXELS)[0]


def same(expected):
    return pytest.approx(np.asarray(expected), abs=1e-4 * float(np.abs(expected).max()))


@BOTH_FORMATS
def test_augmentation_layers_do_nothing(tmp_path, file):
    steps = [
        layers.RandomFlip(),
        layers.RandomRotation(0.2),
        layers.RandomZoom(0.2),
        layers.RandomContrast(0.5),
        layers.SpatialDropout2D(0.5),
    ]
    (model := classifier(keras.Sequential(steps))).save(tmp_path / file)
    (plain := classifier(layers.Identity())).set_weights(model.get_weights())
    assert exported(tmp_path / file) == same(plain(PIXELS))


@pytest.mark.parametrize("family", ["mobilenet_v2", "resnet", "densenet"])
def test_preprocess_input_inside_an_h5_file(tmp_path, family):
    (model := classifier(getattr(keras.applications, family).preprocess_input)).save(tmp_path / "net.h5")
    assert exported(tmp_path / "net.h5") == same(model(PIXELS))


@BOTH_FORMATS
@pytest.mark.parametrize("dtype", ["mixed_float16", "float16"])
def test_a_float16_model_computes_in_float32(tmp_path, file, dtype):
    (model := classifier(layers.Identity(), dtype)).save(tmp_path / file)
    (plain := classifier(layers.Identity())).set_weights(model.get_weights())
    assert exported(tmp_path / file) == same(plain(PIXELS))


@BOTH_FORMATS
def test_a_partly_frozen_body_keeps_its_weights_in_place(tmp_path, file):
    image = keras.Input(SHAPE)
    body = keras.Model(image, layers.Conv2D(3, 1)(layers.Conv2D(3, 1, trainable=False)(image)))
    (model := classifier(body)).save(tmp_path / file)
    assert load_keras(tmp_path / file)(PIXELS).numpy() == same(model(PIXELS))


@BOTH_FORMATS
def test_a_sequential_after_build_with_no_shape(tmp_path, file):
    model = keras.Sequential([keras.Input(SHAPE), layers.Flatten(), layers.Dense(4)])
    model.build()
    model.save(tmp_path / file)
    assert load_keras(tmp_path / file)(PIXELS).numpy() == same(model(PIXELS))


@pytest.mark.parametrize("activation", [None, "sigmoid"])
def test_a_model_with_one_output(tmp_path, activation):
    model = classifier(layers.Rescaling(1 / 255))
    (model := keras.Model(model.input, layers.Dense(1, activation)(model.output))).save(
        tmp_path / "net.keras"
    )
    assert exported(tmp_path / "net.keras") == same(model(PIXELS))


def test_a_normalization_layer_keeps_its_given_moments(tmp_path):
    classifier(layers.Normalization(mean=[1.0, 2, 3], variance=[4.0, 9, 16])).save(tmp_path / "net.keras")
    expected = classifier(layers.Identity())((PIXELS - [1, 2, 3]) / [2, 3, 4])
    assert exported(tmp_path / "net.keras") == same(expected)


def test_gelu_converts():
    model = classifier(keras.Sequential([layers.Rescaling(0.02, -2), layers.Activation("gelu")]))
    assert Runner(to_onnx(model, PIXELS[:2], "it"))(PIXELS)[0] == same(model(PIXELS))


def test_the_scores_need_not_be_the_first_output():
    model = classifier(layers.Identity())
    outputs = [keras.ops.argmax(model.output, 1), model.layers[-2].output, model.output]
    graph = to_onnx(keras.Model(model.input, outputs), PIXELS[:2], "it", classes=4)
    assert Runner(graph)(PIXELS)[0] == same(model(PIXELS))


def test_features_below_a_convolutional_last_layer_are_pooled():
    steps = [layers.Conv2D(6, 3), layers.Conv2D(4, 1), layers.GlobalAveragePooling2D()]
    assert Taps(keras.Sequential([keras.Input(SHAPE), *steps])).features().shape == (None, 6)


def entry(kind, name, call=None, **config):
    return {
        "class_name": kind,
        "name": name,
        "config": {"name": name, **config},
        "inbound_nodes": [call] if call else [],
    }


def functional(name, steps, last_call=0):
    start = entry("InputLayer", f"{name}_in", batch_input_shape=[None, *SHAPE], ragged=False)
    ends = {"input_layers": [[start["name"], 0, 0]], "output_layers": [[steps[-1]["name"], last_call, 0]]}
    return entry("Model", name, layers=[start, *steps], **ends)


def after(name, call=0):
    return [[name, call, 0, {}]]


def write_keras2(path, description, **weights):
    with h5py.File(path, "w") as file:
        file.attrs["model_config"], file.attrs["keras_version"] = json.dumps(description), np.bytes_("2.4.0")
        root = file.create_group("model_weights")
        root.attrs["layer_names"] = list(weights)
        for name, values in weights.items():
            root[f"{name}/0"] = values
            root[name].attrs["weight_names"] = ["0"]
    return path


def graph_operation(op, source, constants, **masks):
    node = {
        "op": op,
        "attr": {"T": {"type": "DT_FLOAT"}} | {f"{key}_mask": {"i": str(at)} for key, at in masks.items()},
    }
    return entry("TensorFlowOpLayer", op, after(source), node_def=node, constants=constants)


REVERSED = {
    "class_name": "__tuple__",
    "items": [{"class_name": "__ellipsis__"}, {"start": None, "stop": None, "step": -1}],
}
FRONTS = {
    "TensorFlow 2.4 on": [
        entry("TFOpLambda", "floats", ["net_in", 0, 0, {"dtype": "float32"}], function="cast"),
        entry(
            "SlicingOpLambda",
            "a",
            ["floats", 0, 0, {"slice_spec": REVERSED}],
            function="__operators__.getitem",
        ),
        entry(
            "TFOpLambda",
            "b",
            ["a", 0, 0, {"bias": [-1.0, -2.0, -3.0], "data_format": "NHWC"}],
            function="nn.bias_add",
        ),
        entry(
            "TFOpLambda",
            "c",
            ["_CONSTANT_VALUE", -1, 0.5, {"y": ["b", 0, 0], "name": None}],
            function="math.multiply",
        ),
    ],
    "earlier": [
        graph_operation(
            "StridedSlice", "net_in", {"1": [0, 0], "2": [0, 0], "3": [1, -1]}, ellipsis=1, begin=2, end=2
        ),
        graph_operation("BiasAdd", "StridedSlice", {"1": [-1.0, -2.0, -3.0]}),
        graph_operation("RealDiv", "BiasAdd", {"1": 2.0}),
    ],
}
CONVOLUTION = {"filters": 6, "kernel_size": [1, 1], "use_bias": False}
WEIGHTS = {"body": KERNEL.transpose(2, 3, 1, 0), "head": DENSE}


@pytest.mark.parametrize("first_call", [0, 1])
@pytest.mark.parametrize("front", FRONTS)
def test_keras_2_with_arithmetic_and_a_nested_body_loads_and_saves_again(tmp_path, front, first_call):
    body = functional("body", [entry("Conv2D", "conv1/conv", after("body_in"), **CONVOLUTION)])
    steps = [
        *FRONTS[front],
        body | {"inbound_nodes": [after(FRONTS[front][-1]["name"])]},
        entry("GlobalAveragePooling2D", "pool", after("body", first_call)),
        entry("Dense", "head", after("pool"), units=4, use_bias=False),
    ]
    path = write_keras2(tmp_path / "net.h5", functional("net", steps), **WEIGHTS)
    expected = ((PIXELS[..., ::-1] - [1, 2, 3]) / 2).mean(axis=(1, 2)) @ KERNEL[..., 0, 0].T @ DENSE
    assert exported(path) == same(expected)
    taps = Taps(load_keras(path))
    save(keras.Model(taps.image, taps.scores), tmp_path / "again", weights_only=False)
    assert load_keras(tmp_path / "again")(PIXELS).numpy() == same(expected)


@pytest.mark.parametrize("since_2_13", [{}, {"module": "keras.src.engine.functional"}])
def test_sequentials_nested_as_teachable_machine_writes_them(tmp_path, since_2_13):
    net = functional("net", [entry("Conv2D", "conv", after("net_in"), **CONVOLUTION)]) | since_2_13
    start = {"class_name": "VarianceScaling", "config": {"scale": 1, "dtype": "float32"}}
    dense = entry(
        "Dense", "dense", units=4, use_bias=False, batch_input_shape=[None, 6], kernel_initializer=start
    )
    parts = [
        entry("Sequential", "body", layers=[net, entry("GlobalAveragePooling2D", "pool")]),
        entry("Sequential", "head", layers=[dense]),
    ]
    path = write_keras2(tmp_path / "net.h5", entry("Sequential", "whole", layers=parts), **WEIGHTS)
    assert exported(path) == same(PIXELS.mean(axis=(1, 2)) @ KERNEL[..., 0, 0].T @ DENSE)


def test_layers_that_changed_in_keras_3_compute_as_in_keras_2(tmp_path):
    steps = [
        entry("RandomCrop", "crop", after("net_in"), height=4, width=4, seed=None),
        entry("SpatialDropout2D", "drop", after("crop"), rate=0.5, noise_shape=None),
        entry("Rescaling", "scale", after("drop"), scale=0.04, offset=-3),
        entry("Activation", "gate", after("scale"), activation="hard_sigmoid"),
    ]
    model = load_keras(write_keras2(tmp_path / "net.h5", functional("net", steps)))
    halved = PIXELS.reshape(-1, 4, 2, 4, 2, 3).mean(axis=(2, 4))
    save(model, tmp_path / "again", weights_only=False)
    for each in (model, load_keras(tmp_path / "again")):
        assert each(PIXELS).numpy() == same(np.clip((halved * 0.04 - 3) / 5 + 0.5, 0, 1))


@BOTH_FORMATS
def test_a_custom_layer_is_named(tmp_path, file):
    class Doubled(layers.Layer):
        def call(self, x):
            return 2 * x

    classifier(Doubled(name="twice")).save(tmp_path / file)
    with pytest.raises(OfframpError, match="twice is a Doubled"):
        load_keras(tmp_path / file)


def test_other_refusals_name_their_causes(tmp_path):
    classifier(layers.Identity()).save_weights(tmp_path / "net.weights.h5")
    (tmp_path / "pointer.h5").write_text("version https://git-lfs")
    erf = entry("TFOpLambda", "erf", ["net_in", 0, 0, {}], function="math.erf")
    write_keras2(tmp_path / "erf.h5", functional("net", [erf]))
    causes = {
        "net.weights.h5": "weights but no model",
        "pointer.h5": "neither a .keras",
        "erf.h5": "math.erf",
    }
    for file, cause in causes.items():
        with pytest.raises(OfframpError, match=cause):
            load_keras(tmp_path / file)
