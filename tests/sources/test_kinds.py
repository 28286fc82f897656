from pathlib import Path

import pytest

from offramp.config.model import KINDS, Model
from offramp.sources import convert


@pytest.mark.parametrize(
    ("typed", "file", "kind"),
    [
        ("TIMM: resnet18.a1_in1k", "timm:resnet18.a1_in1k", "timm_name"),
        ("timm/resnet18.a1_in1k", "timm:resnet18.a1_in1k", "timm_name"),
        ("microsoft/resnet-50", "hf:microsoft/resnet-50", "hugging_face"),
        ("hf://microsoft/resnet-50@v1.0", "hf:microsoft/resnet-50@v1.0", "hugging_face"),
        ("https://huggingface.co/microsoft/resnet-50/", "hf:microsoft/resnet-50", "hugging_face"),
        ("models/mine", "models/mine", "hugging_face"),
        ("models/mine/config.json", "models/mine", "hugging_face"),
        ("absent/net.ONNX", "absent/net.ONNX", "onnx_file"),
        ("net.pt2", "net.pt2", "torch_export"),
        ("net.tflite", "net.tflite", "tflite_file"),
    ],
)
def test_a_model_is_told_by_how_it_is_written(typed, file, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("models/mine").mkdir(parents=True)
    Path("models/mine/config.json").touch()
    model = Model(dataset="set", file=typed)
    assert (str(model.file), model.kind) == (file, kind)


def test_bare_weights_get_their_remedy():
    with pytest.raises(ValueError, match="Give the network as timm:NAME"):
        Model(dataset="set", file="runs/best.pth")


def test_each_kind_has_its_module():
    assert set(KINDS) <= {file.stem for file in Path(convert.__file__).parent.glob("*.py")}


def test_a_stated_resize_drops_the_sources_crop():
    brought = {"resize": 256, "crop": 224, "mean": 0.5}
    assert convert.overridden(brought, {"resize": 160}) == {"resize": 160, "mean": 0.5}
    assert convert.overridden(brought, {"mean": 0}) == brought | {"mean": 0}
