"""Each converted model is compared with its own library, from the photo to the scores."""

import json
import pickle
import sys
import zipfile
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from offramp.config.preprocess import Preprocess
from offramp.errors import OfframpError
from offramp.importers.class_names import class_names
from offramp.importers.onnx_file import source_scores
from offramp.importers.onnx_graph import inspect
from offramp.sources.convert import Origin, converted
from offramp.sources.pytorch import torch
from support import nets

timm, transformers = import_module("timm"), import_module("transformers")
PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)).resize((300, 240))


class Planted:
    """Unpickling it makes a file."""

    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return Path.touch, (self.file,)


def scores_of(source):
    how = Preprocess(**source.preprocess, antialias=True)
    return source_scores(inspect(source.model), how, np.asarray(PHOTO)[None])[0]


def assert_close(ours, theirs):
    theirs = theirs.detach().numpy()[0]
    np.testing.assert_allclose(ours, theirs, atol=0.02 * theirs.std())


def test_a_timm_net_with_own_weights_answers_as_in_timm(tmp_path):
    torch.manual_seed(0)
    net = timm.create_model("test_resnet", num_classes=7).eval()
    net.fc.bias.data.zero_()
    # As a training script saves it.
    weights = {f"module.{name}": value for name, value in net.state_dict().items()}
    torch.save({"state_dict": weights, "epoch": 3}, tmp_path / "best.pth")
    source = converted(Origin(Path("timm:test_resnet"), tmp_path / "best.pth"))
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(net))
    assert_close(scores_of(source), net(transform(PHOTO)[None]))
    assert source.classes is None


def test_timm_faults_are_named_and_weights_run_no_code(tmp_path):
    torch.save({"fc.weight": Planted(tmp_path / "ran")}, tmp_path / "code.pth")
    torch.save({"other.weight": torch.zeros(2)}, tmp_path / "other.pth")
    for name, weights, fault in [
        ("resnet_18", None, "timm has no resnet_18. Did you mean resnet18?"),
        ("test_resnet", tmp_path / "other.pth", "has no fc.weight"),
        ("test_resnet", tmp_path / "code.pth", "timm cannot load"),
    ]:
        with pytest.raises(OfframpError, match=fault):
            converted(Origin(Path(f"timm:{name}"), weights))
    assert not (tmp_path / "ran").exists()


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    monkeypatch.delitem(sys.modules, "offramp.sources.timm_name", raising=False)
    with pytest.raises(OfframpError, match=r'pip install "\.\[timm\]"'):
        converted(Origin(Path("timm:resnet18")))


def tiny_resnet(kind="ResNetForImageClassification"):
    torch.manual_seed(0)
    labels = {"id2label": {at: f"class {at}" for at in range(12)}}
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1], **labels)
    return getattr(transformers, kind)(config).eval()


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("ConvNext", {"size": {"shortest_edge": 56}, "crop_pct": 0.875}),
        ("ViT", {"size": {"height": 48, "width": 64}}),
        ("MobileViT", {"size": {"shortest_edge": 72}, "crop_size": {"height": 64, "width": 64}}),
    ],
)
def test_a_hugging_face_folder_answers_as_in_transformers(kind, settings, tmp_path):
    net, processor = tiny_resnet(), getattr(transformers, f"{kind}ImageProcessor")(**settings)
    for part in (net, processor):
        part.save_pretrained(tmp_path)
    source = converted(Origin(tmp_path))
    assert_close(scores_of(source), net(**processor(PHOTO, return_tensors="pt")).logits)
    assert class_names(source.model) == [f"class {at}" for at in range(12)]


def test_a_hugging_face_folder_without_a_classifier_or_with_code_is_refused(tmp_path):
    tiny_resnet("ResNetModel").save_pretrained(tmp_path)
    with pytest.raises(OfframpError, match="has no weights for classifier"):
        converted(Origin(tmp_path))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own = {"AutoConfig": "own.Config", "AutoModelForImageClassification": "own.Net"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": own}))
    with pytest.raises(OfframpError, match="without running code of its own"):
        converted(Origin(tmp_path))
    assert not (tmp_path / "ran").exists()


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    torch.manual_seed(0)
    nn, file = torch.nn, tmp_path_factory.mktemp("program") / "net.pt2"
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Linear(4 * 6 * 8, 5)
    net, any_batch = nn.Sequential(*layers).eval(), [{0: torch.export.Dim.DYNAMIC}]
    torch.export.save(torch.export.export(net, (torch.zeros(2, 3, 8, 10),), dynamic_shapes=any_batch), file)
    return net, file


def edited(file, copy, ending, change):
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(copy, "w") as new:
        assert any(name.endswith(ending) for name in old.namelist())
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith(ending) else old.read(name))
    return copy


def test_an_exported_program_answers_as_its_module_and_its_pickles_stay_shut(program, tmp_path):
    net, file = program
    planted = pickle.dumps(Planted(tmp_path / "ran"))
    file = edited(file, tmp_path / "net.pt2", "sample_inputs/model.pt", lambda _: planted)
    images = np.random.default_rng(0).random((3, 3, 8, 10), np.float32)
    expected = net(torch.from_numpy(images)).detach().numpy()
    np.testing.assert_allclose(nets.run(converted(Origin(file)).model, images), expected, atol=1e-5)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("ending", "old", "new", "fault"),
    [
        ("weights_config.json", b'"use_pickle": false', b'"use_pickle": true', "pickled object"),
        ("models/model.json", b"torch.ops.aten.relu.default", b"torch.os.getcwd", "could run code"),
        ("models/model.json", b"Symbol(", b"print(", "could run code"),
        ("models/model.json", b'"relu"', b'"relu = print()"', "could run code"),
        ("models/model.json", b"{", b"[", "not a file that torch.export.save wrote"),
    ],
)
def test_a_program_with_more_than_operators_is_refused(ending, old, new, fault, program, tmp_path):
    file = edited(program[1], tmp_path / "net.pt2", ending, lambda content: content.replace(old, new))
    with pytest.raises(OfframpError, match=fault):
        converted(Origin(file))
