"""Photos reach each model as its owner feeds them."""

import logging

import numpy as np
import pytest
from onnx import helper
from PIL import Image

from offramp.agent.run import fit_image
from offramp.errors import OfframpError
from offramp.graphs.inference import Runner
from support import nets
from support.colours import NAMES, colour_net, imported, plain, top1, wide, write_photos

CENTRE = {"preprocess": {"resize": 18, "crop": 16}}


def operators(graph):
    return {node.op_type for node in graph.graph.node}


def test_one_models_crop_is_what_is_stored_and_what_a_frame_gets(tmp_path):
    write_photos(tmp_path, wide)
    data, graphs = imported(tmp_path, {"net": (colour_net(), CENTRE)})
    assert (data.image_shape, top1(graphs["net"], data.test)) == ((16, 16, 3), 1)
    assert not {"Resize", "Slice"} & operators(graphs["net"])
    photo = Image.open(tmp_path / "photos/train/blue/0.png")
    expected = photo.resize((90, 18), Image.Resampling.BILINEAR).crop((37, 1, 53, 17))
    assert np.abs(data.train.images[0].astype(int) - expected).max() <= 1
    frame = np.array(photo)[..., ::-1]
    assert np.array_equal(fit_image(frame, (16, 16, 3), data.frame_fitting, bgr=True), data.train.images[0])


def test_a_geometry_that_is_left_out_is_found_and_named(tmp_path, caplog):
    write_photos(tmp_path, wide)
    with caplog.at_level(logging.WARNING):
        data, graphs = imported(tmp_path, {"net": (colour_net(), {})})
    assert top1(graphs["net"], data.test) == 1
    assert "crop: 16}" in caplog.text
    assert "net scores 100.0%" in caplog.text


def test_test_images_do_not_choose_the_geometry(tmp_path):
    write_photos(tmp_path, lambda name, rng: plain(name, rng, (60, 300)))
    (tmp_path / "photos/test").rename(tmp_path / "photos/val")
    write_photos(tmp_path / "other", wide)
    (tmp_path / "other/photos/test").rename(tmp_path / "photos/test")
    data, graphs = imported(tmp_path, {"net": (colour_net(), {})})
    assert top1(graphs["net"], data.test) == 0


@pytest.mark.parametrize("new_classifier", [False, True])
def test_a_stated_geometry_that_is_clearly_worse_is_stopped(new_classifier, tmp_path):
    def cluttered(name, rng):
        image = wide(name, rng)
        image[:, :120], image[:, 180:] = rng.integers(0, 256, (2, 3))
        return image

    write_photos(tmp_path, cluttered)
    keys = {"preprocess": {"resize": 16}, "new_classifier": new_classifier}
    with pytest.raises(OfframpError, match=r"with preprocess: \{resize: 16\}, but 100.0% with .*crop: 16"):
        imported(tmp_path, {"net": (colour_net(), keys)})


def test_each_of_two_models_gets_its_own_view(tmp_path):
    ramp = np.linspace(0, 12, 300)[:, None] + np.linspace(0, 12, 60)[:, None, None]
    write_photos(tmp_path, lambda name, rng: (plain(name, rng, (1, 1)) + ramp).astype(np.uint8))
    small = {"preprocess": {"resize": 12, "crop": 8}}
    data, graphs = imported(tmp_path, {"a": (colour_net(), CENTRE), "b": (colour_net(side=8), small)})
    assert data.image_shape == (16, 16, 3)
    photo = Image.open(tmp_path / "photos/train/blue/0.png")
    seen = np.array(photo.resize((60, 12), Image.Resampling.BILINEAR).crop((26, 2, 34, 10)))
    expected = nets.run(colour_net(side=8), np.float32(seen.transpose(2, 0, 1)[None]) / 255)
    assert Runner(graphs["b"])(data.train.images[:1])[0] == pytest.approx(expected, abs=0.1)


def test_a_large_model_keeps_fine_detail(tmp_path):
    def draw(name, rng):
        stripes = (name == "striped") * 60 * (np.arange(300) % 2)
        return np.broadcast_to(rng.integers(0, 180, (300, 1)) + stripes, (300, 300)).astype(np.uint8)

    write_photos(tmp_path, draw, ["flat", "striped"], each=4)
    nodes = [
        helper.make_node("Conv", ["input", "edge"], ["steps"], kernel_shape=[1, 2]),
        helper.make_node("Abs", ["steps"], ["sizes"]),
        helper.make_node("GlobalAveragePool", ["sizes"], ["mean"]),
        helper.make_node("Flatten", ["mean"], ["flat"]),
        helper.make_node("Gemm", ["flat", "w", "b"], ["out"]),
    ]
    constants = {"edge": [[[[1, -1]]]], "w": [[0, 100]], "b": [21, 0]}
    model = nets.graph(nodes, constants, [1, 1, 300, 300], "out", [1, 2])
    data, graphs = imported(tmp_path, {"net": (model, {})})
    assert (data.image_shape, top1(graphs["net"], data.test)) == ((300, 300, 1), 1)


def test_twelve_bit_files_share_one_scale(tmp_path):
    levels = dict(zip(NAMES, (400, 1200, 2400, 4000), strict=True))
    write_photos(
        tmp_path,
        lambda name, rng: (levels[name] + rng.integers(0, 8, (8, 8))).astype(np.uint16),
        suffix="tif",
    )
    for stated, white in (({}, 4095), ({"bit_depth": 14}, 16383)):
        keys = {"new_classifier": True}
        data, _ = imported(tmp_path, {"net": (colour_net(side=8), keys)}, **stated)
        expected = np.array(list(levels.values()))[data.test.labels] * 255 / white
        assert data.test.images.mean(axis=(1, 2, 3)) == pytest.approx(expected, abs=1)


def test_the_same_pixels_in_another_format_are_not_held_out(tmp_path):
    write_photos(tmp_path)
    for file in (tmp_path / "photos/train/red").iterdir():
        Image.open(file).convert("RGBA").save(tmp_path / f"photos/test/red/copy{file.stem}.tif")
    data, _ = imported(tmp_path, {"net": (colour_net(), {})})
    assert len(data.val) + len(data.test) == 4 * 12
