import json
import re

import numpy as np
import pytest

from offramp.agent.run import Cascade
from offramp.data.prepared import open_prepared
from offramp.errors import OfframpError
from offramp.stored import read_json
from support.projects import configure, offramp, summary

COLUMNS = (
    "dataset device model runtime precision kind lambda top1 top5 latency_ms power_w energy_mj edp fom "
    "power_source pareto recommended"
)


def top1_of(project, bundle):
    test = open_prepared(project.folder / "results/datasets/it's $HOME/data").test
    return np.mean(
        [answer.probabilities.argmax() for answer in map(Cascade(bundle), test.images)] == test.labels
    )


def test_the_summary_has_every_static_model_and_plan(project):
    rows = summary(project.folder)
    assert list(rows[0])[:17] == COLUMNS.split()
    statics = {
        (row["model"], row["runtime"], row["precision"]) for row in rows if row["levels"] == row["model"]
    }
    assert statics >= {(m, r, "fp32") for m in ("net", "'=rival&amp;") for r in ("onnxruntime", "opencv")}
    assert {row["lambda"] for row in rows} == {"", "0.8"}
    assert {row["power_source"] for row in rows} == {"estimated"}
    for row in rows:
        top1, top5, ms, watts, mj, fom = (
            float(row[key]) for key in ("top1", "top5", "latency_ms", "power_w", "energy_mj", "fom")
        )
        assert 0.5 < top1 <= top5 <= 1
        assert fom == pytest.approx(top1 * 1000 / ms / watts, rel=1e-4)
        assert mj == pytest.approx(ms * watts, rel=0.1)


def test_the_terminal_shows_stages_and_accuracy_and_no_log_or_banner(project):
    assert re.search(r"\[#+-*\] [A-Z][a-z ]+, about [0-9 a-z]+ left", project.progress)
    assert re.search(r"net scores [0-9.]+% on", project.progress)
    assert not re.search("oneDNN|jobid|profile|it/s", project.progress)
    assert "jobid" in min((project.folder / ".snakemake/log").iterdir()).read_text()


def test_verbose_shows_snakemakes_log_and_a_wrong_argument_is_named(project):
    assert "Building DAG" in offramp(project.folder, "run", "--verbose").stderr
    for arguments, fault in {("--cores", "many"): "many", ("results/absent",): "No rule to produce"}.items():
        done = offramp(project.folder, "run", *arguments, check=False)
        assert done.returncode
        assert fault in done.stderr


def test_the_deployed_bundle_has_the_recommended_rows_accuracy(project):
    (row,) = (row for row in summary(project.folder) if row["recommended"] == "True")
    assert project.folder / row["bundle"] == project.bundle / "cascade.onnx"
    assert top1_of(project, project.bundle) == pytest.approx(float(row["top1"]), abs=0.002)
    assert f"{float(row['top1']):.2%} top-1" in project.printed
    assert project.printed.rstrip().endswith("Report: results/report.html")


def test_a_warning_about_the_data_reaches_the_verdict_and_the_report(project):
    warning = "Left out 1 repeated images"
    assert warning in project.printed.partition("Recommended for")[2]
    assert f'<p class="warning">{warning}' in (project.folder / "results/report.html").read_text()


def test_any_rows_bundle_can_be_asked_for(project):
    rows = summary(project.folder)
    asked = [rows[0], [row for row in rows if row["lambda"]][-1]]
    offramp(project.folder, "run", *(row["bundle"] for row in asked))
    for row in asked:
        assert top1_of(project, (project.folder / row["bundle"]).parent) == pytest.approx(
            float(row["top1"]), abs=0.002
        )


def test_a_second_run_does_nothing_even_after_a_touch(project):
    for name in ("my data.npz", "rival.onnx", "config.yaml"):
        (project.folder / name).touch()
    assert "Nothing to be done" in offramp(project.folder, "run").stderr


def test_each_result_records_what_made_it(project):
    record = json.loads((project.folder / "results/models/net/trained/job.json").read_text())
    assert record["settings"]["training"]["epochs"] == 2
    assert {"keras", "tensorflow", "numpy"} <= set(record["versions"])
    assert list(record["inputs"]) == ["results/datasets/it's $HOME/data"]


def test_a_bad_config_stops_before_any_job_without_a_traceback(tmp_path):
    configure(
        tmp_path, {"datasets": {"mnist": None}, "models": {"net": {"architecture": "c2f_c", "widht": 1}}}
    )
    done = offramp(tmp_path, "run", check=False)
    assert done.returncode == 1
    assert "models.net.widht: unknown key. Did you mean width?" in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "results").exists()


def test_init_writes_a_project_that_plans_and_never_overwrites_one(tmp_path):
    offramp(tmp_path, "init")
    assert "train" in offramp(tmp_path, "run", "-n").stdout
    assert "exists already" in offramp(tmp_path, "init", check=False).stderr


def test_a_newer_stored_format_is_refused_by_name(tmp_path):
    (tmp_path / "costs.json").write_text('{"format_version": 2}')
    with pytest.raises(OfframpError, match=r"costs\.json has format version 2"):
        read_json(tmp_path / "costs.json")
