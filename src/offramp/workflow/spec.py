"""A job's spec: one string that changes exactly when the job must run again."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from offramp.workflow.code import code_of, installed_versions
from offramp.workflow.user_files import outside_digests


def job_spec(
    script: Path,
    settings: Mapping[str, Any],
    files: Iterable[Path | None] = (),
    libraries: Iterable[str] = (),
) -> str:
    """`settings` are the arguments of the script's function. `files` are the user's own that it reads.

    A new version of one of `libraries` makes even a costly product invalid, as a runtime's does its costs.
    """
    code, versions = code_of(script)
    spec = {
        "settings": settings,
        "code": code,
        "versions": versions,
        "libraries": installed_versions(*libraries),
        "files": {name: digest for file in files if file for name, digest in outside_digests(file).items()},
    }
    return json.dumps(to_jsonable_python(spec), sort_keys=True)


def part(section: BaseModel, base: type[BaseModel]) -> dict[str, Any]:
    """Return the slice of a section that one of its base classes declares."""
    return section.model_dump(include=set(base.model_fields))


def command(script: str, *inputs: str) -> str:
    """Return a rule's shell line. Its paths come from the environment, so a move reruns nothing."""
    named = "".join(f" --{name} {{input.{name}:q}}" for name in inputs)
    # TensorFlow leaves oneDNN off on CPUs without AVX-512, where it trains a third faster.
    variables = "TF_CPP_MIN_LOG_LEVEL=3 TF_ENABLE_ONEDNN_OPTS=1 TF_NUM_INTRAOP_THREADS={threads}"
    variables += " TF_NUM_INTEROP_THREADS=1"
    # Without huge pages, PyTorch spends a quarter of its time on page faults for its large tensors.
    variables += " THP_MEM_ALLOC_ENABLE=1"
    program = f'"$OFFRAMP_PYTHON" "$OFFRAMP_SCRIPTS/{script}.py"'
    return f"{variables} OFFRAMP_PARENT=$PPID exec {program} {{params.spec:q}} {{log:q}} {{output:q}}{named}"
