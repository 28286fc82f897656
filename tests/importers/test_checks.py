"""A model that is fed or read wrongly stops the run, with advice that works."""

import json

import numpy as np
import pytest
from onnx import helper

from offramp.errors import OfframpError
from offramp.importers.class_order import evident_order
from offramp.importers.evidence import Attempt
from support.colours import NAMES, colour_net, imported, plain, top1, write_photos

ORDERS = [["blue", "green", "yellow", "red"], ["green", "red", "blue", "yellow"], NAMES[::-1]]


@pytest.mark.parametrize("order", ORDERS)
def test_the_advised_class_order_is_the_models(order, tmp_path):
    write_photos(tmp_path)
    with pytest.raises(OfframpError, match=r"preprocess\.classes: \[") as stop:
        imported(tmp_path, {"net": (colour_net(order), {})})
    assert json.dumps(order) in str(stop.value)
    data, graphs = imported(tmp_path, {"net": (colour_net(order), {"preprocess": {"classes": order}})})
    assert top1(graphs["net"], data.test) == 1


def test_the_errors_among_many_classes_with_one_image_each_suggest_no_order():
    rng, labels = np.random.default_rng(0), np.arange(1000)
    # A third are mistaken for each other's classes, which a new order would seem to mend.
    seen = labels[:600]
    answers = np.append(seen[:400], 400 + rng.permutation(200))
    assert (evident_order(Attempt(np.eye(1000)[answers], seen)) == labels).all()
    shifted = Attempt(np.eye(1000)[np.roll(labels, 1)].repeat(2, axis=0), labels.repeat(2))
    assert (evident_order(shifted) == np.roll(labels, 1)).all()


def test_names_in_the_file_give_the_order(tmp_path):
    write_photos(tmp_path)
    model = colour_net(ORDERS[1])
    helper.set_model_props(model, {"names": str(dict(enumerate(name.title() for name in ORDERS[1])))})
    data, graphs = imported(tmp_path, {"net": (model, {})})
    assert top1(graphs["net"], data.test) == 1


@pytest.mark.parametrize("new_classifier", [False, True])
def test_a_wrong_scale_is_stopped(new_classifier, tmp_path):
    write_photos(tmp_path)
    with pytest.raises(OfframpError, match=r"100.0% with preprocess: \{divide: 1\}"):
        imported(tmp_path, {"net": (colour_net(floor=0.1, full=255), {"new_classifier": new_classifier})})


def test_a_model_near_chance_is_stopped(tmp_path):
    write_photos(tmp_path, lambda _, rng: plain(rng.choice(NAMES), rng), each=40)
    with pytest.raises(OfframpError, match="near chance"):
        imported(tmp_path, {"net": (colour_net(), {})})


def test_a_published_accuracy_must_agree(tmp_path):
    write_photos(tmp_path, lambda name, rng: plain(name if rng.random() < 0.6 else "red", rng), each=100)
    imported(tmp_path, {"net": (colour_net(), {"published_top1": 0.7})})
    with pytest.raises(OfframpError, match=r"published_top1 is 95\.0%"):
        imported(tmp_path, {"net": (colour_net(), {"published_top1": 0.95})})
