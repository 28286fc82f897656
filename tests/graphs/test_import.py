import numpy as np
import onnx
import pytest
from onnx import helper
from PIL import Image
from scipy.special import softmax

from offramp.cascade.exits import choose_cuts
from offramp.config.dataset import Source
from offramp.config.preprocess import Preprocess
from offramp.errors import OfframpError
from offramp.graphs.cuts import find_cuts
from offramp.graphs.inference import Runner, require_same
from offramp.importers.checks import check_unseen
from offramp.importers.onnx_graph import inspect, wrapped
from offramp.jobs.data.prepare import prepare
from offramp.jobs.models.import_model import import_model
from offramp.stored import read_json
from support import nets
from support.projects import write_images


def imported(net, folder, model, data=None, unseen=False, **preprocess):
    external = model.graph.name == "external"
    onnx.save(model, folder / "given.onnx", save_as_external_data=external)
    import_model(
        folder, data or net.data, "net", Preprocess(**preprocess), unseen, file=folder / "given.onnx"
    )
    return onnx.load(folder / "model.onnx")


def channels_last(model):
    model.graph.node.insert(0, helper.make_node("Transpose", ["nhwc"], ["input"], perm=[0, 3, 1, 2]))
    model.graph.input[0].CopyFrom(
        helper.make_tensor_value_info("nhwc", onnx.TensorProto.FLOAT, [None, 28, 28, 1])
    )


def probabilities(model):
    model.graph.node.append(helper.make_node("Softmax", ["logits"], ["p"]))
    model.graph.output[0].name = "p"


def fixed_batch(model):
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.shape.dim[0].dim_value = 8


def old_opset(model):
    model.opset_import[0].version = 9


def external_weights(model):
    model.graph.name = "external"


@pytest.mark.parametrize("change", [channels_last, probabilities, fixed_batch, old_opset, external_weights])
def test_every_form_of_a_model_gives_its_answers(net, tmp_path, change):
    model, images = onnx.load(net.root / "net.onnx"), net.prepared.test.images[:20]
    expected = nets.run(model, np.float32(images.transpose(0, 3, 1, 2)) / 255)
    change(model)
    logits = Runner(imported(net, tmp_path, model))(images)[0]
    assert softmax(logits, axis=1) == pytest.approx(softmax(expected, axis=1), abs=1e-4)


def test_wrong_preprocessing_is_stopped_with_the_likely_setting(net, tmp_path):
    with pytest.raises(OfframpError, match=r"models.net: .* with preprocess: \{divide: 255\}"):
        imported(net, tmp_path, onnx.load(net.root / "net.onnx"), divide=1)


def test_a_file_that_is_no_model_is_named(net, tmp_path):
    (tmp_path / "a.onnx").write_text("version https://git-lfs")
    with pytest.raises(OfframpError, match="is not a valid ONNX model"):
        import_model(tmp_path, net.data, "net", Preprocess(), False, file=tmp_path / "a.onnx")


def test_an_imported_model_needs_images_that_it_has_not_seen(net, tmp_path):
    write_images(tmp_path / "photos", net.prepared.test.images[:100], net.prepared.test.labels[:100])
    prepare(tmp_path, "photos", Source(path=tmp_path / "photos"), 0)
    model = onnx.load(net.root / "net.onnx")
    with pytest.raises(OfframpError, match="unseen_by_model: true"):
        imported(net, tmp_path, model, data=tmp_path)
    assert imported(net, tmp_path, model, data=tmp_path, unseen=True).graph.output[0].name == "logits"


def test_validation_that_is_far_better_than_test_is_stopped():
    check_unseen("net", np.arange(1000) < 90, np.arange(1000) < 110)
    with pytest.raises(OfframpError, match="probably seen the validation images"):
        check_unseen("net", np.arange(1000) < 5, np.arange(1000) < 100)


def test_preprocessing_matches_pillow():
    image = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
    how = Preprocess(
        resize=[20, 24], antialias=True, crop=16, channels="bgr", mean=[0.1, 0.2, 0.3], std=[0.5, 1, 2]
    )
    echo = nets.graph([helper.make_node("Identity", ["input"], ["out"])], {}, [1, 3, 16, 16], "out")
    actual = Runner(wrapped(inspect(echo), how, image.shape))(image[None])[0][0].transpose(1, 2, 0)
    resized = np.array(Image.fromarray(image).resize((24, 20), Image.Resampling.BILINEAR))
    assert actual == pytest.approx((resized[2:18, 4:20, ::-1] / 255 - how.mean) / how.std, abs=0.01)


def test_a_residual_net_is_cut_only_between_its_blocks(net):
    cuts = find_cuts(onnx.load(net.model / "model.onnx"))
    assert [cut.tensor for cut in choose_cuts(cuts, "auto")] == ["t7", "t12"]
    assert not {"t3", "t4", "t5"} & {cut.tensor for cut in cuts}
    with pytest.raises(OfframpError, match="cannot be cut at t4"):
        choose_cuts(cuts, ["t4"])


def test_operations_are_counted(net):
    whole = read_json(net.levels["fp32"] / "levels.json")["levels"][-1]
    assert whole["macs"] == 28 * 28 * 9 * 16 + 6 * 14 * 14 * 9 * 16 * 16 + 7 * 7 * 16 * 10


def test_an_export_that_differs_is_an_error():
    logits = np.random.default_rng(0).normal(size=(8, 10))
    require_same("it", logits + 1e-5, logits)
    for wrong in (logits * 1.01, logits * np.nan):
        with pytest.raises(OfframpError, match="differs from its source"):
            require_same("it", wrong, logits)
