import shutil

import keras
import numpy as np
import onnx
import pytest

from offramp.cascade.exits import choose_cuts
from offramp.config.dataset import Augmentation, Source
from offramp.config.preprocess import Preprocess
from offramp.config.training import BUILT_IN, Training
from offramp.graphs.cuts import find_cuts
from offramp.jobs.data.prepare import prepare
from offramp.jobs.models.export_keras import export_keras
from offramp.jobs.models.import_model import import_model
from offramp.jobs.models.train import train
from offramp.models import backend, saving
from offramp.models.loop import fit
from offramp.models.origins import origin
from offramp.stored import read_json
from offramp.zoo import architectures, recipes
from support.nets import fashion


@pytest.mark.parametrize(
    ("name", "side", "filters"),
    [
        ("c2f_a", 32, [64, 64, 128, 128, 192, 192]),
        ("c2f_b", 32, [64] * 2 + [128] * 2 + [256] * 3 + [512] * 3),
        ("c2f_c", 28, [64, 64, 128, 128, 192, 192]),
        ("c2f_d", 32, [64] * 2 + [128] * 2 + [256] * 3 + [512] * 3),
    ],
)
def test_the_c2f_nets_have_the_papers_convolutions(name, side, filters):
    model = architectures.build(name, 0.25, (side, side, 3), 7)
    convolutions = [layer for layer in model.layers if isinstance(layer, keras.layers.Conv2D)]
    assert [4 * layer.filters for layer in convolutions] == filters
    assert (convolutions[0].output.shape[1], model.output_shape) == (32, (None, 7))


@pytest.mark.parametrize(
    ("name", "millions"),
    [
        ("nin", 7.6),
        ("googlenet", 7),
        ("resnet50", 25.6),
        ("squeezenet", 1.3),
        ("mobilenet", 4.2),
        ("simplenet", 5.7),
    ],
)
def test_the_selection_papers_nets_have_their_parameter_counts(name, millions):
    """SimpleNet's is its authors' figure. The others are the selection paper's."""
    build, _ = origin(Training(architecture=name), None, Preprocess(), (224, 224, 3), 1000)
    assert build().count_params() == pytest.approx(millions * 1e6, rel=0.05)


@pytest.mark.long
@pytest.mark.parametrize("name", [*BUILT_IN[4:], "resnet50", "mobilenet"])
def test_every_architecture_trains_exports_and_has_exits(name, tmp_path):
    training = Training(architecture=name, width=1 if name == "resnet50" else 0.25, epochs=1, batch_size=8)
    np.savez(tmp_path / "few.npz", **fashion(16, 16))
    prepare(tmp_path, "few", Source(path=tmp_path / "few.npz"), 0)
    train(tmp_path, tmp_path / "scratch", tmp_path, name, training, Augmentation(), 0)
    export_keras(tmp_path, tmp_path, name, trained=tmp_path)
    import_model(tmp_path, tmp_path, name, None, True, exported=tmp_path, trained=tmp_path)
    assert choose_cuts(find_cuts(onnx.load(tmp_path / "model.onnx")), "auto")


def test_the_papers_recipe_is_rmsprop_with_its_decay():
    optimizer = recipes.paper_optimizer()
    optimizer.iterations.assign(1_000_000)
    assert isinstance(optimizer, keras.optimizers.RMSprop)
    assert float(optimizer.learning_rate) == pytest.approx(0.5e-4)


def trained(scratch, stop_after=None):
    backend.start(0)
    layers = [
        keras.layers.Dense(16),
        keras.layers.BatchNormalization(),
        keras.layers.Dropout(0.2),
        keras.layers.Dense(2),
    ]
    model = keras.Sequential([keras.Input([16]), *layers])
    model.compile(recipes.fast_optimizer(30), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    epochs = iter(range(3))

    def batches(rng):
        if next(epochs) == stop_after:
            raise KeyboardInterrupt
        for x in np.float32(rng.normal(size=(10, 32, 16))):
            yield x, x[:, 0] > 0

    return fit(model, batches, epochs=3, steps=10, seed=0, title="test", scratch=scratch), model.get_weights()


def test_training_learns_and_resumes_to_the_same_weights(tmp_path):
    history, weights = trained(tmp_path / "whole")
    assert history[-1]["loss"] < history[0]["loss"] * 0.8
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path / "cut", stop_after=2)
    resumed_history, resumed = trained(tmp_path / "cut", stop_after=1)
    assert resumed_history == history
    assert all(map(np.array_equal, resumed, weights, strict=True))


def test_a_network_that_fails_to_build_leaves_later_ones_in_float32(monkeypatch):
    monkeypatch.setattr(saving, "training_dtype", lambda: "mixed_bfloat16")
    with pytest.raises(ZeroDivisionError):
        saving.build_for_training(lambda: 1 / 0)
    assert keras.layers.Dense(1).compute_dtype == "float32"


def test_a_net_trains_when_no_held_out_image_has_a_label(net, tmp_path):
    data = shutil.copytree(net.data, tmp_path / "data")
    np.save(data / "val.labels.npy", np.full(len(net.prepared.val), -1))
    training = Training(architecture="lenet5", epochs=1)
    train(tmp_path, tmp_path, data, "net", training, Augmentation(), 0)
    assert list(read_json(tmp_path / "history.json")["curves"]["net"][0]) == ["loss"]
