"""ncnn, whose files its own converter, pnnx, makes. Its quantiser is in no Python package."""

import shutil
import subprocess
import tempfile
from importlib.metadata import distribution
from pathlib import Path

from offramp.errors import Unsupported
from offramp.runtimes.interface import Runtime


def by_pnnx(file: Path) -> list[Path]:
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
    def converted(self, stage: Path) -> list[Path]:
        import onnx

        from offramp.graphs.shrinking import with_batch_axis

        # ncnn's tensors have no batch axis, so pnnx must be able to follow it in order to drop it.
        onnx.save(with_batch_axis(onnx.load(stage)), stage)
        return by_pnnx(stage)


RUNTIME = Ncnn("ncnn", ("ncnn", "pnnx"), precisions=("fp32",), compiler="pnnx")
