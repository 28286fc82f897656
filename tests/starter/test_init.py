"""The right accuracy of the colour net is 100%, so a config that gives less was found wrongly."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import yaml

from offramp.cascade.scores import UNLABELLED
from offramp.config.load import load_settings, read_yaml
from offramp.data.prepared import open_prepared
from offramp.errors import OfframpError
from offramp.starter.own_project import Request, init_own
from offramp.stored import read_json
from support.colours import NAMES, colour_net, imported, plain, top1, write_photos
from support.projects import offramp, write_images

SHUFFLED = ["red", "blue", "yellow", "green"]


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def started(graph, images="photos", **options):
    onnx.save(graph, "net.onnx")
    init_own(Request(Path(), "net.onnx", images=Path(images), **options))
    load_settings(config := read_yaml(Path("config.yaml")))
    return config


def accuracy(graph, config):
    data, graphs = imported(Path.cwd(), {"mine": (graph, config["models"]["mine"])})
    return top1(graphs["mine"], data.test)


def without_labels():
    write_photos(Path(), each=30)
    Path("frames").mkdir()
    for number, file in enumerate(sorted(Path("photos").rglob("*.png"))):
        file.rename(f"frames/{number}.png")


@pytest.mark.parametrize("full", [1, 255])
def test_the_scale_and_an_unstated_class_order_are_found(full):
    write_photos(Path())
    config = started(graph := colour_net(SHUFFLED, full=full))
    assert config["models"]["mine"]["preprocess"]["classes"] == SHUFFLED
    assert accuracy(graph, config) == 1


def test_the_crop_is_found():
    def between_clutter(name, rng):
        image = plain(name, rng, (120, 300))
        image[:, :90] = image[:, 210:] = rng.integers(0, 256, 3)
        return image

    write_photos(Path(), between_clutter, each=24)
    config = started(graph := colour_net())
    assert config["models"]["mine"]["preprocess"]["crop"] == 16
    assert accuracy(graph, config) == 1


def test_labels_of_another_model_do_not_mislead():
    write_photos(Path())
    Path("labels.txt").write_text("\n".join(SHUFFLED))
    assert accuracy(colour_net(), started(colour_net())) == 1


def test_without_labels_the_files_beside_the_model_decide(caplog):
    without_labels()
    Path("config.json").write_text(json.dumps({"id2label": dict(enumerate(SHUFFLED))}))
    processor = {"size": {"height": 16, "width": 16}, "image_mean": [0.25] * 3, "image_std": [2, 3, 4]}
    Path("preprocessor_config.json").write_text(json.dumps(processor))
    config = started(colour_net(SHUFFLED), "frames")
    assert config["datasets"] == {"photos": {"unlabelled": "frames"}}
    expected = {"resize": 16, "mean": 0.25, "std": [2, 3, 4], "classes": SHUFFLED}
    assert config["models"]["mine"]["preprocess"] == expected
    assert not caplog.records


def test_without_labels_a_guess_is_called_one(caplog):
    without_labels()
    started(colour_net(), "frames")
    assert "guess" in caplog.text
    assert "GUESS" in Path("config.yaml").read_text()


def test_a_project_without_labels_imports_with_the_models_classes_and_a_warning():
    without_labels()
    graph = colour_net(SHUFFLED)
    onnx.helper.set_model_props(graph, {"names": repr(SHUFFLED), "mean": "0", "std": "1"})
    onnx.save(graph, "net.onnx")
    offramp(".", "init", "project", "--model", "net.onnx", "--unlabelled", "frames")
    printed = offramp("project", "run", "results/models/mine/onnx/job.json").stderr
    assert read_json(Path("project/results/datasets/photos/data/dataset.json"))["classes"] == SHUFFLED
    (warning,) = read_json(Path("project/results/models/mine/onnx/job.json"))["warnings"]
    assert "no labels" in warning
    assert warning in printed


def test_names_that_yaml_would_misread_stay_names():
    names = ["no", "010", "a: b", "#1"]
    write_photos(Path())
    for split in ("train", "test"):
        for colour, name in zip(SHUFFLED, names, strict=True):
            Path("photos", split, colour).rename(Path("photos", split, name))
    Path("photos").rename("null")
    config = started(colour_net(SHUFFLED), "null")
    assert config["datasets"]["photos"]["path"] == "null"
    assert config["models"]["mine"]["preprocess"]["classes"] == names


@pytest.mark.parametrize(
    ("names", "images", "fault"),
    [
        (NAMES[:3], "photos", "^net.onnx: it has 3 outputs, but the images have 4 classes.*--new-classifier"),
        (NAMES, "photos/train", "no val or test folder.*--unseen"),
        (NAMES, "fotos", "--images: there is no file or folder fotos. Did you mean photos"),
    ],
)
def test_a_fault_names_its_option_and_writes_nothing(names, images, fault):
    write_photos(Path())
    with pytest.raises(OfframpError, match=fault):
        started(colour_net(names), images)
    assert not Path("config.yaml").exists()


def test_the_options_reach_the_config_and_a_config_is_never_replaced():
    write_photos(Path())
    shutil.copytree("photos/test/red", "frames")
    options = {"unseen": True, "new_classifier": True, "unlabelled": [Path("frames")]}
    config = started(colour_net(NAMES[:3]), "photos/train", **options)
    dataset = {"path": "photos/train", "unlabelled": "frames", "unseen_by_model": True}
    assert config["datasets"]["photos"] == dataset
    assert config["models"]["mine"]["new_classifier"]
    with pytest.raises(OfframpError, match="exists already"):
        started(colour_net())
    assert yaml.safe_load(Path("config.yaml").read_text()) == config


def test_photos_that_the_model_has_seen_only_train_and_new_frames_prove():
    write_photos(Path())
    write_images(
        Path(), np.random.default_rng(0).integers(0, 256, (60, 16, 16, 3), np.uint8), ["frames"] * 60
    )
    config = started(colour_net(), "photos/train", unlabelled=[Path("frames")])
    assert (config["datasets"]["photos"]["split"], config["max_changed_answers"]) == ("unlabelled", 0.05)
    offramp(".", "run", "results/models/mine/onnx/job.json")
    data = open_prepared(Path("results/datasets/photos/data"))
    assert len(data.train) == len(list(Path("photos/train").glob("*/*")))
    assert {*data.val.labels, *data.test.labels} == {UNLABELLED}
