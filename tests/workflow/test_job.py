"""The job runner, on a small script of its own."""

import json
import os
import subprocess
import sys

import pytest

SCRIPT = """
import logging, uuid
from pathlib import Path
from offramp.progress import note
from offramp.workflow.job import run
from offramp.workflow.reuse import Reuse

def make(out: Path, source: Path | None = None, text: str = "", added: int = 0) -> None:
    for _ in range(2):
        logging.getLogger("offramp.data").warning("%d images are blank.", 3)
    logging.getLogger("library").warning("Deprecated.")
    note("Resuming after epoch %d.", 2)
    (out / "made").write_text(text or uuid.uuid4().hex)

run(make, Reuse(REVISION))
"""


@pytest.fixture
def job(tmp_path):
    def run(name="product", *inputs, revision=None, **changes):
        spec = {"settings": {"text": ""}, "code": "a", "versions": {}, "libraries": {}, "files": {}} | changes
        script = SCRIPT.replace("REVISION", str(revision))
        command = [sys.executable, "-c", script, json.dumps(spec), "log", f"{name}/job.json", *inputs]
        env = os.environ | {"OFFRAMP_PARENT": str(os.getpid())}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=True)
        run.printed, run.record = done.stderr, json.loads((tmp_path / name / "job.json").read_text())
        return (tmp_path / name / "made").read_text()

    return run


def test_warnings_are_kept_with_the_product_and_notes_are_only_shown(job):
    job()
    assert set(job.printed.splitlines()) == {"3 images are blank.", "Resuming after epoch 2."}
    assert job.record["warnings"] == ["3 images are blank."]
    job()
    assert job.record["warnings"] == ["3 images are blank."]


@pytest.mark.parametrize(
    ("revision", "change", "kept"),
    [
        (None, {}, True),
        (None, {"code": "b"}, False),
        (None, {"versions": {"numpy": "9"}}, False),
        (1, {"code": "b", "versions": {"numpy": "9"}}, True),
        (1, {"code": "b", "settings": {"text": "", "added": 1}}, True),
        (1, {"code": "b", "settings": {"text": "other"}}, False),
        (1, {"code": "b", "revision": 2}, False),
        (1, {"libraries": {"onnxruntime": "9"}}, False),
        (1, {"files": {"mine.onnx": "new"}}, False),
    ],
)
def test_only_a_costly_product_outlives_an_upgrade_and_only_while_it_is_valid(revision, change, kept, job):
    first = job(revision=revision)
    assert (job(**{"revision": revision} | change) == first) == kept
    assert ("offramp run --forcerun product/job.json" in job.printed) == (kept and "code" in change)


def test_an_input_counts_by_its_content(job):
    def after_an_input(text, code):
        job("input", settings={"text": text}, code=code)
        return job("product", "--source", "input/job.json")

    assert after_an_input("same", "a") == after_an_input("same", "b") != after_an_input("other", "b")


def test_an_edited_product_is_made_again(job, tmp_path):
    job()
    (tmp_path / "product/made").write_text("edited")
    assert job() != "edited"
    assert (tmp_path / "product/made.kept-1").read_text() == "edited"
