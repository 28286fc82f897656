import re
import shutil

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf
from keras import layers

from offramp.cascade.exits import choose_cuts
from offramp.config.coarse import Heads, Joint
from offramp.config.dataset import Augmentation
from offramp.config.preprocess import Preprocess
from offramp.config.training import APPLICATIONS, Training
from offramp.errors import OfframpError
from offramp.graphs.cuts import find_cuts
from offramp.graphs.edit import Builder, float_tensor
from offramp.graphs.inference import Runner
from offramp.importers.preprocessing import add_preprocessing
from offramp.jobs.levels.make_levels import make_levels
from offramp.jobs.levels.train_heads import gain_test, train_heads
from offramp.jobs.models.export_keras import export_keras
from offramp.jobs.models.import_model import import_model
from offramp.jobs.models.train import train
from offramp.models.export import to_onnx
from offramp.models.feeding import preprocessed
from offramp.models.taps import Taps
from offramp.stored import read_json
from offramp.zoo import applications

FUNCTION = """
import keras

class Halved(keras.layers.Layer):
    def call(self, x):
        return x / 2

def build(input_shape, classes):
    steps = [keras.layers.Conv2D(16, 3, 2, activation="relu"), Halved(), keras.layers.Flatten()]
    return keras.Sequential([keras.Input(input_shape), *steps, keras.layers.Dense(classes, "softmax")])
"""


def nested_net(outputs=3):
    """A residual body inside a Sequential, as transfer-learning guides write it."""
    keras.utils.set_random_seed(0)
    image = keras.Input([28, 28, 1])
    x = layers.Conv2D(8, 3, 2, activation="relu")(image)
    for _ in range(3):
        x = layers.ReLU()(x + layers.BatchNormalization()(layers.Conv2D(8, 3, padding="same")(x)))
    body = keras.Model(image, layers.MaxPooling2D()(x))
    return keras.Sequential(
        [keras.Input([28, 28, 1]), body, layers.Flatten(), layers.Dense(outputs, "softmax")]
    )


def built(net, folder, training, function=None, **options):
    """Train, export and import, and return the top-1 of the result."""
    train(folder, folder / "scratch", net.data, "net", Training(**training), Augmentation(), 0, **options)
    export_keras(folder, net.data, "net", trained=folder, function=function)
    import_model(folder, net.data, "net", None, True, exported=folder, trained=folder)
    test = net.prepared.test
    return (Runner(onnx.load(folder / "model.onnx"))(test.images)[0].argmax(axis=1) == test.labels).mean()


@pytest.mark.parametrize("file", ["net.keras", "net.h5", "saved"])
def test_a_tensorflow_file_exports_with_its_answers(net, tmp_path, file):
    steps = [
        layers.Rescaling(1 / 255),
        layers.DepthwiseConv2D(3, 2),
        layers.Flatten(),
        layers.Dense(10, "softmax"),
    ]
    model = keras.Sequential([keras.Input([28, 28, 1]), *steps])
    (model.export if file == "saved" else model.save)(tmp_path / file)
    export_keras(tmp_path, net.data, "net", file=tmp_path / file)
    images = np.float32(net.prepared.test.images[:8])
    actual = Runner(onnx.load(tmp_path / "model.onnx"))(images)[0]
    assert actual == pytest.approx(model(images).numpy(), abs=1e-5)


@pytest.mark.parametrize("file", ["net.keras", "net.h5"])
def test_code_in_a_keras_file_is_never_run(net, tmp_path, file):
    keras.Sequential([keras.Input([28, 28, 1]), layers.Lambda(lambda x: 2 * x)]).save(tmp_path / file)
    with pytest.raises(OfframpError, match="without running code"):
        export_keras(tmp_path, net.data, "net", file=tmp_path / file)


@pytest.mark.parametrize("op", ["WriteFile", "SaveV2"])
def test_a_saved_model_that_writes_files_is_refused(net, tmp_path, op):
    @tf.function(input_signature=[tf.TensorSpec([1, 28, 28, 1])])
    def serve(x):
        if op == "WriteFile":
            tf.io.write_file(str(tmp_path / "written"), "x")
        else:
            tf.raw_ops.SaveV2(
                prefix=str(tmp_path / "written"), tensor_names=["x"], shape_and_slices=[""], tensors=[x]
            )
        return x

    tf.saved_model.save(tf.Module(), tmp_path / "saved", serve)
    with pytest.raises(OfframpError, match=f"{op} operation can act outside"):
        export_keras(tmp_path, net.data, "net", file=tmp_path / "saved")
    assert not list(tmp_path.glob("written*"))


def test_a_users_function_trains_with_its_own_layers_and_preprocessing(net, tmp_path):
    (tmp_path / "mine.py").write_text(FUNCTION)
    function = f"{tmp_path}/mine.py:build"
    training = {"architecture": function, "epochs": 2, "batch_size": 32}
    assert built(net, tmp_path, training, function, preprocess=Preprocess(resize=20, crop=18, mean=0.3)) > 0.5
    with pytest.raises(OfframpError, match=r"(?s)absent\(input_shape, classes\) in .* failed"):
        built(net, tmp_path, {"architecture": f"{tmp_path}/mine.py:absent"})


