import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest

from offramp.agent import run
from offramp.agent.run import BundleError, Cascade, confidence, onnxruntime_session
from support.bundles import THRESHOLDS, bundled

EXACT_ON_ANY_CPU = ("7-bit weights", "wide stem")


@pytest.mark.parametrize("rule", THRESHOLDS)
@pytest.mark.parametrize("precision", ["fp32", "int8"])
@pytest.mark.parametrize("staged", [False, True])
def test_the_one_file_the_stages_and_the_scores_agree(net, tmp_path, staged, precision, rule):
    plan, expected = bundled(net, tmp_path, precision, rule, form=EXACT_ON_ANY_CPU)
    onnx.checker.check_model(tmp_path / "cascade.onnx", full_check=True)
    cascade = Cascade(tmp_path, staged=staged)
    for image, level, probabilities in zip(
        net.prepared.test.images, expected.exits, expected.probabilities, strict=True
    ):
        answer = cascade(image)
        if answer.level != level:
            earlier = min(answer.level, level)
            tied = confidence(probabilities if level == earlier else answer.probabilities, rule)
            assert tied == pytest.approx(plan.thresholds[earlier], abs=1e-5)
        else:
            assert answer.probabilities == pytest.approx(probabilities, abs=1e-4)


@pytest.mark.parametrize("runtime", ["opencv", "openvino"])
def test_other_runtimes_run_the_stage_files(net, tmp_path, runtime):
    _, expected = bundled(net, tmp_path)
    answers = list(map(Cascade(tmp_path, runtime), net.prepared.test.images))
    assert [answer.level for answer in answers] == expected.exits.tolist()
    assert np.array([answer.probabilities for answer in answers]) == pytest.approx(
        expected.probabilities, abs=1e-4
    )


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_later_levels_do_not_execute(net, tmp_path, precision):
    """The runtime's own profiler counts the convolutions that it runs."""
    _, expected = bundled(net, tmp_path, precision, form=EXACT_ON_ANY_CPU)
    for level, convolutions in enumerate([1, 3, 7]):
        session = onnxruntime_session(
            str(tmp_path / "cascade.onnx"), 1, "CPUExecutionProvider", str(tmp_path / "p")
        )
        session.run(None, {"image": np.array(net.prepared.test.images[expected.exits == level][:1])})
        kinds = [
            event.get("args", {}).get("op_name", "")
            for event in json.loads(Path(session.end_profiling()).read_text())
        ]
        assert [kind for kind in kinds if "Conv" in kind] == [
            "QLinearConv" if precision == "int8" else "Conv"
        ] * convolutions


def test_later_stage_files_do_not_execute(net, tmp_path, monkeypatch):
    _, expected = bundled(net, tmp_path)
    calls, load = [], run.RUNTIMES["opencv"]

    def counting(files, *rest):
        stage = load(files, *rest)
        return lambda tensors: calls.append(Path(files[0]).stem) or stage(tensors)

    monkeypatch.setitem(run.RUNTIMES, "opencv", counting)
    list(map(Cascade(tmp_path, "opencv"), net.prepared.test.images))
    assert [calls.count(f"stage{step}") for step in range(3)] == [
        (expected.exits >= step).sum() for step in range(3)
    ]


def test_run_py_and_predict_print_class_confidence_and_level(net, tmp_path):
    plan, expected = bundled(net, tmp_path)
    cv2.imwrite(
        str(tmp_path / "a b.png"),
        cv2.resize(np.array(net.prepared.test.images[0]), (84, 56), interpolation=0),
    )
    name, level = net.prepared.classes[expected.probabilities[0].argmax()], expected.exits[0]
    line = f"a b.png\t{name}\t{expected.probabilities[0].max():.4f}\tlevel {level} ({plan.levels[level]})\n"
    for command in (["run.py"], ["-m", "offramp", "predict", "."]):
        done = subprocess.run(
            [sys.executable, *command, "absent.png", "a b.png"], cwd=tmp_path, capture_output=True, text=True
        )
        assert (done.stdout, done.returncode) == (line, 1)
        assert done.stderr == "cannot read absent.png: No such file or directory.\n"


def test_a_newer_bundle_is_refused_by_name(tmp_path):
    (tmp_path / "manifest.json").write_text('{"format_version": 2}')
    with pytest.raises(BundleError, match="format version 2"):
        Cascade(tmp_path)
