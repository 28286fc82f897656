import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(("ci", "summary"), [("", "1 skipped"), ("true", "1 failed")])
def test_a_missing_program_fails_a_test_only_in_ci(tmp_path, ci, summary):
    (tmp_path / "test_it.py").write_text("import pytest\ndef test_it(): pytest.skip('needs a program')")
    paths = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    command = [sys.executable, "-m", "pytest", "-rs", "-p", "conftest"]
    environment = os.environ | {"CI": ci, "PYTHONPATH": paths}
    printed = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    assert summary in printed
    assert "needs a program" in printed
