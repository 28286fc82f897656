import csv
import json

import cv2
import numpy as np
import onnx
import pytest

from offramp.agent.run import Cascade
from offramp.stored import read_json
from support import nets
from support.labeller import label_in_browser
from support.projects import QUICK_TIMING, configure, offramp, write_images

pytestmark = pytest.mark.long
QUICK = {"devices": {"local": {"timing": QUICK_TIMING}}, "precisions": "fp32", "lambdas": []}


@pytest.fixture
def shop(tmp_path):
    """A folder with a model and 2,400 unlabelled frames. `truth` has each one's label by its path."""
    arrays = nets.fashion(4500, 600)
    images, labels = arrays["x_train"], arrays["y_train"]
    onnx.save(nets.residual_net(images[:1500], labels[:1500], width=32, blocks=6), tmp_path / "net.onnx")
    write_images(tmp_path, images[1500:3900], ["frames"] * 2400)
    truth = {f"frames/{index:04}.png": str(label) for index, label in enumerate(labels[1500:3900])}
    return tmp_path, arrays, truth


def deployed(folder):
    return read_json(folder / "results/deploy/shop/local/measurement.json")


def to_label(folder):
    with (folder / "results/to_label/shop.csv").open(newline="") as file:
        return [row["path"] for row in csv.DictReader(file)]


def test_labels_from_the_page_prove_a_faster_plan_and_retrain_nothing(shop):
    folder, arrays, truth = shop
    write_images(folder / "photos/train", arrays["x_train"][:1500], arrays["y_train"][:1500])
    write_images(folder / "photos/test", arrays["x_test"][:400], arrays["y_test"][:400])
    model = {"file": "net.onnx", "exits": ["t2"], "heads": {"kind": "linear", "steps": 300}, "scouts": "none"}
    dataset = {"path": "photos", "unlabelled": "frames", "answers": "answers.csv"}
    configure(
        folder, QUICK | {"datasets": {"shop": dataset}, "models": {"net": model}, "max_accuracy_drop": 0.02}
    )
    printed = offramp(folder, "run").stdout
    before, asked = deployed(folder), to_label(folder)
    assert "labels may take this from" in printed
    assert "results/to_label/shop.html" in printed
    assert 0 < len(asked) < 500
    made = {path: path.stat().st_mtime_ns for path in folder.glob("results/models/net/**/job.json")}

    label_in_browser(folder / "results/to_label/shop.html", truth, folder / "answers.csv")
    offramp(folder, "run")
    after = deployed(folder)
    assert after["answers"] == len(asked)
    assert after["chosen"]["cost"] < before["chosen"]["cost"]
    assert after["chosen"]["bound"] <= 0.02
    assert not set(to_label(folder)) & set(asked)
    assert made == {path: path.stat().st_mtime_ns for path in made}


@pytest.mark.parametrize("seen", [{}, {"path": "photos", "split": "unlabelled"}])
def test_with_no_held_out_labels_the_bundle_changes_no_more_answers_than_promised(shop, seen):
    folder, arrays, _ = shop
    write_images(folder / "photos", arrays["x_train"][:500], arrays["y_train"][:500])
    model = {
        "file": "net.onnx",
        "preprocess": {"divide": 255},
        "exits": "none",
        "scouts": {"sizes": [0.05], "steps": 300},
    }
    config = {"datasets": {"shop": seen | {"unlabelled": "frames"}}, "models": {"net": model}}
    configure(folder, QUICK | config | {"max_changed_answers": 0.1})
    printed = offramp(folder, "run").stdout
    assert "agreement" in printed
    assert "top-1" not in printed
    assert to_label(folder) == []

    cascade, fresh = Cascade(folder / "results/deploy/shop/local"), arrays["x_test"]
    expected = nets.run(onnx.load(folder / "net.onnx"), np.float32(fresh[:, None]) / 255).argmax(axis=1)
    changed = np.mean([cascade(image).probabilities.argmax() for image in fresh] != expected)
    assert 0 < changed < 0.13, json.dumps(deployed(folder)["chosen"])
    cv2.imwrite(str(folder / "one.png"), fresh[0])
    assert "level" in offramp(folder, "predict", "results/deploy/shop/local", "one.png").stdout
