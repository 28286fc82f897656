import hashlib
import logging
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import onnx
import pytest
from safetensors.numpy import save_file

from offramp.agent.run import Cascade
from offramp.bundle.stages import Library
from offramp.bundle.write import Target, write_bundle
from offramp.cascade.plan import Plan
from offramp.config.dataset import Augmentation, Source
from offramp.data.prepared import open_prepared
from offramp.graphs.edit import LOGITS, PIXELS, Builder, float_tensor, work_of
from offramp.graphs.inference import Runner
from offramp.importers.last_layer import refitted
from offramp.jobs.data.prepare import prepare
from offramp.jobs.levels.cache_features import cache_features
from offramp.jobs.levels.cache_logits import cache_logits
from offramp.jobs.levels.make_levels import make_levels
from offramp.jobs.levels.shortlist_scouts import shortlist_scouts
from offramp.jobs.levels.tune_scout import tune_scout
from offramp.levels import starts
from offramp.levels.copies import at_size, size_near
from offramp.levels.pretrained import NETS
from offramp.stored import read_json
from support import mobile, nets


def made(folder, job, *arguments, **more):
    folder.mkdir(exist_ok=True)
    job(folder, *arguments, **more)
    return folder


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Enlarged Fashion-MNIST, a model for it, and a folder with the weights of one pretrained net."""
    root, arrays = tmp_path_factory.mktemp("photos"), nets.fashion(400, 400)
    for key in ("x_train", "x_test"):
        arrays[key] = np.stack([cv2.resize(image, (128, 128)) for image in arrays[key]])
    np.savez(root / "data.npz", **arrays)
    data = made(root / "data", prepare, "photos", Source(path=root / "data.npz"), 0)
    prepared = open_prepared(data)
    onnx.save(refitted(mobile.net(128, 1, width=2), prepared.train, 10, keep=False), root / "model.onnx")
    (root / "weights/tiny").mkdir(parents=True)
    save_file(mobile.weights(seed=1), file := root / "weights/tiny/model.safetensors")
    tiny = replace(
        NETS["mobilenetv3-small"],
        repository="tiny",
        sha256=hashlib.sha256(file.read_bytes()).hexdigest(),
        design=mobile.DESIGN,
        work=work_of(mobile.net(224)),
        sides=(64,),
    )
    return SimpleNamespace(root=root, data=data, prepared=prepared, weights=root / "weights", tiny=tiny)


def shortlisted(photos, out, pretrained, model=None):
    made(out, shortlist_scouts, photos.data, model or photos.root, "net", [0.5, 0.95], pretrained, 4)
    return sorted(probe["name"] for probe in read_json(out / "shortlist.json")["probes"])


def test_a_pretrained_scout_is_probed_trained_and_credited_in_its_bundle(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(starts, "NETS", {"tiny": photos.tiny})
    shortlist = tmp_path / "shortlist"
    assert shortlisted(photos, shortlist, photos.weights) == ["64px", "tiny-64px"]
    teacher = made(tmp_path / "teacher", cache_logits, photos.data, photos.root, "net")
    how = {"steps": 60, "augment": Augmentation(shift=0), "effort": "quick", "seed": 0}
    rungs = [
        made(
            tmp_path / f"rung{rung}",
            tune_scout,
            tmp_path,
            photos.data,
            shortlist,
            teacher,
            "net",
            rung,
            **how,
        )
        for rung in (1, 4)
    ]
    levels = made(tmp_path / "levels", make_levels, photos.data, photos.root, "net", "fp32", rungs)
    library = Library([levels], "fp32")
    assert list(library.levels) == ["net", "net/tiny-64px"]
    write_bundle(tmp_path / "bundle", Plan.alone("net/tiny-64px"), library, Target("onnxruntime"))
    assert "timm/tiny" in read_json(tmp_path / "bundle/manifest.json")["credits"][0]
    test, cascade = photos.prepared.test, Cascade(tmp_path / "bundle")
    after = np.mean([cascade(image).probabilities.argmax() for image in test.images] == test.labels)
    probed = Runner(onnx.load(shortlist / "rung1.onnx"))(test.images[:, ::2, ::2])[0].argmax(axis=1)
    assert after > max((probed == test.labels).mean(), 0.5)


@pytest.mark.parametrize(
    ("change", "folder", "cause"),
    [
        ({}, None, "could not be downloaded"),
        ({}, "nowhere", "there is no"),
        ({"sha256": ""}, "weights", "revision"),
    ],
)
def test_without_weights_the_run_says_so_and_goes_on(
    change, folder, cause, photos, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(starts, "NETS", {"tiny": replace(photos.tiny, **change)})
    with caplog.at_level(logging.WARNING):
        assert shortlisted(photos, tmp_path, photos.root / folder if folder else True) == ["64px"]
    assert cause in caplog.text


def test_nets_dearer_than_the_model_are_not_even_looked_for(photos, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(starts, "NETS", {"tiny": replace(photos.tiny, work=1e10)})
    assert shortlisted(photos, tmp_path, True) == ["64px"]
    assert "No scout starts" not in caplog.text


def test_a_model_that_takes_one_size_only_gets_no_copies(photos, tmp_path):
    graph = Builder("")
    x = graph.add("Transpose", PIXELS, perm=[0, 3, 1, 2])
    x = graph.add("Conv", x, graph.constant(np.ones((4, 1, 16, 16))), strides=[16, 16])
    graph.add("Gemm", graph.add("Flatten", x), graph.constant(np.ones((256, 10))), output=LOGITS)
    onnx.save(graph.model([float_tensor(PIXELS, (1, 128, 128, 1))], [LOGITS], 13), tmp_path / "model.onnx")
    assert shortlisted(photos, tmp_path, False, tmp_path) == []


@pytest.mark.parametrize(("optional", "has_exits"), [(True, False), (False, True)])
def test_on_few_photos_there_are_exits_only_if_asked_for(optional, has_exits, photos, tmp_path):
    cache_features(
        tmp_path, photos.data, photos.root, "net", "auto", "linear", Augmentation(), "quick", 0, optional
    )
    assert bool(read_json(tmp_path / "features.json")["exits"]) == has_exits


def test_a_copy_drops_the_resizing_and_cropping_in_front():
    core, graph = mobile.net(64), Builder("front/")
    x = graph.add("Resize", PIXELS, "", "", graph.integers(1, 80, 80, 3), mode="linear")
    x = graph.add("Slice", x, graph.integers(8, 8), graph.integers(72, 72), graph.integers(1, 2))
    graph.include(core, "", {PIXELS: x})
    model = graph.model([float_tensor(PIXELS, (1, 100, 100, 3))], [LOGITS], 14)
    images = np.random.default_rng(0).integers(256, size=(2, 32, 32, 3))
    np.testing.assert_array_equal(Runner(at_size(model, (32, 32)))(images), Runner(mobile.net(32))(images))


@pytest.mark.parametrize(
    ("side", "shape", "size"),
    [(128, (224, 224), (128, 128)), (128, (180, 320), (96, 160)), (224, (100, 150), (96, 128))],
)
def test_a_size_keeps_the_proportions_and_never_enlarges(side, shape, size):
    assert size_near(side, shape) == size
