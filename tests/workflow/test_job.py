"""The job runner, on small scripts of its own."""

import json
import os
import subprocess
import sys

SCRIPT = """
import logging
from pathlib import Path
from offramp.progress import note
from offramp.workflow.job import run

def make(out: Path) -> None:
    for _ in range(2):
        logging.getLogger("offramp.data").warning("%d images are blank.", 3)
    logging.getLogger("library").warning("Deprecated.")
    note("Resuming after epoch %d.", 2)

run(make)
"""


def test_warnings_are_kept_with_the_product_and_notes_are_only_shown(tmp_path):
    command = [sys.executable, "-c", SCRIPT, '{"settings": {}}', "log", "product/job.json"]
    env = os.environ | {"OFFRAMP_PARENT": str(os.getpid())}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=True)
    assert json.loads((tmp_path / "product/job.json").read_text())["warnings"] == ["3 images are blank."]
    assert set(done.stderr.splitlines()) == {"3 images are blank.", "Resuming after epoch 2."}
