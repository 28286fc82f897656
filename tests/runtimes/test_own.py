import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import onnx
import pytest
import yaml
from pydantic import ValidationError

from offramp.agent.run import preprocessor
from offramp.cascade.scores import read_scores
from offramp.config.device import Device
from offramp.devices.doctor import examine
from offramp.errors import OfframpError, Unsupported
from offramp.graphs.inference import Runner
from offramp.graphs.preprocessing_steps import without_preprocessing
from offramp.graphs.shrinking import behind_shrinker
from offramp.home import HOME
from support import mobile
from support.bundles import answers, bundled
from support.profiles import LEVELS, profiled
from support.projects import QUICK_TIMING, configure, offramp, summary

EXAMPLE = HOME / "examples/npu_runtime.py"


def variant(folder, *lines):
    """Return the address of the example with some of its members replaced."""
    (folder / "my runtime.py").write_text("\n    ".join([EXAMPLE.read_text() + "class Mine(Npu):", *lines]))
    return f"{folder / 'my runtime.py'}:Mine"


def test_float_stages_behind_numpys_preprocessing_give_the_hosts_answers(net, tmp_path):
    runtime = variant(tmp_path, "precisions = ['fp32']", "def compile(self, stage): return stage.file")
    _, expected = bundled(net, tmp_path, runtime=runtime)
    probabilities, levels = answers(tmp_path, net.prepared.test.images)
    assert levels.tolist() == expected.exits.tolist()
    assert probabilities == pytest.approx(expected.probabilities, abs=1e-4)
    assert onnx.load(tmp_path / "stage0.compiled0.onnx").graph.node[0].op_type == "Conv"


def test_the_shrinking_of_a_photo_can_stay_outside_too():
    photos = np.random.default_rng(0).integers(0, 256, (2, 70, 90, 3), np.uint8)
    inner, steps = without_preprocessing(whole := behind_shrinker(mobile.net(48), photos.shape[1:]))
    prepared = [preprocessor(json.loads(json.dumps(steps)))(np.float32(photo[None]))[0] for photo in photos]
    assert (inner.graph.node[0].op_type, prepared[0].shape) == ("Conv", (3, 48, 48))
    assert Runner(inner)(np.array(prepared))[0] == pytest.approx(Runner(whole)(photos)[0], abs=1e-3)


def test_the_example_quantises_each_stage_on_its_own_inputs(net, tmp_path):
    _, expected = bundled(net, tmp_path, "int8", runtime=f"{EXAMPLE}:Npu")
    probabilities, levels = answers(tmp_path, net.prepared.test.images)
    assert np.mean(levels == expected.exits) > 0.85
    assert np.mean(probabilities.argmax(axis=1) == expected.answers) > 0.95
    for stage in range(3):
        nodes = onnx.load(tmp_path / f"stage{stage}.compiled0.onnx").graph.node
        assert "QuantizeLinear" in {node.op_type for node in nodes}


def test_it_is_sent_to_a_board_and_scored_there(net, sshd, tmp_path):
    board = sshd | {"python": sys.executable, "workdir": str(tmp_path / "board")}
    record = profiled(net, tmp_path, f"{EXAMPLE}:Npu", "int8", **board)
    assert (record["runtime"], list(record["costs"]), record["scored_on_device"]) == ("Npu", LEVELS, True)
    own, in_float = (read_scores([folder], "test") for folder in (tmp_path / "out", net.scores["fp32"]))
    assert not np.allclose(own.logits["net"], in_float.logits["net"], atol=1e-3)
    assert np.mean(own.wrong("net") == in_float.wrong("net")) > 0.95


@pytest.mark.parametrize(
    ("member", "error", "words"),
    [
        ("precisions = ['fp32']", Unsupported, "do not include int8"),
        ("def compile(self, stage): raise NotImplementedError('no pooling')", Unsupported, "no pooling"),
        ("def compile(self, stage): 1 / 0", OfframpError, "ZeroDivisionError"),
        ("def compile(self, stage): pass", OfframpError, "must return the files that it made, not None"),
        ("load = None", OfframpError, "needs a method load"),
        ("def broken(", OfframpError, "SyntaxError"),
    ],
)
def test_a_fault_in_the_users_class_is_named(net, tmp_path, member, error, words):
    with pytest.raises(error, match=words):
        bundled(net, tmp_path, "int8", runtime=variant(tmp_path, member))


def test_doctor_says_what_the_board_lacks(tmp_path):
    device = Device(runtimes=variant(tmp_path, "def version(self): import rknnlite"))
    (failed,) = (finding for finding in examine("board", device) if not finding.ok)
    assert "Mine is missing (No module named 'rknnlite')" in failed.text


@pytest.mark.parametrize(
    ("runtimes", "words"),
    [
        ("absent.py:Npu", "there is no file absent.py"),
        (str(EXAMPLE), "Or give your own FILE.py:NAME"),
        (f"{EXAMPLE}:NCNN", "name of a built-in runtime"),
        ([f"{EXAMPLE}:Npu", f"{EXAMPLE}:NPU"], "same NAME"),
    ],
)
def test_a_wrong_address_is_refused(runtimes, words):
    with pytest.raises(ValidationError, match=words):
        Device(runtimes=runtimes)


def test_a_space_after_the_colon_does_no_harm():
    assert Device(**yaml.safe_load(f"runtimes: [{EXAMPLE}: Npu]")).runtimes == [f"{EXAMPLE}:Npu"]


@pytest.mark.long
def test_a_run_compares_it_with_litert_and_ncnn_and_builds_its_bundle(net, tmp_path):
    shutil.copy(EXAMPLE, tmp_path)
    config = {
        "datasets": {"fashion": {"path": str(net.root / "data.npz")}},
        "models": {"net": {"file": str(net.root / "net.onnx"), "exits": "none"}},
        "devices": {"local": {"timing": QUICK_TIMING}},
        "runtimes": ["litert", "ncnn", "npu_runtime.py:Npu"],
        "lambdas": [0.5],
        "search": {"evaluations": 5},
    }
    configure(tmp_path, config)
    offramp(tmp_path, "run")
    bundles = {
        (row["runtime"], row["precision"]): row["bundle"] for row in summary(tmp_path) if row["lambda"]
    }
    assert bundles.keys() == {("litert", "fp32"), ("litert", "int8"), ("ncnn", "fp32"), ("Npu", "int8")}
    offramp(tmp_path, "run", bundles["Npu", "int8"], bundles["litert", "int8"])
    (tmp_path / "npu_runtime.py").unlink()
    cv2.imwrite(str(tmp_path / "a.png"), np.array(net.prepared.test.images[0]))
    expected = net.prepared.classes[read_scores([net.scores["fp32"]], "test").logits["net"][0].argmax()]
    for key in [("Npu", "int8"), ("litert", "int8")]:
        command = [sys.executable, (tmp_path / bundles[key]).with_name("run.py"), tmp_path / "a.png"]
        assert subprocess.check_output(command, text=True).split("\t")[1] == expected
