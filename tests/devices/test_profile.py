import os
import subprocess
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from offramp.cascade.scores import Scores, read_scores, write_scores
from offramp.cascade.tables import open_pairs
from offramp.config.promise import Promise
from offramp.config.search import Objective
from offramp.errors import OfframpError
from offramp.int8.quantiser import quantised
from offramp.jobs.levels.make_levels import make_levels
from offramp.jobs.levels.score import score
from offramp.jobs.plans.recommend import recommend_plan
from offramp.levels import in_int8
from offramp.stored import write_json
from support.profiles import LEVELS, profiled


def test_every_level_gets_figures_and_the_layers_share_the_energy(net, tmp_path):
    record = profiled(net, tmp_path, "onnxruntime", estimate={"idle_w": 1, "core_w": 3})
    whole = record["figures"]["net"]
    assert (list(record["costs"]), record["scored_on_device"], record["about"]["power_source"]) == (
        LEVELS,
        False,
        "estimated",
    )
    assert whole["p50_s"] <= whole["p95_s"]
    assert whole["power_w"] >= 4
    assert sum(layer["energy_j"] for layer in record["layers"]) == pytest.approx(whole["energy_j"])
    assert [layer["kind"] for layer in record["layers"]].count("Conv") == 7


def test_scores_that_differ_from_the_hosts_are_taken_on_the_device(net, tmp_path):
    for split in ("test", "val"):
        true = read_scores([net.scores["fp32"]], split)
        write_scores(tmp_path, split, Scores(true.labels, {key: 1.03 * z for key, z in true.logits.items()}))
    assert profiled(net, tmp_path, "onnxruntime", scores=tmp_path)["scored_on_device"]
    taken = read_scores([tmp_path / "out"], "val")
    for name, logits in true.logits.items():
        assert np.ptp(taken.logits[name] - logits, axis=1).max() < 1e-3


def test_an_fp32_runtime_that_disagrees_with_the_source_is_left_out(net, tmp_path):
    true = read_scores([net.scores["fp32"]], "val")
    source = true.logits | {"net": np.roll(true.logits["net"], 1, axis=1)}
    write_scores(tmp_path, "val", Scores(true.labels, source))
    record = profiled(net, tmp_path, "opencv", scores=tmp_path)
    assert record["costs"] == {}
    assert "disagrees with the source model" in record["skipped"]["net"]
    with pytest.raises(
        OfframpError, match=r"no runtime on board can run the reference.*opencv: it disagrees"
    ):
        recommend_plan(
            tmp_path,
            net.data,
            [tmp_path / "out"],
            [net.scores["fp32"]],
            None,
            ["fp32"],
            Objective(),
            Promise(),
        )


def test_a_job_on_a_slowed_device_does_not_make_its_model_look_slow(net, tmp_path):
    record = profiled(net, tmp_path, "onnxruntime")
    slowed = {name: cost | {"alone_s": 2 * cost["alone_s"]} for name, cost in record["costs"].items()}
    (tmp_path / "later").mkdir()
    later = {"runtime": "opencv", "costs": slowed, "anchor_s": 2 * record["anchor_s"]}
    write_json(tmp_path / "later/costs.json", record | later)
    (tmp_path / "old").mkdir()
    without_anchor = {key: value for key, value in record.items() if key != "anchor_s"}
    write_json(tmp_path / "old/costs.json", without_anchor | {"runtime": "openvino"})
    pairs = open_pairs([tmp_path / job for job in ("out", "later", "old")], [net.scores["fp32"]])
    assert [pair.table.costs["net"].alone_s for pair in pairs.values()] == pytest.approx(
        3 * [record["costs"]["net"]["alone_s"]]
    )


@pytest.mark.parametrize(
    ("code", "reason"),
    [("raise RuntimeError('no such layer')", "no such layer"), ("os.abort()", "it crashed")],
)
def test_a_pair_that_cannot_run_is_listed_with_its_reason(code, reason, net, python, tmp_path):
    (python.folder / "cv2.py").write_text(f"import os\n__version__ = '0'\ndef setNumThreads(_): {code}\n")
    record = profiled(net, tmp_path, "opencv", python=python.path)
    assert reason in record["skipped"]["net"]
    assert record["costs"] == {}


def test_a_model_that_int8_spoils_is_listed_and_never_measured(net, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(in_int8, "WORST_ERROR", 1e-6)
    monkeypatch.setattr(in_int8, "MOST_CHANGED", 0)
    make_levels(tmp_path, net.data, net.model, "net", "int8", [])
    spoilt = SimpleNamespace(data=net.data, levels={"int8": tmp_path}, scores=net.scores)
    record = profiled(spoilt, tmp_path, "onnxruntime", "int8")
    assert "differ from the float model's" in record["skipped"]["net"]
    assert record["costs"] == {}
    assert "cannot run" not in caplog.text


def test_the_scouts_of_a_model_that_int8_spoils_keep_int8(net, tmp_path, monkeypatch):
    errors = iter([1, 0])

    def spoiling_the_first(graph, images):
        result, error = quantised(graph, images), next(errors)
        full, narrow = (replace(one, error=error, changed=error) for one in (result.full, result.narrow))
        return replace(result, full=full, narrow=narrow)

    monkeypatch.setattr(in_int8, "quantised", spoiling_the_first)
    for folder in (levels := tmp_path / "levels", scores := tmp_path / "scores"):
        folder.mkdir()
    make_levels(levels, net.data, net.model, "net", "int8", scouts=[net.model])
    score(scores, net.data, levels)
    spoilt = SimpleNamespace(data=net.data, levels={"int8": levels}, scores={"int8": scores})
    record = profiled(spoilt, tmp_path, "onnxruntime", "int8")
    assert (list(record["skipped"]), list(record["costs"])) == (["net"], ["net/scout1", "net/fp32"])
    assert record["int8_forms_s"]


def test_the_agent_runs_on_debians_opencv(net, tmp_path):
    if (
        not Path("/usr/bin/python3").exists()
        or subprocess.run(["/usr/bin/python3", "-c", "import cv2"]).returncode
    ):
        pytest.skip("needs the system's OpenCV: apt install python3-opencv")
    record = profiled(net, tmp_path, "opencv", python="/usr/bin/python3")
    assert (list(record["costs"]), record["scored_on_device"]) == (LEVELS, False)


def test_the_agent_runs_on_python_3_8(net, tmp_path):
    if not (python := os.environ.get("OFFRAMP_TEST_PYTHON38")):
        pytest.skip("set OFFRAMP_TEST_PYTHON38 to a Python 3.8 that has envs/board.txt installed")
    record = profiled(net, tmp_path, "onnxruntime", python=python)
    assert record["about"]["python"].startswith("3.8.")
    assert (list(record["costs"]), record["scored_on_device"]) == (LEVELS, False)