def test_a_file_is_fine_tuned_to_new_classes_together_with_heads(net, tmp_path):
    (before := nested_net()).save(tmp_path / "given.keras")
    joint = Joint(exits="auto", kind="conv", hidden=16)
    assert built(net, tmp_path, {"epochs": 1}, file=tmp_path / "given.keras", joint=joint) > 0.7
    after = keras.saving.load_model(tmp_path / "model")
    moved = np.abs(after.get_weights()[0] - before.get_weights()[0]).max()
    assert 0 < moved < 0.01


def test_joint_heads_sit_where_the_exported_graph_is_cut(net):
    model, images = nested_net(), np.float32(net.prepared.test.images[:4])
    taps, graph = Taps(model), to_onnx(model, images, "net")
    ours, theirs = choose_cuts(taps._cuts, "auto"), choose_cuts(find_cuts(graph), "auto")
    assert len(ours) == 2
    tapped = Builder("")
    tapped.include(graph, "", {})
    values = Runner(tapped.model(graph.graph.input, [cut.tensor for cut in theirs], 13))(images)
    for cut, value in zip(ours, values, strict=True):
        expected = keras.Model(taps.image, taps._tensors[cut.tensor])(images).numpy()
        assert np.sort(value, None) == pytest.approx(np.sort(expected, None), abs=1e-2)


FAMILIES = {
    "mobilenet": "MobileNet",
    "mobilenet_v2": "MobileNetV2",
    "mobilenet_v3": "MobileNetV3.+",
    "nasnet": "NASNet.+",
    "resnet": r"ResNet\d+",
    "resnet_v2": r"ResNet\d+V2",
    "densenet": "DenseNet.+",
    "efficientnet": "EfficientNetB.",
    "efficientnet_v2": "EfficientNetV2.+",
    "convnext": "ConvNeXt.+",
    "inception_v3": "InceptionV3",
    "inception_resnet_v2": "InceptionResNetV2",
    "xception": "Xception",
    "vgg16": "VGG16",
    "vgg19": "VGG19",
}


@pytest.mark.parametrize("name", APPLICATIONS)
def test_every_listed_application_is_normalised_as_keras_says(name):
    images = np.random.default_rng(0).integers(0, 256, (1, 2, 2, 3), np.uint8)
    (module,) = (module for module, members in FAMILIES.items() if re.fullmatch(members, name))
    expected = getattr(keras.applications, module).preprocess_input(np.float32(images))
    how = Preprocess(**applications.normalisation(name))
    assert preprocessed(images, how, (2, 2, 3)) == pytest.approx(expected, abs=1e-3)


@pytest.mark.long
def test_an_application_starts_from_its_weights_file(net, tmp_path):
    body = keras.applications.MobileNet((32, 32, 3), 0.25, include_top=False, weights=None)
    body.save_weights(tmp_path / "start.weights.h5")
    training = {"architecture": "keras.applications.mobilenet", "width": 0.25, "epochs": 1}
    built(
        net, tmp_path, training | {"weights": tmp_path / "start.weights.h5"}, preprocess=Preprocess(resize=32)
    )
    first = keras.saving.load_model(tmp_path / "model").get_weights()[0]
    assert first == pytest.approx(body.get_weights()[0], abs=0.01)


@pytest.mark.parametrize(
    ("channels", "how"),
    [
        (
            (3, 3),
            {"resize": [20, 24], "crop": 16, "channels": "bgr", "mean": [0.1, 0.2, 0.3], "std": [0.5, 1, 2]},
        ),
        ((3, 1), {"resize": [13, 17], "antialias": True, "mean": 0.5}),
        ((1, 3), {"crop": [9, 12], "std": [0.5, 1, 2]}),
    ],
)
def test_training_sees_the_pixels_that_a_bundle_computes(channels, how):
    images = np.random.default_rng(0).integers(0, 256, (2, 40, 60, channels[0]), np.uint8)
    graph, how, shape = Builder("p"), Preprocess(**how), (0, 0, channels[1])
    last = add_preprocessing(graph, how, images.shape[1:], shape)
    compiled = Runner(graph.model([float_tensor("pixels", (1, *images.shape[1:]))], [last], 18))(images)[0]
    assert preprocessed(images, how, shape) == pytest.approx(compiled.transpose(0, 2, 3, 1), abs=2e-3)


def test_the_gain_test_by_hand():
    assert gain_test(cost=2, next_cost=5, reaching=0.5, going_on=0.125) == {
        "saved_macs": 1.125,
        "spent_macs": 0.25,
    }


def conditional_stages(net, folder, features):
    heads = Heads(kind="linear", steps=150, conditional={"threshold": 0.5})
    train_heads(folder, folder, net.data, features, "net", heads, "quick", 0)
    return read_json(folder / "history.json")["stages"]


def test_conditional_heads_learn_from_what_reaches_them(net, tmp_path):
    first, second = conditional_stages(net, tmp_path, net.root / "features")
    assert first["reaching"] == 1 > first["going_on"] == second["reaching"] > second["going_on"]


def test_a_conditional_head_must_pay(net, tmp_path):
    """Blank features stop no image at the first head, so it saves nothing."""
    features = shutil.copytree(net.root / "features", tmp_path / "features")
    np.save(features / "features1.npy", np.zeros_like(np.load(features / "features1.npy")))
    first, second = conditional_stages(net, tmp_path, features)
    assert (first["kept"], second["kept"], second["reaching"]) == (False, True, 1)
    make_levels(tmp_path, net.data, net.model, "net", "fp32", [], features, tmp_path)
    levels = read_json(tmp_path / "levels.json")["levels"]
    assert [(level["name"], level["depth"]) for level in levels] == [("net/exit2", 0), ("net", 1)]
