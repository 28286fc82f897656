import numpy as np
import onnx
import pytest

from offramp.config.dataset import Augmentation
from offramp.graphs.inference import Runner
from offramp.training import loop
from offramp.training.batch_norm import with_batch_norms
from offramp.training.photo_views import photo_views
from offramp.training.recipes import fine_tuning
from support import mobile, nets
from support.projects import configure, offramp

DATA = nets.fashion(640, 500)
TRAIN, TEST = (np.pad(DATA[key], [(0, 0), (2, 2), (2, 2)])[..., None] for key in ("x_train", "x_test"))
LABELS = DATA["y_train"].astype(np.int64)


def trained(scratch, steps, labels=LABELS, teacher=None, fail_at=None):
    calls = []

    def inputs(rows, _):
        calls.append(rows)
        if len(calls) == fail_at:
            raise KeyboardInterrupt
        return np.float32(TRAIN[rows])

    scratch.mkdir(exist_ok=True)
    start = with_batch_norms(mobile.net(32, channels=1), TRAIN[:64])
    examples = loop.Examples(inputs, labels, teacher)
    model, _ = loop.trained(start, examples, fine_tuning(steps, rate=1e-2), 0, "net", scratch)
    return Runner(model)(TEST)[0], len(calls)


def test_a_net_learns_from_labels(tmp_path):
    assert (trained(tmp_path, 80)[0].argmax(axis=1) == DATA["y_test"]).mean() > 0.55


def test_a_net_learns_from_a_teacher_where_labels_say_nothing(tmp_path):
    noise = np.random.default_rng(0).permutation(LABELS)
    logits, _ = trained(tmp_path, 80, noise, teacher=10 * np.eye(10)[LABELS])
    assert (logits.argmax(axis=1) == DATA["y_test"]).mean() > 0.5


def test_training_resumes_after_the_last_whole_epoch_with_the_same_result(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path / "stopped", 40, fail_at=25)
    (resumed, steps), (whole, _) = trained(tmp_path / "stopped", 40), trained(tmp_path / "whole", 40)
    assert steps == 20
    np.testing.assert_array_equal(resumed, whole)


@pytest.mark.parametrize("channels", [1, 3])
def test_without_shift_and_flip_a_view_is_the_image_shrunk(channels):
    images = np.random.default_rng(0).integers(256, size=(2, 64, 96, channels), dtype=np.uint8)
    views = photo_views(images, (32, 48), Augmentation(flip=False, shift=0), np.random.default_rng(0))
    np.testing.assert_allclose(views, images.reshape(2, 32, 2, 48, 2, channels).mean(axis=(2, 4)), atol=0.51)


@pytest.mark.parametrize(("flip", "mirrored"), [(False, 0), (True, 0.5)])
def test_views_differ_and_are_mirrored_only_if_asked(flip, mirrored):
    ramp = np.broadcast_to(np.uint8(2 * np.arange(96))[:, None], (200, 96, 96, 3)).copy()
    views = photo_views(ramp, (32, 32), Augmentation(flip=flip), np.random.default_rng(0))
    slopes = views[:, :, 16:].mean(axis=(1, 2, 3)) - views[:, :, :16].mean(axis=(1, 2, 3))
    assert (slopes < 0).mean() == pytest.approx(mirrored, abs=0.1 * flip)
    assert np.ptp(abs(slopes)) > 30


def test_an_onnx_file_with_epochs_is_trained_whole_and_becomes_the_model(net, tmp_path):
    centred = {"mean": [0.5], "std": [0.5]}
    models = {
        "net": {"file": str(net.root / "net.onnx"), "preprocess": centred, "epochs": 2, "exits": "none"}
    }
    configure(tmp_path, {"datasets": {"set": str(net.root / "data.npz")}, "models": models})
    offramp(tmp_path, "run", "results/models/net/levels/fp32/job.json")
    before, after = (
        onnx.load(tmp_path / "results/models/net" / file)
        for file in ("onnx/model.onnx", "levels/fp32/trunk0.onnx")
    )
    filters = [
        {t.raw_data for t in model.graph.initializer if t.dims[2:] == [3, 3]} for model in (before, after)
    ]
    assert len(filters[1] - filters[0]) == 7
    test = net.prepared.test
    assert (Runner(after)(test.images)[0].argmax(axis=1) == test.labels).mean() > 0.75
