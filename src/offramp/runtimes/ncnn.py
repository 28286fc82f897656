"""ncnn, whose files its own converter, pnnx, makes. Its quantiser is in no Python package."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path
from typing import TYPE_CHECKING, Any

from offramp.errors import Unsupported
from offramp.runtimes.interface import Runtime

if TYPE_CHECKING:
    from onnx import ModelProto


def converted(file: Path) -> list[Path]:
    """Write ncnn's two files beside an ONNX file."""
    # Importing pnnx would import torch. It leaves many more files where it works.
    program = str(distribution("pnnx").locate_file("pnnx/pnnx"))
    with tempfile.TemporaryDirectory() as folder:
        shutil.copyfile(file, Path(folder, "stage.onnx"))
        done = subprocess.run([program, "stage.onnx", "fp16=0"], cwd=folder, capture_output=True)
        made = [Path(folder, f"stage.ncnn.{suffix}") for suffix in ("param", "bin")]
        if done.returncode or not all(path.exists() for path in made):
            said = " ".join(done.stderr.decode(errors="replace").split())[-300:]
            raise Unsupported(f"pnnx failed with status {done.returncode}: {said}")
        return [shutil.copyfile(path, file.with_suffix(f".ncnn{path.suffix}")) for path in made]


class Ncnn(Runtime):
    def stage_graph(self, model: "ModelProto") -> "ModelProto":
        from offramp.graphs.shrinking import with_batch_axis

        # ncnn's tensors have no batch axis, so pnnx must be able to follow it in order to drop it.
        return with_batch_axis(model)

    def compile(self, stages: list[Path], precision: str, images: Callable[[], Any]) -> list[dict[str, Any]]:
        return [{"compiled": [path.name for path in converted(file)]} for file in stages]


RUNTIME = Ncnn("ncnn", ("ncnn", "pnnx"), precisions=("fp32",), compiler="pnnx")
